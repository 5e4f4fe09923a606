// Every Docker action, against the guest's own daemon.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startVmWorld } from './world.mjs';

const PASSWORD = 'q7Lm2xVt9RkPz4';
const SCRIPT = 'echo out; sleep 1; echo err $DB_PASSWORD >&2; exec sleep 9999';
const COMPOSE = `services:
  app:
    image: busybox
    container_name: shop-app
    command: sleep 9999
    network_mode: none
    stop_signal: SIGKILL
    environment: [EDITION=first]
`;

let world, chain_id;
const read = (action, container) => world.call('docker_read', { action, container });

/** What takes long under emulation goes on as a job. */
async function act(action, container, command) {
  let result = await world.call('docker_write', { chain_id, action, container, command });
  const { job_id } = result;
  while (job_id && result.state === 'running') result = await world.call('job_read', { job_id, wait_s: 30 });
  return result;
}

before(async () => {
  world = await startVmWorld({
    files: { 'docker-compose.yml': COMPOSE },
    setup: `docker create --name web --network none --stop-signal KILL -e DB_PASSWORD=${PASSWORD} busybox sh -c '${SCRIPT}'
      docker create --name flop --network none busybox sh -c 'echo no database; exit 3'`,
  });
  const scope = ['container:web', 'container:flop', 'exec:web', 'exec:app', 'exec:shop-app', `path:${world.root}`];
  chain_id = await world.chain({ scope });
});
after(async () => {
  await world?.tryGuest('docker rm -f web flop shop-app');
  await world?.close();
});

test('a container is started, looked at, entered, restarted and stopped', async () => {
  const started = await act('start', 'web');
  assert.deepEqual([started.ok, started.state], [true, 'running']);
  assert.deepEqual(
    (await read('ps', 'web')).containers.map((row) => [row.container, row.state, row.image]),
    [['web', 'running', 'busybox']],
  );
  assert.match((await read('stats', 'web')).containers[0].cpu, /^[\d.]+%$/);
  assert.match((await read('logs', 'web')).content, /^\S+Z out\n\S+Z err \[jisr:masked\]\n$/);
  assert.match(
    (await world.call('log_read', { container: 'web', since: '1h', pattern: 'out' })).content,
    /^\S+ out\n$/,
  );
  const shown = await read('inspect', 'web');
  assert.ok(shown.environment.includes('DB_PASSWORD=[jisr:masked]'));
  assert.ok(!JSON.stringify(shown).includes(PASSWORD));

  const ran = await act('exec', 'web', 'hostname\nexit 4');
  assert.deepEqual([ran.stdout, ran.exit_code], [`${shown.id}\n`, 4]);
  await world.refused('invalid', 'docker_write', { chain_id, action: 'compose_up', container: 'web' });
  assert.notEqual((await act('restart', 'web')).started, started.started);
  assert.equal((await act('stop', 'web')).state, 'exited');
  await world.refused('conflict', 'docker_write', { chain_id, action: 'exec', container: 'web', command: 'true' });
  await world.refused('not_found', 'docker_read', { action: 'inspect', container: 'absent' });
});

test('a container that dies is reported with its last words', async () => {
  const { ok, exit_code, log } = await act('start', 'flop');
  assert.deepEqual([ok, exit_code], [false, 3]);
  assert.match(log, /no database/);
});

test('compose_up makes a service, and makes its container anew from the changed file', async () => {
  assert.equal((await act('compose_up', 'app')).exit_code, 0);
  const [row] = (await read('compose_ps')).containers;
  assert.deepEqual([row.service, row.container, row.state, row.folder], ['app', 'shop-app', 'running', world.root]);

  world.write('docker-compose.yml', COMPOSE.replace('first', 'second'));
  assert.equal((await act('compose_up', 'shop-app')).exit_code, 0);
  assert.equal((await act('exec', 'shop-app', 'echo $EDITION')).stdout, 'second\n');
});
