// The link on a network that stalls and breaks, and what a call costs on it.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { after, before, describe, test } from 'node:test';
import { NOTE, assertReads, assertWorks, refusal, script, worldFor } from '../support/hosts.mjs';
import { freePort } from '../support/ports.mjs';
import { sshSettings } from '../support/sshd.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

/** A server on loopback that is not sshd. */
async function impostor(t, onConnection) {
  const sockets = [];
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => {}));
    onConnection(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const hangUp = () => sockets.forEach((socket) => socket.destroy());
  t.after(() => server.close() && hangUp());
  return { port: server.address().port, sockets, hangUp };
}

describe('one host behind a relay', () => {
  let world, chain_id;
  before(async () => {
    world = await startWorld({ relay: true, files: { [NOTE.path]: 'first\n' } });
    chain_id = await world.chain();
  });
  after(() => world.close());

  async function turnsOf(action) {
    await assertReads(world);
    const turns = world.relay.turns;
    await action();
    return world.relay.turns - turns;
  }

  function cutOnce(when) {
    world.relay.onData = (direction) => {
      if (direction !== when) return;
      world.relay.onData = null;
      world.relay.cut();
    };
  }

  test('a warm read is one round trip', async () => {
    assert.equal(await turnsOf(() => assertReads(world)), 2);
  });

  test("a skill is one round trip with its masking, and the gateway's own rules are none", async () => {
    assert.equal(await turnsOf(() => world.call('bundle_read', { name: 'site-down' })), 2);
    assert.equal(await turnsOf(() => world.call('bundle_read', { name: 'AGENTS.md' })), 0);
  });

  test('a warm edit is one round trip', async () => {
    world.write('count.txt', 'one\n');
    const edit = (old, to) => world.call('file_edit', { chain_id, edits: [{ path: 'count.txt', old, new: to }] });
    await edit('one', 'two');
    assert.equal(await turnsOf(() => edit('two', 'three')), 2);
    assert.equal(world.read('count.txt'), 'three\n');
  });

  test('running jobs add no round trip to a write', async () => {
    const other = await world.chain({ scope: ['path:jobs', 'shell'] });
    world.write('jobs/kept', '');
    for (const seconds of [61, 62, 63])
      await world.call('shell_run', { chain_id: other, command: `sleep ${seconds}`, background: true });
    // The gateway also asks after the jobs by itself, now and then.
    const write = () => world.call('file_write', { chain_id, path: 'beside.txt', content: 'text', again: true });
    await waitFor('a write of one round trip', async () => (await turnsOf(write)) === 2);
    await world.call('chain_return', { chain_id: other, action: 'abort', reason: 'Its jobs must end.' });
    await waitFor('their end', async () => !JSON.stringify(await world.call('job_read')).includes('running'));
  });

  test('256 calls in flight all succeed, on one connection', async () => {
    await assertReads(world);
    const { connections } = world.relay;
    await Promise.all(Array.from({ length: 256 }, () => assertReads(world)));
    assert.equal(world.relay.connections, connections);
  });

  test('a read whose reply is lost is sent again', async () => {
    await assertReads(world);
    const { connections } = world.relay;
    cutOnce('down');
    await assertReads(world);
    assert.equal(world.relay.connections, connections + 1);
  });

  test('a write whose reply is lost is done once', async () => {
    world.write('tally.txt', '|');
    await assertReads(world);
    cutOnce('down');
    const result = await world.raw('file_edit', { chain_id, edits: [{ path: 'tally.txt', old: '|', new: 'x|' }] });
    if (result.isError) assert.match(result.content[0].text, /^outcome_unknown: /);
    assert.equal(world.read('tally.txt'), 'x|');
  });

  test('reconnecting leaks no descriptor', async () => {
    const open = () => readdirSync(`/proc/${world.gateway.pid}/fd`).length;
    await assertReads(world);
    const before = open();
    for (let i = 0; i < 4; i++) {
      cutOnce('up');
      await assertReads(world);
    }
    await waitFor('the old connections to be closed', () => open() <= before);
  });
});

test('a connection that goes silent is replaced, and the waiting read succeeds', async (t) => {
  const world = await worldFor(t, startWorld, { relay: true, env: { MAIN_SSH_TIMEOUT: 3 } });
  await assertReads(world);
  world.relay.pause();
  const read = assertReads(world);
  await waitFor('a new connection', () => world.relay.connections > 1);
  world.relay.resume();
  await read;
});

test('an idle link is kept alive', async (t) => {
  const world = await worldFor(t, startWorld, { relay: true, env: { MAIN_SSH_TIMEOUT: 2 } });
  await assertReads(world);
  const { turns, connections } = world.relay;
  await waitFor('a ping and its answer', () => world.relay.turns >= turns + 2);
  await assertReads(world);
  assert.equal(world.relay.connections, connections);
});

test('a dead target is named, a write to it is known not to have happened, and it may come back', async (t) => {
  const world = await worldFor(t, startWorld, { relay: true });
  const chain_id = await world.chain();
  await world.sshd.stop();
  await world.restart({ env: { MAIN_SSH_PORT: world.sshd.port } });
  assert.match(await refusal(world), /Host main: Cannot connect to 127\.0\.0\.1 .*refused.*MAIN_SSH_HOST/);
  await world.refused('unreachable', 'file_write', { chain_id, ...NOTE, content: 'second\n' });
  await world.sshd.start();
  await assertReads(world);
});

test('a port that does not speak SSH gets a clear error', async (t) => {
  const { port } = await impostor(t, (socket) => socket.end(`HTTP/1.1 400 Bad Request\r\n\r\n${randomBytes(999)}`));
  const world = await worldFor(t, startWorld, { env: { MAIN_SSH_PORT: port } });
  assert.match(await refusal(world), /did not complete an SSH handshake/);
});

test('a runner that speaks garbage is dropped, and the gateway keeps serving', async (t) => {
  const world = await worldFor(t, startWorld);
  const version = (await world.jisr(['--version'])).stdout.trim().split(' ').at(-1);
  await world.restart({
    env: { MAIN_RUNNER: script(world, 'runner', `printf '\\n%s ready ${version}\\n' "$2"; yes`) },
  });
  assert.match(await refusal(world, 'failed'), /broke the protocol.*not a frame/);
  await world.restart({ env: { MAIN_RUNNER: script(world, 'runner', 'yes') } });
  assert.match(await refusal(world), /printed over 1 MiB/);
});

test('hosts connect on first use, and dead ones delay no other', async (t) => {
  const silent = await impostor(t, () => {});
  const names = Array.from({ length: 6 }, (_, i) => `web${i}`);
  const closedPort = await freePort();
  const env = ({ sshd, root, store }) => ({
    JISR_HOSTS: ['main', 'silent', 'closed', ...names].join(','),
    ...sshSettings('SILENT', sshd, silent.port),
    SILENT_SSH_TIMEOUT: 300,
    ...sshSettings('CLOSED', sshd, closedPort),
    ...Object.assign(
      ...names
        .map((name) => name.toUpperCase())
        .map((name) => ({ ...sshSettings(name, sshd), [`${name}_ROOTS`]: root, [`${name}_STORE`]: store })),
    ),
  });
  const world = await worldFor(t, startWorld, { env });
  assert.doesNotMatch(world.sshd.log, /Accepted/);

  let waiting = true;
  const stuck = world.refused('unreachable', 'file_read', { ...NOTE, host: 'silent' }).finally(() => (waiting = false));
  await waitFor('the silent host to be dialled', () => silent.sockets.length);
  assert.match(await world.refused('unreachable', 'file_read', { ...NOTE, host: 'closed' }), /CLOSED_SSH_HOST/);
  await Promise.all(names.map((host) => assertReads(world, { host })));
  assert.ok(waiting);
  silent.hangUp();
  await stuck;
});

test('the host "local" works with no sshd', async (t) => {
  await assertWorks(await worldFor(t, startWorld, { local: true }));
});
