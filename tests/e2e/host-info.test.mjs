// host_info on this machine, with servers and mounts of the test's own. tests/vm has systemd and Docker.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { totalmem, userInfo } from 'node:os';
import { describe, test } from 'node:test';
import { boxCan, needsBox, startBoxedWorld } from '../support/box.mjs';
import { onlyIf } from '../support/needs.mjs';
import { waitFor } from '../support/wait.mjs';
import { withoutServices } from '../support/docker.mjs';
import { startWorld } from '../support/world.mjs';

async function opened(t, starting) {
  const world = await starting;
  t.after(() => world.close());
  return world;
}

async function serve(t, handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  return { port: server.address().port, url: `http://127.0.0.1:${server.address().port}/` };
}

const answering = (status) => (request, response) => response.writeHead(status).end();
const has = ({ problems }, pattern) => assert.match(problems.join('\n'), pattern);

describe('host_info', { concurrency: 2 }, () => {
  test('a site that hangs and a database that is down spoil nothing else', async (t) => {
    const [good, bad, stuck] = await Promise.all([answering(200), answering(502), () => {}].map((on) => serve(t, on)));
    const files = { artisan: '', '.env': 'DB_CONNECTION=pgsql\nDB_HOST=/nonexistent\nDB_DATABASE=shop\n' };
    const env = { MAIN_SITES: [good, bad, stuck].map(({ url }) => url).join() };
    const info = await (await opened(t, startWorld(withoutServices({ files, env })))).call('host_info');
    assert.deepEqual(
      info.sites.map(({ status }) => status),
      [200, 502, undefined],
    );
    assert.equal(info.problems[0], `${bad.url} answers 502.`);
    has(info, new RegExp(`${stuck.url} is down`));
    has(info, /^The database/m);
    assert.equal(info.host.project, 'Laravel');
  });

  test('tells of the host, its ports and processes, and of no argument', async (t) => {
    const files = { 'manage.py': '', '.env': 'DATABASE_URL=sqlite:///shop.sqlite\n', 'shop.sqlite': '' };
    const world = await opened(t, startWorld(withoutServices({ files })));
    const { port } = await serve(t, answering(200));
    world.write('busy-worker', '#!/bin/sh\nwhile :; do :; done\n');
    await world.scratch.output('chmod', ['+x', world.path('busy-worker')]);
    const busy = world.scratch.start(world.path('busy-worker'), ['--word', 'yellow-bird']);
    const look = () => world.raw('host_info', { timezone: 'Asia/Kathmandu' });
    let reply;
    await waitFor('the busy process', async () => {
      reply = await look();
      return reply.structuredContent.processes.some(({ name, cpu_pct }) => name === 'busy-worker' && cpu_pct > 0);
    });
    process.kill(busy.pid);
    const { host, system, services, ports, disks } = reply.structuredContent;
    const [{ text }] = reply.content;
    assert.match(text, /^problems:/);
    assert.doesNotMatch(text, /yellow-bird/);
    assert.deepEqual([host.hosts, host.roots, host.cwd, host.project], [['main'], [world.root], world.root, 'Django']);
    assert.equal(system.memory_mb.total, Math.floor(totalmem() / 2 ** 20));
    assert.match(system.time_in_zone, /\+05:45 Asia\/Kathmandu$/);
    assert.equal(Date.parse(system.time.split(' ')[1]), Date.parse(system.time_in_zone.split(' ')[1]));
    assert.deepEqual([services.database, services.sandbox], ['sqlite answers', 'works']);
    assert.ok(disks.some(({ mount }) => mount === '/'));
    const listed = ports.find((row) => row.port === port);
    // Only the lowest ports are listed on a machine that has many.
    if (listed)
      assert.deepEqual([listed.address, listed.pid, listed.user], ['127.0.0.1', process.pid, userInfo().username]);
    else assert.ok(ports.at(-1).omitted > 0);
    for (const timezone of ['Mars/Olympus', '/etc/localtime'])
      await world.refused('invalid', 'host_info', { timezone });
  });

  test('a dead host is a problem, and no error', async (t) => {
    const world = await opened(t, startWorld(withoutServices()));
    await world.sshd.stop();
    await world.restart();
    const info = await world.call('host_info');
    assert.equal(info.problems.length, 1);
    has(info, /^The host does not answer/);
    assert.deepEqual(info.host.roots, [world.root]);
  });

  test('a full disk, and one without inodes', needsBox, async (t) => {
    const setup = ({ dir }) =>
      `cd ${dir}; mkdir full many; mount -t tmpfs -o size=64k tmpfs full; head -c 64k /dev/zero >full/all; ` +
      'mount -t tmpfs -o nr_inodes=3 tmpfs many; touch many/a many/b';
    const info = await (await opened(t, startBoxedWorld(withoutServices({ setup })))).call('host_info');
    has(info, /\/full is 100% full/);
    has(info, /\/many has used 100% of its inodes/);
  });

  const stick = (folder) =>
    `exec 9<>/dev/fuse; mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other stuck ${folder}`;
  const needsFuse = onlyIf(boxCan(stick('/mnt')), 'it needs to mount FUSE in a user namespace');
  test('a mount that never answers is named', needsFuse, async (t) => {
    // sshd closes what it inherits, so another process keeps the mount's end open.
    const setup = ({ dir }) => `mkdir ${dir}/stuck; ${stick(`${dir}/stuck`)}; (sleep 600 >/dev/null 2>&1 &)`;
    const world = await opened(t, startBoxedWorld(withoutServices({ setup })));
    for (let round = 0; round < 2; round++) {
      const info = await world.call('host_info');
      has(info, /\/stuck does not answer/);
      assert.ok(info.disks.some(({ size_gb }) => size_gb > 0));
    }
  });

  test('asks the owner once when every call needs approval', async (t) => {
    const world = await opened(t, startWorld(withoutServices({ env: { JISR_APPROVAL: 'all' } })));
    const [approval] = (await world.refused('needs_approval', 'host_info', {})).match(/\bask_\w+/);
    await world.gateway.output(['approve', approval]);
    assert.equal((await world.call('host_info')).services.sandbox, 'works');
  });
});
