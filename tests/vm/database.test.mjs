// A database and a Redis in containers that publish no port.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { waitFor } from '../support/wait.mjs';
import { startVmWorld } from './world.mjs';

const PASSWORD = 'p4ss-of-the-shop';
// As in the official image. With no network, looking up a client's name would stall each login.
const MARIADB =
  'install -d -o mysql /run/mysqld && exec mariadbd --user=mysql --bind-address=0.0.0.0 --skip-name-resolve';
const SLOW = { timeout: 600_000 };
let world, chain_id;

const sql = (input, database = 'shop') => world.guest(`docker exec -i shop-db-1 mariadb -NB ${database}`, { input });

before(async () => {
  world = await startVmWorld({
    files: {
      '.env': `DB_CONNECTION=mysql\nDB_HOST=db\nDB_DATABASE=shop\nDB_USERNAME=app\nDB_PASSWORD=${PASSWORD}\nREDIS_HOST=cache\n`,
    },
    setup: `docker run -d --name shop-db-1 --label com.docker.compose.service=db mariadb sh -c '${MARIADB}'
      docker run -d --name shop-cache-1 --label com.docker.compose.service=cache redis
      docker run -d --name shop-queue-1 redis`,
  });
  const ping =
    'docker exec shop-db-1 mariadb -e "SELECT 1" && docker exec shop-cache-1 redis-cli PING && docker exec shop-queue-1 redis-cli PING';
  await waitFor('the servers', async () => (await world.tryGuest(ping)).status === 0, SLOW);
  await sql(
    `CREATE DATABASE shop; GRANT ALL ON shop.* TO app IDENTIFIED BY '${PASSWORD}';
     CREATE TABLE shop.orders (id int PRIMARY KEY, item text); INSERT INTO shop.orders VALUES (1, 'bread'), (2, 'cake');`,
    'mysql',
  );
  chain_id = await world.chain({ scope: ['table:orders', 'redis:cache:'] });
});
after(async () => {
  await world?.tryGuest('docker rm -f shop-db-1 shop-cache-1 shop-queue-1');
  await world?.close();
});

test('rows in a container are read, changed and restored', async () => {
  const items = async () => (await world.call('db_query', { sql: 'SELECT item FROM orders ORDER BY id' })).rows.flat();
  const { change_id } = await world.call('db_write', { chain_id, sql: 'DELETE FROM orders WHERE id = 2' });
  assert.deepEqual(await items(), ['bread']);
  await world.call('change_undo', { chain_id, change_id });
  assert.deepEqual(await items(), ['bread', 'cake']);
});

test("the container's own tool makes the dump, and loads it again", async () => {
  const { change_id } = await world.call('backup_create', { chain_id, kind: 'db' });
  const location = await waitFor(
    'the dump',
    async () => (await world.call('change_read', { change_id })).location,
    SLOW,
  );
  await sql('DROP TABLE orders');
  await world.guest(`gzip -dc <${location} | docker exec -i shop-db-1 mariadb shop`);
  assert.equal(await sql('SELECT item FROM orders ORDER BY id'), 'bread\ncake\n');
  assert.equal((await world.tryGuest(`grep -rlD skip ${PASSWORD} ${world.store}`)).stdout, '');
});

test('Redis is found by its service, or by `container`, which an undo remembers', async () => {
  const get = async (more) => (await world.call('redis_read', { args: ['GET', 'cache:a'], ...more })).reply;
  const queue = { container: 'shop-queue-1' };
  await world.guest(
    'docker exec shop-cache-1 redis-cli SET cache:a 1; docker exec shop-queue-1 redis-cli SET cache:a 2',
  );
  const { change_id } = await world.call('redis_write', { chain_id, args: ['DEL', 'cache:a'], ...queue });
  assert.deepEqual([await get(), await get(queue)], ['1', null]);
  await world.call('change_undo', { chain_id, change_id });
  assert.equal(await get(queue), '2');
  await world.refused('unreachable', 'redis_read', { args: ['PING'], container: 'no-such-container' });
});
