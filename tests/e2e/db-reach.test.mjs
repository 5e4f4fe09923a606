// Reaching databases that demand TLS, live in a container, or belong to another account.
import assert from 'node:assert/strict';
import { chownSync, readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, test } from 'node:test';
import { DB_PASSWORD, needsEngine, startDatabase } from '../support/databases.mjs';
import { needsRoot } from '../support/needs.mjs';
import { startWorld } from '../support/world.mjs';

let world;
const answers = async () => assert.deepEqual((await world.call('db_query', { sql: 'SELECT 1' })).rows, [['1']]);

before(async () => (world = await startWorld({ env: ({ root }) => ({ MAIN_PATH: join(root, 'bin') }) })));
after(() => world?.close());

for (const engine of ['mysql', 'postgres'])
  test(`${engine} is reached over TLS, and in a container`, needsEngine[engine], async () => {
    const db = await startDatabase(world.scratch, engine, { tls: true });
    const other = await startDatabase(world.scratch, 'sqlite');
    const stranger = join(dirname(other.path), 'other.crt');
    const request = 'req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=other -out'.split(' ');
    await world.scratch.output('openssl', [...request, stranger]);
    const url = (query) => `DATABASE_URL="${engine}://app:${DB_PASSWORD}@localhost:${db.port}/shop?${query}"\n`;
    const full = `sslmode=verify-full&sslrootcert=${db.cert}`;
    for (const query of ['', `sslmode=verify-ca&sslrootcert=${db.cert}`, full]) {
      world.write('.env', url(query));
      await answers();
    }
    for (const query of ['sslmode=disable', `sslmode=verify-ca&sslrootcert=${stranger}`]) {
      world.write('.env', url(query));
      await world.refused('unreachable', 'db_query', { sql: 'SELECT 1' });
    }
    world.write('.env', url(full).replace('localhost', '127.0.0.1'));
    assert.match(await world.refused('unreachable', 'db_query', { sql: 'SELECT 1' }), /certificate/);

    const network = { Networks: { shop: { Aliases: ['db'], IPAddress: '127.0.0.1' } } };
    const inspected = JSON.stringify([{ Name: '/shop-db-1', NetworkSettings: network }]);
    world.write('bin/docker', `#!/bin/sh\nif [ "$1" = ps ]; then echo 1a; else echo '${inspected}'; fi\n`, {
      mode: 0o755,
    });
    world.write('.env', `${db.env()}DB_HOST=db\n`);
    await answers();
  });

test("SQLite's side files belong to the database's owner", needsRoot, async () => {
  const db = await startDatabase(world.scratch, 'sqlite');
  await db.sql('PRAGMA journal_mode = WAL; CREATE TABLE t (n);');
  const folder = dirname(db.path);
  for (const path of [folder, db.path]) chownSync(path, 65534, 65534);
  world.write('.env', db.env());
  await world.call('db_query', { sql: 'SELECT * FROM t' });
  const files = readdirSync(folder).filter((name) => name.startsWith('shop'));
  assert.deepEqual(
    files.map((name) => statSync(join(folder, name)).uid),
    [65534, 65534, 65534],
  );
});

test('a command on a host without a database is one round trip, until one appears', needsEngine.sqlite, async (t) => {
  const bare = await startWorld({ relay: true });
  t.after(() => bare.close());
  const chain_id = await bare.chain({ scope: ['shell', `path:${bare.root}`] });
  const run = () => bare.call('shell_run', { chain_id, command: 'echo ran >>runs', again: true });
  let runs = 0;
  for (const settings of [null, 'APP_NAME=shop\n']) {
    if (settings) bare.write('.env', settings);
    const costs = [];
    for (let i = 0; i < 4; i++, runs++) {
      const earlier = bare.relay.turns;
      await run();
      costs.push(bare.relay.turns - earlier);
    }
    assert.ok(Math.min(...costs) <= 2, `turns: ${costs}`);
  }
  const db = await startDatabase(bare.scratch, 'sqlite');
  await db.sql('CREATE TABLE t (n);');
  bare.write('.env', db.env());
  assert.ok((await run()).dump.size > 0);
  assert.equal(bare.read('runs'), 'ran\n'.repeat(runs + 1));
});

test('no part of a password is shown when an unquoted # cuts a URL short', async () => {
  world.write('package.json', '{}');
  world.write('.env', 'DATABASE_URL=mysql://127.0.0.1:00001#rest@127.0.0.1:1/shop\n');
  const refusal = await world.refused('invalid', 'db_query', { sql: 'SELECT 1' });
  assert.match(refusal, /DATABASE_URL.*any #/);
});
