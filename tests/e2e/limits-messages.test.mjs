// The limits on what a client sends, and on the settings file.
import assert from 'node:assert/strict';
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { http } from '../support/client.mjs';
import { GIB, KIB, letters, MIB, PATIENCE, refusalOf, testLimits, times, within } from '../support/limits.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true, files: { small: 'text\n' } });
after(() => world.close());
const chain_id = await world.chain();

const ping = (padding) => `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"padding":${padding}}}`;
const pingOf = (size) => ping(`"${letters(size - ping('""').length)}"`);
const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const objects = (count) => `[${'{},'.repeat(count)}0]`;
const unless = (wanted, { status, text }) => (status === wanted ? null : `${status} ${text}`);

async function post(body, options) {
  const { status, text } = await world.post(body, options);
  return status === 200 && !text.includes('"error"') ? null : `${status} ${text}`;
}

const line = async (size) =>
  JSON.parse(await world.gateway.output(['stdio'], { input: `${pingOf(size - 1)}\n` })).error?.message ?? null;

async function form(size) {
  const body = JSON.stringify({ redirect_uris: ['https://client.example/back'] }).padEnd(size);
  return unless(201, await http(`${world.url}/register`, { method: 'POST', body }));
}

async function settings(size) {
  const file = world.gateway.envFile;
  writeFileSync(file, `${readFileSync(file, 'utf8')}#`.padEnd(Math.min(size, MIB)));
  truncateSync(file, size);
  const { status, stderr } = await world.jisr(['token', 'list']).finally(() => world.gateway.configure());
  return status === 0 ? null : stderr;
}

// The message and its `params` are two levels, and with their members six values.
const deep = (depth) => post(ping(nested(depth - 2)));
const values = (count) => post(ping(`[${'0,'.repeat(count - 7)}0]`));
const headers = (size) => post(ping(0), { headers: { padding: letters(size) } });
const items = (count) => refusalOf(world, 'chain_tasks', { chain_id, done: times(count, () => 1) });

testLimits(world, [
  ['the body of /mcp', 32 * MIB, 63 * MIB, /^413 .*33554432 bytes.*Send/, (n) => post(pingOf(n)), { mib: 4 }],
  ['a line on a socket', 32 * MIB, 96 * MIB, /32 MiB.*Send/, line, { mib: 80 }],
  ['any other body', 64 * KIB, 16 * MIB, /^413 .*65536 bytes.*Send/, form, { mib: 4 }],
  ['headers', 30 * KIB, 60 * KIB, /^431 /, headers, { over: 33 * KIB }],
  ['nesting', 2048, 400_000, /depth of 2048/, deep, { mib: 8 }],
  ['values in a message', 500_000, 10_000_000, /500000 values/, values, { mib: 80 }],
  ['a batch', 64, 10_000, /at most 64.*Split/, (n) => post(`[${times(n, () => ping(0))}]`)],
  ['items in a list', 10_000, 100_000, /^too_large: .*10000/, items],
  ['the settings file', MIB, 64 * GIB, /1 MiB.*--env-file/, settings],
]);

test('the largest messages cost what the page says', PATIENCE, async () => {
  for (const body of [pingOf(32 * MIB), ping(objects(249_000))])
    assert.equal(await within(world, 160, () => post(body)), null);
});

test('the deepest value is an ordinary wrong argument', () =>
  world.refused('invalid', 'file_read', { path: JSON.parse(nested(2040)) }));

test('values are counted when a text stands for a list, and not in other texts', PATIENCE, async () => {
  assert.ok(await within(world, 80, () => refusalOf(world, 'file_edit', { chain_id, edits: objects(3_000_000) })));
  assert.equal(await post(ping(`"\\\\\\"${',['.repeat(600_000)}"`)), null);
});

test('fields that are too large for a host are refused, and the link lives on', PATIENCE, async () => {
  const edit = (size) => {
    world.write('edited', 'old');
    return refusalOf(world, 'file_edit', { chain_id, edits: [{ path: 'edited', old: 'old', new: letters(size) }] });
  };
  const text = await within(world, 160, () => edit(30 * MIB));
  assert.match(text, /^too_large: .*16 MiB/);
  assert.equal(world.read('edited'), 'old');
  assert.equal(await edit(16 * MIB - 4 * KIB), null);
});
