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

/** What is wrong with a value, by the part of JSON Schema that the tool list uses. */
function faults(schema, value, where) {
  if (!schema) return [`${where} does not exist`];
  const type = Array.isArray(value) ? 'array' : Number.isInteger(value) ? 'integer' : typeof value;
  if (type !== schema.type) return [`${where} is not of type ${schema.type}`];
  if (schema.enum && !schema.enum.includes(value)) return [`${where} cannot be ${value}`];
  if (type === 'array') return value.flatMap((item) => faults(schema.items, item, where));
  if (type !== 'object') return [];
  return [
    ...(schema.required ?? []).filter((key) => !(key in value)).map((key) => `${where} lacks ${key}`),
    ...Object.entries(value).flatMap(([key, item]) => faults(schema.properties?.[key], item, `${where}.${key}`)),
  ];
}

test('every tool and argument that the bundle names exists', async () => {
  const { tools } = await world.rpc('tools/list');
  const schemas = new Map(tools.map(({ name, inputSchema }) => [name, inputSchema]));
  const families = new Set(calls.map(({ tool }) => tool.split('_')[0]));
  const results = new Set(['change_id', 'chain_id', 'job_id']);
  const mentioned = found(/`(([a-z]+)_[a-z]+)`/g).filter(
    ([, name, family]) => families.has(family) && !results.has(name),
  );
  const wrong = [
    ...calls.flatMap(({ path, tool, args }) => faults(schemas.get(tool), args, `${path}: ${tool}`)),
    ...mentioned.filter(([, name]) => !schemas.has(name)).map(([path, name]) => `${path}: ${name} does not exist`),
  ];
  assert.equal([...new Set(wrong)].join('\n'), '');
});
