// The limits on reading and writing files. Large files are sparse.
import assert from 'node:assert/strict';
import { existsSync, rmSync, symlinkSync, truncateSync } from 'node:fs';
import { after, test } from 'node:test';
import { textOf } from '../support/client.mjs';
import { GIB, letters, MIB, PATIENCE, refusalOf, testLimits, times, within } from '../support/limits.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true, files: { small: 'text\n' } });
after(() => world.close());
const chain_id = await world.chain();

const read = (args) => refusalOf(world, 'file_read', args);
const list = (args) => refusalOf(world, 'file_list', args);
const write = (tool, args) => refusalOf(world, tool, { chain_id, again: true, ...args });

function sparse(path, size, start = `first\n${'a line of text\n'.repeat(10_000)}`) {
  world.write(path, start);
  truncateSync(world.path(path), size);
  return path;
}

/** A folder whose one file lies `depth` levels down. */
function deep(depth) {
  const top = `deep-${depth}`;
  world.write(`${top}/${'d/'.repeat(depth - 1)}bottom`, 'needle\n');
  return top;
}

function links(count) {
  const folder = world.scratch.folder(`site/links-${count}`);
  times(count, (n) => symlinkSync(n ? `${n - 1}` : '../small', `${folder}/${n}`));
  return read({ path: `${folder}/${count - 1}` });
}

async function hashed(size) {
  const { sha256, content } = await world.call('file_read', { path: sparse('hashed', size), end_line: 1 });
  assert.equal(content, 'first\n');
  return sha256 ? null : 'no hash';
}

async function image(size) {
  const result = await world.raw('file_read', { path: sparse('image', size, Buffer.from('89504e470d0a1a0a', 'hex')) });
  return result.content.some(({ type }) => type === 'image') ? null : textOf(result);
}

/** A listing or search that must reach the bottom, or say that it did not. */
const walk = (tool, args, field) => async (depth) => {
  const result = await world.call(tool, { path: deep(depth), ...args });
  return result[field].some(({ name, path }) => (name ?? path).endsWith('bottom'))
    ? null
    : JSON.stringify(result).replaceAll('d/', '');
};

async function ignoreFile(size) {
  sparse('.jisrignore', size, `${'#'.repeat(MIB - 1)}\n`);
  return read({ path: 'small' }).finally(() => rmSync(world.path('.jisrignore')));
}

function edits(count) {
  world.write('edited', times(count, (n) => `<${n}>\n`).join(''));
  return write('file_edit', { edits: times(count, (n) => ({ path: 'edited', old: `<${n}>`, new: `${n}` })) });
}

async function edited(size) {
  const refusal = await write('file_edit', { edits: [{ path: sparse('huge', size), old: 'first', new: 'other' }] });
  const { content } = await world.call('file_read', { path: 'huge', end_line: 1 });
  assert.equal(content, refusal ? 'first\n' : 'other\n');
  return refusal;
}

async function deleted(depth) {
  const path = deep(depth);
  const refusal = await write('file_manage', { action: 'delete', path, confirm: path });
  assert.equal(existsSync(world.path(path)), refusal !== null);
  return refusal;
}

async function validated(size) {
  const content = `[${' '.repeat(size - 2)}]`;
  const result = await world.call('file_write', { chain_id, path: `${size}.json`, content });
  return result.validated ? null : result.validation;
}

const checked = (size) => {
  sparse('checked.json', size, `[${' '.repeat(16 * MIB - 2)}]`);
  return refusalOf(world, 'config_check', { kind: 'json', path: 'checked.json' });
};

const choices = (count) => list({ glob: `{${times(Math.min(count, 2000), () => 'a')}}` });

testLimits(world, [
  ['max_bytes', MIB, 2 ** 40, /^invalid: .*1048576/, (n) => read({ path: 'small', max_bytes: n })],
  ['files in a read', 50, 5000, /^too_large: .* 50 files.*Split/, (n) => read({ paths: times(n, () => 'small') })],
  ['a file that gets a hash', 64 * MIB, 64 * GIB, /no hash/, hashed, { mib: 8 }],
  ['an image', 3.5 * MIB, 64 * GIB, /3\.5 MiB/, image, { mib: 8 }],
  [
    'a path',
    4095,
    4 * MIB,
    /^invalid: .*4095 bytes/,
    (n) => read({ path: './'.padEnd(n - 'small'.length, '/') + 'small' }),
  ],
  ['links in a path', 40, 1000, /40 links/, links],
  ['the depth of a listing', 200, 1000, /200 levels/, walk('file_list', { glob: 'bottom' }, 'entries')],
  ['the depth of a search', 200, 1000, /over_200_levels/, walk('file_search', { pattern: 'needle' }, 'matches')],
  ['a pattern', 8192, MIB, /8192/, (n) => refusalOf(world, 'file_search', { path: 'small', pattern: letters(n) })],
  ['a glob', 4096, MIB, /^too_large: .*4096/, (n) => list({ glob: letters(n), depth: 1 })],
  ['choices in a glob', 256, 2000, /^too_large: .*256/, choices],
  ['the ignore file', MIB, 64 * GIB, /^refused: .*1 MiB, or remove it/, ignoreFile],
  ['a file that is edited', 64 * MIB, 64 * GIB, /^too_large: .*64 MiB/, edited, { mib: 8 }],
  ['edits in a call', 500, 9000, /500/, edits],
  ['levels of a folder that is deleted', 256, 1000, /^too_large: .*256 levels.*a part at a time/, deleted],
  ['a file that is validated', 16 * MIB, 30 * MIB, /16 MiB/, validated, { mib: 160 }],
  ['a file that config_check reads', 16 * MIB, 64 * GIB, /16 MiB/, checked],
]);

test('a hidden file that lies deeper than any walk stays hidden', PATIENCE, async () => {
  const path = `deepest/${'d/'.repeat(300)}.env`;
  world.write(path, 'a secret');
  await world.refused('hidden', 'file_read', { path });
  const { stdout, stderr } = await world.call('shell_read', { command: `cat ${path}` });
  assert.equal(stdout, '');
  assert.match(stderr, /Permission denied/);
});

test('a result is cut to its budget, and says how to go on', PATIENCE, async () => {
  const page = (size) => within(world, 8, () => world.raw('file_read', { path: sparse('long', size) }));
  assert.ok(!(await page(20_000)).structuredContent.more);
  const cut = await page(64 * GIB);
  assert.match(cut.structuredContent.more, /start_line/);
  for (const form of [textOf(cut), JSON.stringify(cut.structuredContent)]) assert.ok(form.length <= 40_000);
});
