// What db_query and db_schema must do on every engine. The statements of sql.jsonl are model-labelled.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { BUILD } from './build.mjs';
import { DB_PASSWORD, needsEngine, startDatabase } from './databases.mjs';
import { waitFor } from './wait.mjs';
import { startWorld } from './world.mjs';

export const CASES = readFileSync(new URL('sql.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

const SCHEMA = `
  CREATE TABLE users (id int PRIMARY KEY, name varchar(50), email varchar(50), updated_at timestamp NULL);
  CREATE TABLE orders (id int PRIMARY KEY, user_id int, status varchar(20), total decimal(10,2), FOREIGN KEY (user_id) REFERENCES users (id));
  CREATE TABLE accounts (id int PRIMARY KEY, phone varchar(20), password varchar(50), sessions int);
  CREATE TABLE sessions (id int PRIMARY KEY, payload text);
  INSERT INTO users VALUES (1, 'Amal', NULL, '2024-03-31 02:30:00'), (2, '', 'b@example.com', NULL);
  INSERT INTO orders VALUES (1, 1, 'paid', 19.25);
  INSERT INTO accounts VALUES (1, 'phone-value', 'hash-value', 3);`;
const COUNT = (to) => `WITH RECURSIVE d(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < ${to})`;
const ENDLESS = `${COUNT(999)} SELECT sum(a.i + b.i + c.i + e.i) AS endless FROM d a, d b, d c, d e`;
const RUNNING = {
  mysql: "SELECT count(*) FROM information_schema.processlist WHERE info LIKE 'WITH%endless%'",
  postgres: "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'WITH%endless%'",
};

export function testReads(engine) {
  describe(`queries on ${engine}`, needsEngine[engine], () => {
    let world, db;
    const query = (sql, more) => world.call('db_query', { sql, ...more });
    before(async () => {
      world = await startWorld({
        relay: true,
        env: { MAIN_HIDE: 'table:accounts.phone', MAIN_SHOW: 'table:lifted,table:half.line' },
      });
      db = await startDatabase(world.scratch, engine);
      await db.sql(SCHEMA);
      world.write('.env', db.env());
    });
    after(() => world?.close());

    for (const user of ['admin', 'app'])
      test(`reads run and all else is refused, as ${user}`, async () => {
        world.write('.env', db.env(user));
        for (const { sql, expect, why } of CASES.filter((row) => row.engine === engine)) {
          const { isError, content } = await world.raw('db_query', { sql });
          assert.equal(
            isError ? content[0].text.split(':')[0] : 'read',
            expect === 'read' ? 'read' : 'refused',
            `${why}: ${content[0].text}`,
          );
        }
      });

    test('the engine alone refuses writes, even to an admin', async () => {
      world.write('.env', db.env('admin'));
      await world.scratch.output(`${BUILD}/tests/unit/sql-engine`, [], { env: { APP_ENV: world.path('.env') } });
      world.write('.env', db.env());
    });

    test('values are exact', async () => {
      const blob = engine === 'postgres' ? "'\\x00ff'::bytea" : "x'00ff'";
      const { columns, rows } = await query(
        `SELECT 9007199254740993 AS a, total AS a, updated_at, email, '', ${blob} FROM users JOIN orders ON user_id = users.id`,
      );
      assert.deepEqual(rows, [['9007199254740993', '19.25', '2024-03-31 02:30:00', null, '', "x'00ff'"]]);
      assert.deepEqual([columns[0].name, columns[1].name], ['a', 'a']);
    });

    test('hidden columns are masked, or the statement is refused', async () => {
      for (const sql of ['SELECT * FROM accounts', 'SELECT a.password AS p, phone FROM accounts a'])
        assert.doesNotMatch(JSON.stringify(await query(sql)), /-value/);
      for (const sql of [
        'SELECT * FROM sessions',
        'SELECT 1 FROM users, sessions',
        ...(engine === 'sqlite' ? [] : ['(SELECT count(*) FROM accounts) ORDER BY CAST(max(password) AS integer)']),
        'SELECT upper(password) FROM accounts',
        "SELECT id FROM accounts WHERE phone LIKE 'p%'",
        "SELECT 1, 'a', 'b', 2 UNION SELECT * FROM accounts",
        'SELECT * FROM (SELECT * FROM (SELECT 1 AS n) s, accounts) x',
        'SELECT * FROM (SELECT * FROM (SELECT * FROM accounts) s) x',
        'WITH x(a, b, c, d) AS (SELECT * FROM accounts) SELECT c FROM x',
        ...({
          postgres: [
            'SELECT to_json(a) FROM accounts a',
            'SELECT a.to_json FROM accounts a',
            'SELECT c FROM accounts x(a, b, c)',
            'SELECT x.* FROM accounts a, LATERAL (SELECT (a).*) x',
            'SELECT x.* FROM accounts a, LATERAL (SELECT a.*) x',
            'SELECT to_json(j) FROM ((SELECT 1 AS n) s CROSS JOIN accounts) j',
            'SELECT to_json(j) FROM (accounts values CROSS JOIN users) j',
            'SELECT * FROM pg_authid',
          ],
        }[engine] ?? []),
      ])
        await world.refused('hidden', 'db_query', { sql });
      const ordinary =
        'WITH o AS (SELECT * FROM orders) SELECT a.sessions FROM o JOIN accounts a ON a.id = o.id WHERE password IS NOT NULL';
      assert.deepEqual((await query(ordinary)).rows, [['3']]);
      for (const sql of [
        'WITH o AS (SELECT * FROM orders WHERE user_id IN (SELECT id FROM accounts)) SELECT status FROM o',
        ...(engine === 'postgres'
          ? ['SELECT status FROM accounts a, LATERAL (SELECT * FROM orders WHERE id = a.id) o']
          : []),
      ])
        assert.deepEqual((await query(sql)).rows, [['paid']]);
    });

    test('hidden data stays hidden through views', async () => {
      await db.sql(`
        CREATE VIEW logins AS SELECT id, a.password AS proof, phone AS line FROM accounts a;
        CREATE VIEW swapped (n, id) AS SELECT id, proof FROM logins;
        CREATE VIEW copied AS SELECT * FROM accounts;
        CREATE VIEW listed (a, b, c, d) AS SELECT * FROM accounts;
        CREATE VIEW shouted AS SELECT id, upper(proof) AS loud FROM logins;
        CREATE VIEW visits AS SELECT payload FROM sessions;
        CREATE VIEW latest AS SELECT * FROM visits;
        CREATE VIEW members AS SELECT a.id, name FROM accounts a JOIN users u ON u.id = a.id WHERE password IS NOT NULL;`);
      const masked = '[jisr:masked]';
      for (const [sql, row] of [
        ['SELECT * FROM swapped', ['1', masked]],
        ['SELECT * FROM logins', ['1', masked, masked]],
        ['SELECT * FROM copied', ['1', masked, masked, '3']],
        ['SELECT upper(name) FROM (SELECT * FROM members) m', ['AMAL']],
        ...(engine === 'sqlite' ? [] : [['SELECT * FROM listed', ['1', masked, masked, '3']]]),
      ])
        assert.deepEqual((await query(sql)).rows, [row], sql);
      for (const sql of [
        'SELECT upper(line) FROM logins',
        'SELECT id FROM shouted',
        'SELECT * FROM latest',
        ...(engine === 'sqlite' ? ['SELECT * FROM listed'] : []),
      ])
        await world.refused('hidden', 'db_query', { sql });

      await db.sql('DROP VIEW members; CREATE VIEW members AS SELECT payload AS name FROM sessions;');
      assert.match(await world.refused('hidden', 'db_query', { sql: 'SELECT * FROM members' }), /table:members/);
    });

    test('the owner can lift the hiding of a view, or of one of its columns', async () => {
      await db.sql(`CREATE VIEW lifted AS SELECT upper(phone) AS line FROM accounts;
        CREATE VIEW half AS SELECT phone AS line, password AS proof FROM accounts;`);
      assert.deepEqual((await query('SELECT * FROM lifted, half')).rows, [
        ['PHONE-VALUE', 'phone-value', '[jisr:masked]'],
      ]);
    });

    test('views are followed twenty deep, and refused beyond that', async () => {
      const layer = (_, index) => `CREATE VIEW layer${index + 1} AS SELECT x FROM layer${index};`;
      await db.sql(
        `CREATE VIEW layer0 AS SELECT password AS x FROM accounts; ${Array.from({ length: 20 }, layer).join('')}`,
      );
      await world.refused('too_large', 'db_query', { sql: 'SELECT * FROM layer20' });
      assert.deepEqual((await query('SELECT * FROM layer19')).rows, [['[jisr:masked]']]);
    });

    test('a warm query on a view takes no more round trips than one on a table', async (t) => {
      await db.sql('CREATE VIEW near AS SELECT * FROM accounts; CREATE VIEW far AS SELECT * FROM near;');
      const turns = async (sql) => {
        await query(sql);
        const counts = [];
        for (let round = 0; round < 5; round++) {
          const earlier = world.relay.turns;
          await query(sql);
          counts.push(world.relay.turns - earlier);
        }
        return Math.min(...counts);
      };
      // With no delay, an answer can come between two requests that did not wait for it.
      world.relay.rtt = 60;
      t.after(() => (world.relay.rtt = 0));
      assert.ok((await turns('SELECT * FROM far')) <= (await turns('SELECT * FROM accounts')));
    });

    if (engine === 'postgres')
      test('a materialized view and a partition hide what their tables do', async () => {
        await db.sql(`
          CREATE SCHEMA api; CREATE MATERIALIZED VIEW api.accounts AS SELECT md5(password) FROM accounts;
          CREATE TABLE api.tokens (n int) PARTITION BY RANGE (n); CREATE TABLE api.early PARTITION OF api.tokens DEFAULT;`);
        for (const sql of ['SELECT * FROM api.accounts', 'SELECT * FROM api.early'])
          await world.refused('hidden', 'db_query', { sql });
        assert.deepEqual((await query('SELECT id FROM accounts')).rows, [['1']]);
        await db.sql('DROP SCHEMA api CASCADE;');
      });

    if (engine === 'mysql')
      test('a refusal names the entry that would lift it', async () => {
        world.write('.env', db.env('admin'));
        assert.match(
          await world.refused('hidden', 'db_query', { sql: 'SELECT 1 FROM mysql.user' }),
          /table:mysql\.user /,
        );
        world.write('.env', db.env());
      });

    if (engine === 'mysql')
      test('a view is hidden only if the account cannot see what it reads', async () => {
        await db.sql(
          "CREATE VIEW known AS SELECT table_name FROM information_schema.tables WHERE table_name = 'orders';",
        );
        assert.deepEqual((await query('SELECT * FROM known')).rows, [['orders']]);
        const sql = 'SELECT * FROM blind';
        await db.sql(`CREATE VIEW blind AS SELECT password AS proof FROM accounts;
          GRANT SELECT ON blind TO narrow IDENTIFIED BY '${DB_PASSWORD}';`);
        world.write('.env', db.env('narrow'));
        assert.match(await world.refused('hidden', 'db_query', { sql }), /SHOW VIEW/);
        await db.sql('GRANT SHOW VIEW ON blind TO narrow;');
        assert.match(await world.refused('hidden', 'db_query', { sql }), /may not see/);
        world.write('.env', db.env());
      });

    test('ordinary statements about a table with hidden columns run', async () => {
      for (const [sql, value] of [
        ['SELECT count(*) AS n FROM sessions', '0'],
        ['SELECT count(password) FROM accounts', '1'],
        ["SELECT id FROM accounts WHERE id BETWEEN 1 AND 2 AND password IS NOT NULL AND phone <> ''", '1'],
        ["SELECT sum(CASE WHEN a.password = '' THEN 1 ELSE 0 END) FROM accounts a", '0'],
      ])
        assert.deepEqual((await query(sql)).rows, [[value]], sql);
      const sql = "EXPLAIN UPDATE accounts SET password = 'x', sessions = 0 WHERE id = 1";
      if (engine === 'mysql') assert.match(await world.refused('refused', 'db_query', { sql }), /EXPLAIN a SELECT/);
      else assert.notEqual((await query(sql)).rows.length, 0);
      assert.equal(await db.sql('SELECT sessions FROM accounts;'), '3\n');
    });

    test('rows are capped while fetching', async () => {
      const { rows, truncated } = await query(`${COUNT(999)} SELECT a.i FROM d a, d b, d c`, { max_rows: 5 });
      assert.deepEqual([rows.length, truncated], [5, true]);
    });

    test('a large value is cut, and a huge one is not fetched', async () => {
      const filled = (size) => (engine === 'sqlite' ? `printf('%.*c', ${size}, 'x')` : `repeat('x', ${size})`);
      assert.match((await query(`SELECT ${filled(1e6)}`)).rows[0][0], /^x{16000}\[… 1000000 bytes in all\]$/);
      // SQLite's values are cut on the target.
      if (engine === 'sqlite') return;
      assert.match((await query(`SELECT ${filled(8.3e6)}`)).rows[0][0], /8300000 bytes in all/);
      for (const columns of [[filled(8.4e6)], Array(8).fill(filled(15e6))])
        assert.match(await world.refused('too_large', 'db_query', { sql: `SELECT ${columns}` }), /8 MiB.*substr/);
      assert.deepEqual((await query('SELECT 1')).rows, [['1']]);
    });

    test('a timeout stops the query on the server', async () => {
      await world.refused('timeout', 'db_query', { sql: ENDLESS, timeout_s: 1 });
      if (RUNNING[engine]) await waitFor('its end', async () => (await db.sql(RUNNING[engine])).trim() === '0');
    });

    if (RUNNING[engine])
      test('a cancelled call stops the query on the server', async () => {
        const count = async () => (await db.sql(RUNNING[engine])).trim();
        const call = {
          jsonrpc: '2.0',
          id: 'slow',
          method: 'tools/call',
          params: { name: 'db_query', arguments: { sql: ENDLESS, timeout_s: 45 } },
        };
        const headers = {
          authorization: `Bearer ${world.token}`,
          'content-type': 'application/json',
          accept: 'application/json, text/event-stream',
        };
        const send = (body) =>
          fetch(world.mcpUrl, { method: 'POST', headers, body: JSON.stringify(body) }).then((reply) => reply.text());
        const answer = send(call);
        let early;
        answer.then((text) => (early = text));
        await waitFor('its start', async () => early || (await count()) === '1');
        assert.equal(early, undefined);
        await send({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 'slow' } });
        await waitFor('its end', async () => (await count()) === '0');
        await answer;
      });

    test('the schema tells enough for a join', async () => {
      const { tables, foreign_keys } = await world.call('db_schema', {});
      assert.equal(tables.find((table) => table.name === 'users').columns, 'id (key), name, email, updated_at');
      assert.deepEqual(
        foreign_keys.map(({ from, to }) => [from, to]),
        [['orders.user_id', 'users.id']],
      );
      assert.ok(tables.every(({ kind, bytes }) => kind === 'view' || bytes >= 4096));
      const one = await world.call('db_schema', { table: 'orders' });
      assert.deepEqual([one.columns.length, one.indexes[0].columns, one.foreign_keys.length], [4, 'id', 1]);
    });

    test('a query is a check of a chain', async () => {
      await world.chain({ checks: [{ sql: 'SELECT status FROM orders', expect: 'paid' }], until: 'SECURITY' });
      await assert.rejects(
        world.chain({ checks: [{ sql: 'SELECT status FROM orders', expect: 'lost' }], until: 'SECURITY' }),
        /check_failed/,
      );
    });

    if (engine !== 'sqlite')
      test('a change to .env counts at once, and a socket is reached', async () => {
        world.write('.env', `${db.env()}DB_PASSWORD=wrong-password\n`);
        assert.doesNotMatch(await world.refused('unreachable', 'db_query', { sql: 'SELECT 1' }), /wrong-password/);
        world.write('.env', `${db.env()}DB_PORT=1\nDB_SOCKET=${db.socket}\n`);
        assert.deepEqual((await query('SELECT 1')).rows, [['1']]);
      });
  });
}
