// The gateway's state is on a small disk of its own, which exists only in a mount namespace.
import assert from 'node:assert/strict';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { behind, needsBox } from '../support/box.mjs';
import { textOf } from '../support/client.mjs';
import { Gateway } from '../support/gateway.mjs';
import { sshSettings, startSshd } from '../support/sshd.mjs';
import { World } from '../support/world.mjs';

async function start(t) {
  const world = new World();
  t.after(() => world.close());
  const { scratch, state } = world;
  const mount = `mkdir ${state}; mount -t tmpfs -o size=4m,mode=700 tmpfs ${state}; echo mounted; exec sleep 900`;
  const holder = scratch.start('unshare', ['-rm', 'sh', '-ec', mount]);
  await holder.ready(() => holder.stdout);
  const enter = ['nsenter', `--target=${holder.pid}`, '--user', '--mount', '--preserve-credentials'];
  const prefix = [...enter, 'env', '--ignore-signal=XFSZ'];
  world.gateway = new Gateway({ ...behind(world, prefix), dir: world.dir }, world.faults, { HOME: world.home });
  await world.open({ files: { page: 'first\n' } }, async () => {
    world.sshd = await startSshd(scratch, { env: world.faults.env });
    return { BRIDGE_SSH_KEY: world.sshd.key, ...sshSettings('MAIN', world.sshd) };
  });

  const chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell'] });
  const write = (content) => world.raw('file_write', { chain_id, path: 'page', content, again: true });
  const { change_id } = (await write('second\n')).structuredContent;
  const seen = (name) => `/proc/${holder.pid}/root${state}/${name}`;
  const inside = (...argv) => scratch.output(enter[0], [...enter.slice(1), ...argv]);
  return {
    world,
    write,
    seen,
    inside,
    fill: () => assert.throws(() => writeFileSync(seen('filler'), Buffer.alloc(5 << 20)), /ENOSPC/),

    async assertOnlyReads() {
      const content = world.read('page');
      for (let n = 0; n < 20; n++) assert.equal((await world.call('file_read', { path: 'page' })).content, content);
      assert.equal((await world.call('shell_read', { command: 'cat page' })).stdout, content);
      for (const [tool, args] of [
        ['file_write', { chain_id, path: 'page', content: 'never\n' }],
        ['shell_run', { chain_id, command: 'echo never >page' }],
        ['change_undo', { chain_id, change_id }],
        ['chain_start', { task: 'Another change to the site' }],
      ])
        assert.match(await world.refused('failed', tool, args), /JISR_STATE_DIR/);
      assert.equal(world.read('page'), content);
    },

    async assertWhole() {
      assert.doesNotMatch(textOf(await write('third\n')), /^failed/);
      await world.call('change_undo', { chain_id, to: change_id });
      assert.equal(world.read('page'), 'first\n');
      await world.gateway.output(['audit', '--verify']);
      await world.gateway.stop();
      assert.equal(readFileSync(seen('jisr.db-wal')).length, 0);
      assert.equal(await inside('sqlite3', `${state}/jisr.db`, 'PRAGMA integrity_check'), 'ok\n');
    },
  };
}

test('with the state folder full, reads go on, writes are refused, and space is all it needs', needsBox, async (t) => {
  const { seen, fill, assertOnlyReads, assertWhole } = await start(t);
  fill();
  await assertOnlyReads();
  rmSync(seen('filler'));
  await assertWhole();
});

test('a write stands or is refused whole, wherever the space runs out', needsBox, async (t) => {
  const { world, write, seen, fill, assertWhole } = await start(t);
  const outcomes = new Set();
  for (let pages = 0; pages < 40; pages += 2) {
    writeFileSync(seen('spare'), Buffer.alloc(pages * 4096));
    fill();
    rmSync(seen('spare'));
    const before = world.read('page');
    const { isError = false } = await write(`${pages}\n`);
    assert.equal(world.read('page'), isError ? before : `${pages}\n`);
    outcomes.add(isError);
    rmSync(seen('filler'));
  }
  assert.equal(outcomes.size, 2);
  await assertWhole();
});

for (const signal of ['SIGTERM', 'SIGKILL'])
  test(`after ${signal}, the gateway starts on a full state folder, and reads`, needsBox, async (t) => {
    const { world, seen, fill, assertOnlyReads, assertWhole } = await start(t);
    await world.gateway.stop(signal);
    fill();
    await world.gateway.start();
    await assertOnlyReads();
    rmSync(seen('filler'));
    await assertWhole();
  });

// A disk in use cannot be remounted read-only. A size limit of zero fails every write just as that would.
test('when no file can be written any more, reads go on and writes are refused', needsBox, async (t) => {
  const { world, assertOnlyReads, assertWhole } = await start(t);
  const limit = (size) => world.scratch.output('prlimit', [`--pid=${world.gateway.pid}`, `--fsize=${size}:`]);
  await limit(0);
  await assertOnlyReads();
  await limit('unlimited');
  await assertWhole();
});

test('on a read-only state folder the gateway does not start, says why, and changes nothing', needsBox, async (t) => {
  const { world, seen, inside, assertWhole } = await start(t);
  await world.gateway.stop('SIGKILL');
  const files = () => ['jisr.db', 'jisr.db-wal'].map((name) => readFileSync(seen(name)));
  const before = files();
  await inside('mount', '-o', 'remount,bind,ro', world.state);
  const { status, stderr } = await world.jisr(['serve']);
  assert.equal(status, 1);
  assert.match(stderr, /JISR_STATE_DIR|Read-only file system/);
  assert.deepEqual(files(), before);
  await inside('mount', '-o', 'remount,bind,rw', world.state);
  await world.gateway.start();
  await assertWhole();
});
