// SQLite and Redis. sql.mjs compares the three engines.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { times } from '../../../support/limits.mjs';

const database = ({ world, scale }) => world.path(`${scale}.sqlite`);
const sqlite = (it, sql) => it.world.scratch.output('sqlite3', [database(it), sql]);

/** 10 tables, of which `t` has 1,000 rows. */
async function setup(it) {
  const { world, scale, redis } = it;
  if (!existsSync(database(it))) {
    const others = times(
      10 * scale - 1,
      (n) => `CREATE TABLE t${n} (id INTEGER PRIMARY KEY, name TEXT, t REFERENCES t);`,
    );
    await sqlite(
      it,
      `BEGIN; CREATE TABLE t (id INTEGER PRIMARY KEY, n); ${others.join('')}
       INSERT INTO t SELECT value, 0 FROM generate_series(1, ${1000 * scale}); COMMIT`,
    );
  }
  world.write('.env', `${redis.settings}DB_CONNECTION=sqlite\nDB_DATABASE=${database(it)}\n`);
}

const keysOf = (scale) => times(10 * scale, (n) => `app:${n}`);

export const DATA_ROWS = [
  {
    tool: 'db_schema',
    size: '10 tables',
    setup,
    check: ({ tables }, { scale }) => assert.equal(tables.length, 10 * scale),
  },
  {
    tool: 'db_query',
    size: '1,000 rows',
    setup,
    args: () => ({ sql: 'SELECT * FROM t', max_rows: 10_000 }),
    check: ({ rows }, { scale }) => assert.equal(rows.length, 1000 * scale),
  },
  {
    tool: 'db_write',
    size: '10 rows',
    setup,
    scope: () => ['table:t'],
    args: ({ scale, serial }) => ({ sql: `UPDATE t SET n = ${serial} WHERE id <= ${10 * scale}` }),
    check: async (result, it) =>
      assert.equal(Number(await sqlite(it, `SELECT count(*) FROM t WHERE n = ${it.serial}`)), 10 * it.scale),
  },
  {
    tool: 'backup_create',
    size: 'a dump of that database',
    setup,
    scope: () => ['table:t'],
    args: () => ({ kind: 'db', again: true }),
    check: ({ location }) => assert.ok(existsSync(location)),
  },
  {
    tool: 'redis_read',
    size: 'a list of 100',
    setup: ({ redis, scale }) => redis.cli('RPUSH', `list:${scale}`, ...times(100 * scale, (n) => `item ${n}`)),
    args: ({ scale }) => ({ args: ['LRANGE', `list:${scale}`, '0', '-1'] }),
    check: ({ reply }, { scale }) => assert.equal(reply.length, 100 * scale),
  },
  {
    tool: 'redis_write',
    size: '10 keys',
    scope: () => ['redis:app:'],
    args: ({ scale, serial }) => ({ args: ['MSET', ...keysOf(scale).flatMap((key) => [key, `value ${serial}`])] }),
    check: async (result, { redis, scale, serial }) =>
      assert.equal(await redis.cli('GET', keysOf(scale).at(-1)), `value ${serial}`),
  },
];
