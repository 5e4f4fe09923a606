// The site and the store share a small disk, which exists only in the runner's own mount namespace.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { machine } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { BUILD } from '../support/build.mjs';
import { onlyIf } from '../support/needs.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const canMount = onlyIf(spawnSync('unshare', ['-rm', 'true']).status === 0, 'it needs a mount namespace');

/** Returns the world, and `inside`, which reaches a path as the runner sees it. */
async function startConfined(t, setUp, { storeInside }) {
  const prepare = ({ dir, root }) => {
    fs.writeFileSync(
      join(dir, 'set-up'),
      `echo $$ >${dir}/pid; mount -t tmpfs -o size=2m tmpfs ${root}; cd ${root}; ${setUp}; cd /\n` +
        `exec ${BUILD}/jisr-runner-${machine()} "$@"\n`,
    );
    fs.writeFileSync(join(dir, 'runner'), `#!/bin/sh\nexec unshare -rm sh -e ${dir}/set-up "$@"\n`, { mode: 0o755 });
  };
  const env = ({ dir, root, store }) => ({
    MAIN_RUNNER: `${dir}/runner`,
    MAIN_STORE: storeInside ? `${root}/s` : store,
  });
  const world = await startWorld({ local: true, prepare, env });
  t.after(() => world.close());
  const chain_id = await world.chain({ scope: [`path:${world.root}`, `discard:${world.path('big.log')}`] });
  const inside = (path) => `/proc/${fs.readFileSync(join(world.dir, 'pid'), 'utf8').trim()}/root${world.path(path)}`;
  const fill = () => assert.throws(() => fs.writeFileSync(inside('big.log'), Buffer.alloc(3 << 20, 'x')), /ENOSPC/);
  return { world, chain_id, inside, fill };
}

for (const used of [true, false])
  test(
    `with ${used ? 'a' : 'no'} store on a full disk, a write fails whole and a discard frees it`,
    canMount,
    async (t) => {
      const { world, chain_id, inside, fill } = await startConfined(t, 'echo v1 >conf', { storeInside: true });
      if (used) await world.call('file_write', { chain_id, path: 'other', content: 'x' });
      fill();
      const bigger = { chain_id, path: 'conf', content: 'v2\n'.repeat(5000) };
      assert.match(await world.refused('backup_failed', 'file_write', bigger), /discard/);
      assert.equal((await world.call('file_read', { path: 'conf' })).content, 'v1\n');

      const { change_id } = await world.call('file_manage', { chain_id, action: 'discard', path: 'big.log' });
      const [journal] = fs.readdirSync(inside('s/v1/journals'));
      assert.ok(fs.existsSync(inside(`s/v1/journals/${journal}/${change_id}`)));
      await world.call('file_write', bigger);
      assert.equal(fs.readFileSync(inside('conf'), 'utf8'), bigger.content);
    },
  );

test('a discard frees the space of a file that read-only commands were allowed to read', canMount, async (t) => {
  const { world, chain_id, inside, fill } = await startConfined(t, 'echo A=1 >.env', { storeInside: false });
  fill();
  await Promise.all([1, 2, 3].map(() => world.call('shell_read', { command: 'du big.log' })));
  await world.call('file_manage', { chain_id, action: 'discard', path: 'big.log' });
  /* Less than the time to the next scan, which frees it too. */
  await waitFor('free space', () => fs.statfsSync(inside('.')).bavail > 0, { timeout: 30_000 });
});

test('with only the site full, neither way of writing harms the original', canMount, async (t) => {
  const setUp = 'echo v1 >conf; echo v1 >linked; ln linked other-name';
  const { world, chain_id, inside, fill } = await startConfined(t, setUp, { storeInside: false });
  fill();
  for (const path of ['conf', 'linked']) {
    const text = await world.refused('failed', 'file_write', { chain_id, path, content: 'v2\n'.repeat(5000) });
    assert.match(text, /No space left.*Nothing was changed/);
    assert.equal(fs.readFileSync(inside(path), 'utf8'), 'v1\n');
  }
  assert.deepEqual(fs.readdirSync(inside('.')).sort(), ['big.log', 'conf', 'linked', 'other-name']);
});

test('doctor says when the store has no room for backups', canMount, async (t) => {
  const { world } = await startConfined(t, 'head -c 1500000 /dev/zero >big.log', { storeInside: true });
  assert.match((await world.jisr(['doctor'])).stdout, /has only \d+ KiB free/);
});

test('a backup that would fill the disk is refused, and gives back the space that it took', canMount, async (t) => {
  const setUp = 'mkdir videos; for name in a b; do head -c 560000 /dev/urandom >videos/$name; done';
  const { world, chain_id, inside } = await startConfined(t, setUp, { storeInside: true });
  const args = { chain_id, action: 'delete', path: 'videos', confirm: 'videos' };
  assert.match(await world.refused('backup_failed', 'file_manage', args), /would fill the disk/);
  assert.deepEqual([fs.readdirSync(inside('videos')), fs.readdirSync(inside('s/v1/blobs'))], [['a', 'b'], []]);
});

test('the target of a bind mount is written in place', canMount, async (t) => {
  const setUp = 'echo v1 >source; touch target; mount --bind source target';
  const { world, chain_id, inside } = await startConfined(t, setUp, { storeInside: false });
  assert.match((await world.call('file_write', { chain_id, path: 'target', content: 'v2\n' })).method, /^in place/);
  assert.equal(fs.readFileSync(inside('source'), 'utf8'), 'v2\n');
});
