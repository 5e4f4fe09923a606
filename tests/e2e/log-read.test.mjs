import assert from 'node:assert/strict';
import { appendFileSync, truncateSync, utimesSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { startWorld } from '../support/world.mjs';

const START = Date.parse('2020-03-01T00:00:00Z');
const time = (second) => new Date(START + second * 1000).toISOString();
/** One entry a second; every thousandth is an error with a second line. */
const entry = (second) =>
  second % 1000
    ? `${time(second)} INFO request ${second}\n`
    : `${time(second)} ERROR failed ${second}\n  at '2001-01-01 00:00:00'\n`;
const entries = (from, to) => Array.from({ length: to - from }, (_, index) => entry(from + index)).join('');

let world;
before(async () => {
  const log = entries(0, 50_000);
  world = await startWorld({ files: { 'plain.log': log, 'packed.gz': gzipSync(log) } });
});
after(() => world.close());

const read = (path, args) => world.call('log_read', { path, ...args });

for (const path of ['plain.log', 'packed.gz']) {
  test(`${path}: the last lines`, async () => {
    assert.equal((await read(path)).content, entries(49_900, 50_000));
    assert.equal((await read(path, { lines: 1 })).content, entry(49_999));
    assert.equal((await read(path, { lines: 20_020, max_bytes: 1 << 20 })).content, entries(30_000, 50_000));
    assert.ok((await read(path, { lines: 5000 })).content.length <= 30_000);
  });

  test(`${path}: a pattern`, async () => {
    const all = await read(path, { pattern: 'error|fatal' });
    assert.deepEqual([all.lines, all.truncated], [50, false]);
    assert.equal((await read(path, { pattern: 'Error' })).content, '');
    assert.equal((await read(path, { pattern: 'request 7$' })).content, entry(7));
    assert.equal((await read(path, { pattern: '[error]', regex: false })).lines, 0);
  });

  test(`${path}: since a time, page by page`, async () => {
    let content = '';
    let page = {};
    do {
      page = await read(path, { since: time(48_000), lines: 600, before: page.next_before });
      content = page.content + content;
    } while (page.truncated);
    assert.equal(content, entries(48_000, 50_000));
    assert.equal((await read(path, { since: time(20_001), pattern: 'ERROR' })).lines, 29);
    assert.equal((await read(path, { since: '1h' })).content, '');
  });
}

test('the tail of a 10 GB file', async () => {
  world.write('huge.log', 'first\n');
  truncateSync(world.path('huge.log'), 10 * 2 ** 30);
  appendFileSync(world.path('huge.log'), 'one\ntwo\nthe error');
  assert.equal((await read('huge.log', { lines: 2 })).content, 'two\nthe error\n');
  assert.equal((await read('huge.log')).content, 'first\none\ntwo\nthe error\n');
  assert.equal((await read('huge.log', { pattern: 'first' })).content, 'first\n');
});

test('a giant line is shortened, and counts as one', async () => {
  world.write('giant.log', `before\n${'x'.repeat(2e6)} needle ${'y'.repeat(3e6)}\nafter\n`);
  assert.match((await read('giant.log')).content, /^before\nx{4000}…\nafter\n$/);
  assert.match((await read('giant.log', { pattern: 'needle' })).content, /^…x+ needle y+…\n$/);
});

test('since goes on into rotated copies', async () => {
  const copies = { 'app.log': 30, 'app.log.1': 20, 'app.log.2.gz': 10, 'app.log.10.gz': 0 };
  for (const [name, from] of Object.entries(copies)) {
    const text = entries(from + 1, from + 11);
    world.write(`logs/${name}`, name.endsWith('.gz') ? gzipSync(text) : text);
    utimesSync(world.path(`logs/${name}`), new Date(), new Date(time(from + 10)));
  }
  assert.equal((await read('logs/app.log', { since: time(15) })).content, entries(15, 41));
  const cut = await read('logs/app.log', { since: time(5), lines: 25 });
  const rest = await read(cut.next_path, { since: time(5), before: cut.next_before });
  assert.equal(rest.content + cut.content, entries(5, 41));
  assert.match((await read('logs/app.log')).more, /app\.log\.1"/);
});

test('odd logs are read, and what cannot be is explained', async () => {
  world.write('empty.log', '');
  assert.equal((await read('empty.log', { since: '1h' })).content, '');
  world.write('latin.log', Buffer.from('café\r\n\r\n', 'latin1'));
  const { content, lossy } = await read('latin.log');
  assert.deepEqual([content, lossy], ['caf\ufffd\n\n', true]);
  assert.match(await world.refused('invalid', 'log_read', { path: 'latin.log', since: '1h' }), /without `since`/);
  assert.match(await world.refused('invalid', 'log_read', { path: 'plain.log', since: 'soon' }), /15m/);
  world.write('broken.gz', world.read('packed.gz', null).subarray(0, 5000));
  assert.match(await world.refused('invalid', 'log_read', { path: 'broken.gz' }), /damaged/);
  world.write('old.xz', Buffer.from('fd377a585a00', 'hex'));
  assert.match(await world.refused('unsupported', 'log_read', { path: 'old.xz' }), /xzcat/);
});
