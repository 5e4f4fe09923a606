import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { CHECKOUT } from '../support/build.mjs';

const read = (path) => readFileSync(join(CHECKOUT, path), 'utf8');
const namesIn = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name);

test('each name on the page of limits is a constant or a setting', () => {
  const sources = ['base', 'chain', 'remote', 'gateway']
    .flatMap((layer) => readdirSync(join(CHECKOUT, layer), { recursive: true }).map((path) => join(layer, path)))
    .filter((path) => /\.[ch]$/.test(path));
  const known = new Set([
    'PATH_MAX',
    ...sources.flatMap((path) => namesIn(read(path), /^#define (\w+)/gm)),
    ...namesIn(read('.env.example'), /^#? ?(\w+)=/gm),
  ]);
  const named = namesIn(read('docs/limits.md'), /`([A-Z]+_[A-Z_]+)`/g);
  assert.ok(named.length > 0);
  assert.deepEqual(
    named.filter((name) => !known.has(name)),
    [],
  );
});
