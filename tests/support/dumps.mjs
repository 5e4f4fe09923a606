// The tests of dumps that every engine must pass. Each engine has a test file of its own, so that they run side by side.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { CHECKOUT } from './build.mjs';
import { DB_PASSWORD, needsEngine, startDatabase } from './databases.mjs';
import { withoutDocker } from './docker.mjs';
import { startWorld } from './world.mjs';

const ENGINES = {
  mysql: { heading: 'MySQL and MariaDB', blob: 'blob', bytes: "x'00ff27'", hex: 'hex(photo)', odd: '`Odd Name`' },
  postgres: { heading: 'PostgreSQL', blob: 'bytea', bytes: "'\\x00ff27'", hex: 'photo', odd: '"Odd Name"' },
  sqlite: { heading: 'SQLite', blob: 'blob', bytes: "x'00ff27'", hex: 'hex(photo)', odd: '"Odd Name"' },
};

/** The commands that the manual gives under this comment. */
function documented(heading) {
  const page = readFileSync(join(CHECKOUT, 'docs/databases.md'), 'utf8');
  return page.match(new RegExp(`^# ${heading}\\n((?:[^#\`\\n].*\\n)+)`, 'm'))[1];
}

export function testDumps(engine) {
  const { heading, blob, bytes, hex, odd } = ENGINES[engine];

  describe(`dumps of ${engine}`, needsEngine[engine], () => {
    let world, db, chain_id;
    const backup = (more) => world.call('backup_create', { chain_id, kind: 'db', again: true, ...more });
    const orders = () => db.sql(`SELECT id, note, ${hex}, twice FROM orders ORDER BY id;`);
    const dumps = async (id) =>
      (await world.call('change_read', { chain_id: id })).changes.filter(({ kind }) => kind === 'dump');
    const blobs = () => readdirSync(join(world.store, 'v1/blobs')).sort();

    /** As the owner would, with the client's own settings naming the test's server. */
    function restore(dump, commands = documented(heading)) {
      const env = {
        DUMP: dump.location,
        DATABASE: db.path ?? 'shop',
        ACCOUNT: 'admin',
        MYSQL_PWD: DB_PASSWORD,
        PGPASSWORD: DB_PASSWORD,
        PGHOST: '127.0.0.1',
        PGPORT: db.port,
      };
      const client = `mariadb() { command mariadb --no-defaults --socket=${db.socket} "$@"; }`;
      return world.scratch.output(
        'bash',
        ['--norc', '-euo', 'pipefail', '-c', `${client}\n${commands.replace(' -p ', ' ')}`],
        { env },
      );
    }

    before(async () => {
      world = await startWorld({ env: ({ scratch }) => ({ MAIN_PATH: withoutDocker(scratch) }) });
      db = await startDatabase(world.scratch, engine, { tls: true });
      world.write('.env', db.env());
      chain_id = await world.chain();
    });
    after(() => world?.close());

    test('a database without tables is no dump, and does not hold up the first migration', async () => {
      await db.sql('CREATE TABLE gone (n int); DROP TABLE gone;');
      assert.match(await world.refused('not_found', 'backup_create', { chain_id, kind: 'db' }), /no tables/);
      const fresh = await world.chain({ scope: ['shell'] });
      assert.equal((await world.call('shell_run', { chain_id: fresh, command: 'echo ran' })).stdout, 'ran\n');
      assert.deepEqual(await dumps(fresh), []);
      await db.sql(`
        CREATE TABLE orders (id int PRIMARY KEY, note varchar(40), photo ${blob}, twice int GENERATED ALWAYS AS (id * 2) STORED);
        CREATE INDEX by_note ON orders (note); CREATE TABLE ${odd} (n int); CREATE VIEW noted AS SELECT id FROM orders;
        INSERT INTO orders (id, note, photo) VALUES (1, 'كعك 🍰 it''s', ${bytes}), (2, NULL, NULL); INSERT INTO ${odd} VALUES (7);`);
    });

    test("the manual's commands restore a dump", async () => {
      const original = await orders();
      const dump = await backup({ label: 'nightly' });
      assert.equal(statSync(dump.location).size, dump.size);
      assert.equal(dump.flags, undefined);
      await db.sql(`DELETE FROM orders WHERE id = 1; INSERT INTO orders (id) VALUES (3); DROP TABLE ${odd};`);
      await restore(dump);
      assert.equal(await orders(), original);
      assert.equal(await db.sql(`SELECT n, (SELECT count(*) FROM noted) FROM ${odd};`), '7\t2\n');

      const { change_id } = dump;
      assert.equal((await world.call('change_read', { change_id })).location, dump.location);
      assert.match(await world.refused('unsupported', 'change_undo', { chain_id, change_id }), /left to the owner/);
    });

    test('a dump of one table restores that table alone', async () => {
      const dump = await backup({ target: 'Odd Name' });
      assert.ok(!gunzipSync(readFileSync(dump.location)).includes('orders'));
      await db.sql(`UPDATE ${odd} SET n = 8; UPDATE orders SET note = 'later' WHERE id = 2;`);
      await restore(
        dump,
        engine === 'sqlite' ? documented('SQLite, one table').replaceAll('orders', '\\"Odd Name\\"') : undefined,
      );
      assert.equal(await db.sql(`SELECT n, (SELECT note FROM orders WHERE id = 2) FROM ${odd};`), '7\tlater\n');
      assert.ok(gunzipSync(readFileSync((await backup({ target: 'orders' })).location)).includes('by_note'));
    });

    test('a failed dump is an error, and leaves nothing', async () => {
      const unchanged = [blobs(), await dumps(chain_id)];
      for (const target of ['missing', '--help', '*'])
        await world.refused('backup_failed', 'backup_create', { chain_id, kind: 'db', target });
      assert.deepEqual([blobs(), await dumps(chain_id)], unchanged);
    });

    test("a chain's first command, and each irreversible statement, comes after a dump", async () => {
      const original = await orders();
      const bold = await world.chain({ scope: ['shell', 'db:irreversible'] });
      await world.call('backup_create', { chain_id: bold, kind: 'db', target: 'orders' });
      const run = (command) => world.call('shell_run', { chain_id: bold, command });
      const { location } = (await run('echo one')).dump;
      assert.ok(existsSync(location));
      const second = await run(`gzip -t <${location}`);
      assert.deepEqual([second.dump, second.exit_code], [undefined, 1]);
      assert.equal((await world.call('shell_read', { command: `gzip -t <${location}` })).exit_code, 1);
      const { dump } = await world.call('db_write', { chain_id: bold, sql: 'DELETE FROM orders' });
      assert.equal(await orders(), '');
      assert.deepEqual(
        (await dumps(bold)).map(({ summary }) => summary),
        ['backup_create db orders', 'backup_create db, before shell_run', 'backup_create db, before db_write'],
      );
      await restore(dump);
      assert.equal(await orders(), original);
    });

    if (engine !== 'sqlite')
      test('a dump goes through a socket too, and no file holds the password', async () => {
        world.write('.env', `${db.env()}DB_SOCKET=${db.socket}\n`);
        assert.match((await backup()).database, new RegExp(db.socket));
        const found = await world.scratch.run('grep', ['-rlD', 'skip', DB_PASSWORD, world.store, world.state]);
        assert.equal(found.stdout, '');
        assert.ok(!world.gateway.log.includes(DB_PASSWORD));

        world.write('.env', db.env().replace(DB_PASSWORD, 'not-the-password'));
        assert.match(
          await world.refused('backup_failed', 'backup_create', { chain_id, kind: 'db', again: true }),
          /denied|authentication/,
        );
        world.write('.env', db.env());
      });

    if (engine === 'mysql')
      test('what a dump lacks is said', async () => {
        await db.sql(
          `CREATE TABLE old (n int) ENGINE=MyISAM; GRANT SELECT, SHOW VIEW, TRIGGER ON shop.* TO plain IDENTIFIED BY '${DB_PASSWORD}';`,
        );
        world.write('.env', db.env('plain'));
        assert.match((await backup()).flags.join(), /routines and events are left out.*MyISAM/);
      });

    if (engine === 'sqlite')
      test('rows that are still in the write-ahead log are in the dump', async () => {
        const writer = world.scratch.start('sqlite3', [db.path]);
        writer.child.stdin.write(
          `PRAGMA journal_mode = WAL; INSERT INTO ${odd} VALUES (9); BEGIN; DELETE FROM ${odd}; SELECT 'held';\n`,
        );
        await writer.ready(() => writer.stdout.includes('held'));
        const dump = await backup();
        await writer.stop();
        await db.sql(`DELETE FROM ${odd};`);
        await restore(dump);
        assert.equal(await db.sql(`SELECT n FROM ${odd};`), '7\n9\n');
        assert.deepEqual(
          blobs().filter((name) => name.startsWith('draft')),
          [],
        );
      });
  });
}
