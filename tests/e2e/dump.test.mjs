// Dumps that are slow, broken or endless. A script stands in for pg_dump, so that each of these can be had at will.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { BUILD } from '../support/build.mjs';
import { withoutDocker } from '../support/docker.mjs';
import { onlyIf } from '../support/needs.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const PASSWORD = 'p4ss-of-the-shop';
const HEAD = String.raw`printf -- '--\nCREATE TABLE t ();\n'`;
const TRAILER = String.raw`printf -- '--\n-- PostgreSQL database dump complete\n'`;
const WAIT = 'until [ -e "$here/go" ]; do sleep 0.02; done';

async function start(t, { env, ...options } = {}) {
  let folder;
  const world = await startWorld({
    files: { '.env': `DATABASE_URL=postgres://app:${PASSWORD}@127.0.0.1/shop\n`, 'app/kept': '' },
    env: (it) => ({ MAIN_PATH: (folder = withoutDocker(it.scratch)), ...env?.(it) }),
    ...options,
  });
  t.after(() => world.close());
  const standIn = (script) =>
    writeFileSync(join(folder, 'pg_dump'), `#!/bin/sh\nhere=${world.dir}\n${script}\n`, { mode: 0o755 });
  const chain_id = await world.chain({ scope: ['shell', 'path:app'] });
  return {
    world,
    standIn,
    chain_id,
    command: { chain_id, command: 'touch app/ran' },
    blobs: () => readdirSync(join(world.store, 'v1/blobs')),
    changes: async () => (await world.call('change_read', { chain_id })).changes,
  };
}

test('a dump that is empty, cut short or failed stops the command, unless the scope waives it', async (t) => {
  const { world, standIn, command, blobs, changes } = await start(t);
  const cases = [
    ['true', /empty or incomplete/],
    [HEAD, /empty or incomplete/],
    [`${HEAD}; ${TRAILER}; echo "no luck with $PGPASSWORD" >&2; exit 1`, /no luck with \[jisr:masked\]/],
    [`${HEAD}; kill -9 $$`, /dump failed/],
    ['exit 127', /not installed/],
  ];
  for (const [script, expected] of cases) {
    standIn(script);
    const text = await world.refused('backup_failed', 'shell_run', command);
    assert.match(text, expected);
    assert.match(text, /db:skip-backup/);
  }
  assert.deepEqual([existsSync(world.path('app/ran')), blobs(), await changes()], [false, [], []]);

  const chain_id = await world.chain({ scope: ['shell', 'path:app', 'db:skip-backup'] });
  await world.call('shell_run', { ...command, chain_id });
  assert.ok(existsSync(world.path('app/ran')));
  world.write('.env', 'APP_NAME=static\n');
  assert.equal((await world.call('shell_run', command)).dump, undefined);
});

test('a slow dump goes on as a job, through a crash of the gateway, and the command waits for it', async (t) => {
  const { world, standIn, command, changes } = await start(t, { env: () => ({ JISR_JOB_AFTER: 1 }) });
  standIn(`${HEAD}; echo "$PGPASSWORD" >"$here/seen"; ${WAIT}; ${TRAILER}`);
  const [job_id] = (await world.refused('conflict', 'shell_run', command)).match(/job_[0-9a-z]{8,}/);
  await waitFor(
    'the tool',
    () => existsSync(join(world.dir, 'seen')) && readFileSync(join(world.dir, 'seen'), 'utf8') === `${PASSWORD}\n`,
  );
  const lines = (await world.scratch.output('ps', ['-eww', '-o', 'args']))
    .split('\n')
    .filter((line) => line.includes(world.dir));
  assert.match(lines.join(), /pg_dump --no-password/);
  assert.ok(!lines.join().includes(PASSWORD));

  await world.restart({ signal: 'SIGKILL' });
  assert.match(await world.refused('conflict', 'shell_run', command), new RegExp(job_id));
  assert.ok(!existsSync(world.path('app/ran')));
  writeFileSync(join(world.dir, 'go'), '');
  const { output } = await world.call('job_read', { job_id, wait_s: 45 });
  await world.call('shell_run', command);
  const [dump, ...rest] = await changes();
  assert.deepEqual([dump.state, rest.map(({ tool }) => tool)], ['applied', ['shell_run']]);
  assert.ok(output.includes((await world.call('change_read', { change_id: dump.change_id })).location));
});

test('a dump that is stopped leaves nothing, and does not count', async (t) => {
  const { world, standIn, chain_id, blobs, changes } = await start(t, { env: () => ({ JISR_JOB_AFTER: 1 }) });
  standIn(`${HEAD}; touch "$here/seen"; ${WAIT}`);
  const { job_id } = await world.call('backup_create', { chain_id, kind: 'db' });
  await waitFor('the tool', () => existsSync(join(world.dir, 'seen')));
  await world.call('job_stop', { chain_id, job_id });
  assert.deepEqual([blobs(), (await changes()).map(({ tool }) => tool)], [[], ['job_stop']]);
});

const canMount = onlyIf(spawnSync('unshare', ['-rm', 'true']).status === 0, 'it needs a mount namespace');

test('a dump gives up before the disk is full', canMount, async (t) => {
  const prepare = ({ dir, scratch }) => {
    const store = scratch.folder('store');
    writeFileSync(
      join(dir, 'set-up'),
      `mount -t tmpfs -o size=40m tmpfs ${store}\nexec ${BUILD}/jisr-runner-${machine()} "$@"\n`,
    );
    writeFileSync(join(dir, 'runner'), `#!/bin/sh\nexec unshare -rm sh -e ${dir}/set-up "$@"\n`, { mode: 0o755 });
  };
  const { world, standIn, chain_id } = await start(t, {
    local: true,
    prepare,
    env: ({ dir }) => ({ MAIN_RUNNER: `${dir}/runner` }),
  });
  standIn(`${HEAD}; cat /dev/urandom`);
  assert.match(await world.refused('backup_failed', 'backup_create', { chain_id, kind: 'db' }), /would fill the disk/);
  standIn(`${HEAD}; head -c 20000000 /dev/urandom; ${TRAILER}`);
  const { change_id } = await world.call('backup_create', { chain_id, kind: 'db' });
  const { size } = await waitFor('the dump', () =>
    world.call('change_read', { change_id }).then((change) => change.size && change),
  );
  assert.ok(size > 20_000_000);
});
