// Whatever the shipped bundle names must exist.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { after, before, test } from 'node:test';
import { startWorld } from '../support/world.mjs';

const BUNDLE = fileURLToPath(new URL('../../bundle', import.meta.url));

const files = readdirSync(BUNDLE, { recursive: true, encoding: 'utf8' })
  .filter((path) => /\.(md|yaml)$/.test(path))
  .map((path) => ({ path, text: readFileSync(join(BUNDLE, path), 'utf8') }));

/** Each match in any file, as [path, ...its groups]. */
const found = (pattern) =>
  files.flatMap(({ path, text }) => [...text.matchAll(pattern)].map(([, ...groups]) => [path, ...groups]));

/** The bundle writes a call as `tool {json}`. */
const calls = found(/`([a-z_]+) (\{[^`]*)`/g).map(([path, tool, json]) => ({ path, tool, args: JSON.parse(json) }));

let world;
before(async () => {
  world = await startWorld({ local: true });
});
after(() => world.close());

test('the bundle loads whole, with no warning', async () => {
  const { agents, skills, commands, problems } = await world.call('bundle_read');
  assert.equal(problems, undefined);
  const loaded = [...agents, ...skills, ...commands];
  assert.equal(loaded.length, files.filter(({ path }) => path.includes('/')).length);
  for (const { name, description } of loaded) assert.ok(description, `${name} has no description`);
});

test('every agent and skill that the bundle names exists', async () => {
  const named = [
    ...found(/\b(agent|skill): ([a-z-]+)/g).map(([, kind, name]) => `${kind}/${name}`),
    ...calls.filter(({ tool, args }) => tool === 'bundle_read' && args.name).map(({ args }) => args.name),
  ];
  assert.ok(named.length > 50);
  for (const name of new Set(named)) await world.call('bundle_read', { name });
});
