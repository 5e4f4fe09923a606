// The limits on SQL, Redis and the web.
import assert from 'node:assert/strict';
import { after, before, describe } from 'node:test';
import { gzipSync } from 'node:zlib';
import { needsBrowser } from '../support/browser.mjs';
import { KIB, letters, MIB, refusalOf, testLimits, times } from '../support/limits.mjs';
import { needsPrograms } from '../support/needs.mjs';
import { startRedis } from '../support/redis.mjs';
import { startSite } from '../support/web.mjs';
import { startWorld } from '../support/world.mjs';

const site = await startSite({
  '/packed': ({ url }, response) => {
    const body = gzipSync(Buffer.alloc(Number(url.split('?')[1]), 'a'), { level: 1 });
    response.writeHead(200, { 'content-type': 'text/plain', 'content-encoding': 'gzip' }).end(body);
  },
  '/hops': ({ url }, response) => {
    const left = Number(url.split('?')[1]);
    response.writeHead(left ? 302 : 200, { location: `/hops?${left - 1}` }).end();
  },
  '/headers': ({ url }, response) => {
    const count = Number(url.split('?')[1]) / KIB;
    response.writeHead(200, times(count, (n) => [`x-${n}`.padEnd(10, 'x'), letters(KIB - 14)]).flat()).end();
  },
});
const world = await startWorld({ local: true, env: { MAIN_SITES: site.url, JISR_FETCH_ALLOW: 'none' } });
after(() => {
  site.close();
  return world.close();
});
const chain_id = await world.chain({ scope: ['table:loaves', 'redis:', `url:${new URL(site.url).host}`] });

describe('SQL', needsPrograms('sqlite3'), () => {
  const sqlite = (...statements) => world.scratch.output('sqlite3', [world.path('shop.sqlite'), ...statements]);
  before(async () => {
    await sqlite(
      'CREATE TABLE loaves (id INTEGER PRIMARY KEY, n); CREATE TABLE users (id, password)',
      'INSERT INTO loaves SELECT value, 0 FROM generate_series(1, 200000)',
    );
    world.write('.env', `DB_CONNECTION=sqlite\nDB_DATABASE=${world.path('shop.sqlite')}\n`);
  });

  const query = (sql, more) => refusalOf(world, 'db_query', { sql, ...more });

  // SQLite's own parser gives up sooner, so the statement is one that is judged and then found to be wrong.
  async function brackets(depth) {
    const refusal = await query(`SELECT ${'('.repeat(depth)}1${')'.repeat(depth)}`);
    return refusal?.includes('parser stack overflow') ? null : refusal;
  }

  async function rows(count) {
    const result = await world.call('db_query', { sql: `SELECT id FROM loaves LIMIT ${count}`, max_rows: 10_000 });
    assert.equal(result.rows.length, 10_000);
    return result.truncated ? result.more : null;
  }

  async function value(size) {
    const [[text]] = (await world.call('db_query', { sql: `SELECT printf('%.*c', ${size}, 'a')` })).rows;
    assert.ok(text.startsWith(letters(16_000)));
    return text.slice(16_000) || null;
  }

  async function changed(count) {
    const sql = `UPDATE loaves SET n = 1 WHERE id <= ${count}`;
    const refusal = await refusalOf(world, 'db_write', { chain_id, sql, max_rows: 5000 });
    assert.equal(Number(await sqlite('SELECT sum(n) FROM loaves')), refusal ? 0 : count);
    return refusal;
  }

  const hidden = (count) => query(`SELECT ${times(count, () => 'password')} FROM users`);

  testLimits(world, [
    ['a statement', MIB, 4 * MIB, /^too_large: .*1 MiB/, (n) => query('SELECT 1'.padEnd(n))],
    ['brackets', 200, 100_000, /^refused: .*200 deep/, brackets],
    ['uses of hidden columns', 200, 20_000, /^too_large: .* 200 times\. Split/, hidden],
    ['max_rows', 10_000, 2 ** 40, /^invalid: .*10000/, (n) => query('SELECT 1', { max_rows: n })],
    ['rows returned', 10_000, 200_000, /first 10000 rows.*OFFSET/, rows],
    ['one value', 16_000, 10 * MIB, /^\[… \d+ bytes in all\]$/, value],
    ['rows changed', 5000, 200_000, /^too_large: .*5000 rows/, changed],
  ]);
});

describe('Redis', needsPrograms('redis-server', 'redis-cli'), () => {
  let cli;
  before(async () => {
    const redis = await startRedis(world.scratch);
    await redis.cli('CONFIG', 'SET', 'rdbcompression', 'no');
    world.write('.env', redis.settings);
    cli = redis.cli;
  });

  const lua = (script) => cli('FLUSHALL').then(() => cli('EVAL', script, 0));
  const read = (...args) => refusalOf(world, 'redis_read', { args });
  const list = (count, size) => lua(`for i = 1, ${count} do redis.call('RPUSH', 'k', string.rep('a', ${size})) end`);
  const string = (size) => lua(`redis.call('SETRANGE', 'k', ${size - 1}, 'a')`);
  const keys = (count) => cli('FLUSHALL').then(() => cli('DEBUG', 'POPULATE', count));
  const readList = () => read('LRANGE', 'k', '0', '-1');

  async function flush() {
    const held = await cli('DBSIZE');
    const refusal = await refusalOf(world, 'redis_write', {
      chain_id,
      args: ['FLUSHDB'],
      confirm: 'FLUSHDB',
      again: true,
    });
    assert.equal(await cli('DBSIZE'), refusal ? held : '0');
    return refusal;
  }

  const UNSAVED = /^too_large: .*20000 keys or 16 MiB.*Name fewer/;
  testLimits(world, [
    ['items in a read', 5000, 200_000, /^too_large: .*5000\. Use/, (n) => list(n, 1).then(readList)],
    ['a string', 256 * KIB, 64 * MIB, /^too_large: .*262144\. Use/, (n) => string(n).then(() => read('GET', 'k'))],
    [
      'a reply in KiB',
      4000,
      64_000,
      /^too_large: .*4 MiB/,
      (n) => list(n / 100, 100 * KIB).then(readList),
      { over: 4200 },
    ],
    ['keys in a change', 20_000, 300_000, UNSAVED, (n) => keys(n).then(flush)],
    // Redis counts what it has allocated, which it rounds up.
    ['bytes in a change', 13 * MIB, 128 * MIB, UNSAVED, (n) => string(n).then(flush), { over: 16 * MIB + 1 }],
  ]);
});

describe('the web', () => {
  const get = (path) => refusalOf(world, 'http_read', { url: site.url + path });
  const url = (size) => get('/#'.padEnd(size - site.url.length, 'a'));

  const sent = (count) =>
    refusalOf(world, 'http_write', { chain_id, url: site.url, headers: times(count, (n) => `x-${n}: a`) });

  const redirects = async (count) =>
    (await world.call('http_read', { url: `${site.url}/hops?${count}` })).not_followed ?? null;

  async function body(size) {
    const end = await world.call('http_read', { url: `${site.url}/packed?${size}`, offset: 4 * MIB - 10 });
    assert.equal(end.content, letters(10));
    return end.more ?? null;
  }

  testLimits(world, [
    ['a URL', 16 * KIB, 4 * MIB, /^invalid: .*16384 bytes/, url],
    ['redirects', 10, 100_000, /^too_large: .*10 redirects/, redirects],
    ['headers that are sent', 100, 10_000, /100/, sent],
    ["a reply's body", 4 * MIB, 200 * MIB, /first 4 MiB/, body],
    ["a reply's headers", 250 * KIB, 8 * MIB, /256 KiB/, (n) => get(`/headers?${n}`), { over: 257 * KIB }],
  ]);

  describe('in a browser', needsBrowser, () => {
    const actions = async (count) => {
      const steps = times(count, () => ({ action: 'click', target: 'served' }));
      return refusalOf(world, 'page_check', { url: site.url, chain_id, actions: steps });
    };
    testLimits(world, [['actions', 20, 10_000, /20/, actions]]);
  });
});
