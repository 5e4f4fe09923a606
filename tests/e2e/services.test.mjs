// What reaches systemctl and docker, seen by stand-ins that only keep their arguments. The real ones are in tests/vm.
import assert from 'node:assert/strict';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { after, before, beforeEach, test } from 'node:test';
import { needsBox, startBoxedWorld } from '../support/box.mjs';
import { needsPrograms } from '../support/needs.mjs';
import { startWorld } from '../support/world.mjs';

const ID = 'db'.padEnd(64, '0');
const PASSWORD = 'correct horse#staple';
const CONTAINER = {
  Id: ID,
  Name: '/web',
  Path: 'server',
  Args: ['--requirepass', 'short', `--dsn=${PASSWORD}`, '--port', '80'],
  State: { Status: 'running', Running: true },
  Config: {
    Env: [`DB_PASSWORD=${PASSWORD}`, 'MODE=live', 'EMPTY='],
    Healthcheck: { Test: ['CMD', 'mysql', '-ptiny'] },
  },
};
const stamp = (second) => `2026-01-02T03:04:0${second}.000000001Z`;
const PROGRAMS = {
  systemctl: `case "$*" in
    show*sshd.service) echo Id=ssh.service; echo ActiveState=active;;
    show*) echo Id=shop.service; echo ActiveState=active; echo InvocationID=$$;;
    list-units*) echo 'a.service loaded active running An app'; echo 'b.service  loaded failed failed B';; esac`,
  journalctl: `printf 'newest\\n    and its second line\\n-- Boot 1 --\\noldest\\n'`,
  docker: `case $1 in container) echo '${JSON.stringify([CONTAINER])}';;
    exec) shift 3; exec "$@";;
    logs) echo '${stamp(1)} one'; echo '${stamp(3)} three ${PASSWORD}'; echo '${stamp(2)} two' >&2;; esac`,
};
const BAD_NAMES = ['--all', '-H', 'ngin?', '[a-z]', '/dev/sda', 'a;b', '../a', 'a\\x2a'];

let world, chain_id;
const asked = () => readFileSync(`${world.dir}/asked`, 'utf8');
before(async () => {
  world = await startWorld({
    env: ({ dir }) => ({ MAIN_PATH: `${dir}/bin`, JISR_JOB_AFTER: 3 }),
    prepare({ dir, write }) {
      for (const [name, script] of Object.entries(PROGRAMS)) {
        write(`${dir}/bin/${name}`, `#!/bin/sh\necho ${name} "$@" >>${dir}/asked\n${script}\n`);
        chmodSync(`${dir}/bin/${name}`, 0o755);
      }
    },
  });
  const odd = BAD_NAMES.flatMap((name) => [`service:${name}`, `container:${name}`, `exec:${name}`]);
  chain_id = await world.chain({ scope: ['service:sshd', 'service:shop', 'container:web', 'container:db', ...odd] });
});
beforeEach(() => writeFileSync(`${world.dir}/asked`, ''));
after(() => world?.close());

test('a name that could be an option, a pattern or a path reaches no program, even if it was approved', async () => {
  for (const name of BAD_NAMES) {
    await world.refused('invalid', 'service_write', { chain_id, action: 'stop', unit: name });
    await world.refused('invalid', 'service_read', { action: 'status', unit: name });
    await world.refused('invalid', 'log_read', { unit: name });
    await world.refused('invalid', 'log_read', { container: name });
    for (const action of ['stop', 'exec', 'compose_up'])
      await world.refused('invalid', 'docker_write', { chain_id, action, container: name, command: 'true' });
  }
  assert.equal(asked(), '');
});

test('leave to restart a container is not leave to run something in it, nor to touch another', async () => {
  for (const action of ['exec', 'compose_up'])
    await world.refused('out_of_scope', 'docker_write', { chain_id, action, container: 'web', command: 'true' });
  await world.refused('out_of_scope', 'service_write', { chain_id, action: 'stop', unit: 'sshd.socket' });
  await world.refused('not_found', 'docker_write', { chain_id, action: 'stop', container: 'db' });
  assert.equal(asked(), 'docker container inspect -- db\n');
});

test('sshd is never stopped', async () => {
  await world.refused('refused', 'service_write', { chain_id, action: 'stop', unit: 'sshd' });
  assert.doesNotMatch(asked(), / stop /);
});

test("a container's environment is shown by name, and its secrets nowhere", async () => {
  const shown = await world.call('docker_read', { action: 'inspect', container: 'web' });
  assert.deepEqual(shown.environment, ['DB_PASSWORD=[jisr:masked]', 'MODE=[jisr:masked]', 'EMPTY=']);
  assert.equal(shown.command, 'server --requirepass [jisr:masked] --dsn=[jisr:masked] --port 80');
  assert.equal(shown.health_check, 'CMD mysql -p[jisr:masked]');
  assert.equal((await world.call('log_read', { container: 'web', pattern: 'horse' })).content, '');
});

test('logs come oldest first, and are filtered like a file', async () => {
  const { content } = await world.call('docker_read', { action: 'logs', container: 'web' });
  assert.match(content, /^2026-01-02T03:04:01Z one\n\S+ two\n\S+ three \[jisr:masked\]\n$/);
  const last = await world.call('log_read', { container: 'web', pattern: 'one|two', lines: 1 });
  assert.deepEqual([last.content, last.truncated], ['2026-01-02T03:04:02Z two\n', true]);
  const journal = await world.call('service_read', { action: 'journal', unit: 'php8.2-fpm' });
  assert.equal(journal.content, 'oldest\nnewest\n    and its second line\n');
  assert.match(asked(), /--unit=php8\.2-fpm\.service/);
});

test('a unit that systemd keeps starting again has not stayed up', async () => {
  const { ok, state, problem, log } = await world.call('service_write', { chain_id, action: 'restart', unit: 'shop' });
  assert.deepEqual([ok, state], [false, 'active']);
  assert.match(problem, /started it again/);
  assert.match(log, /newest/);
});

test('a container is acted on by its id, and one that will not stop is no success', async () => {
  const { ok, problem } = await world.call('docker_write', { chain_id, action: 'stop', container: 'web' });
  assert.deepEqual([ok, problem], [false, 'It is still running.']);
  assert.ok(asked().includes(`docker stop -- ${ID}\n`));
});

test('failed units are listed first', async () => {
  assert.deepEqual((await world.call('service_read', { action: 'list' })).units, [
    { unit: 'b.service', state: 'failed', sub_state: 'failed', description: 'B' },
    { unit: 'a.service', state: 'active', sub_state: 'running', description: 'An app' },
  ]);
});

test('the real PHP tells its version and modules', needsPrograms('php'), async () => {
  const { version, modules } = await world.call('service_read', { action: 'php' });
  assert.match(version, /^\d+\.\d+\./);
  assert.ok(modules.includes('Core'));
});

test('a missing or surplus argument is named', async () => {
  assert.match(await world.refused('invalid', 'service_read', { action: 'journal' }), /`unit`/);
  assert.match(await world.refused('invalid', 'docker_read', { action: 'inspect' }), /`container`/);
  assert.match(await world.refused('invalid', 'log_read', { unit: 'a', container: 'b' }), /exactly one/);
});

test('a missing program is unsupported, with what to install', needsBox, async (t) => {
  const folders = ['/usr/local/bin', '/usr/bin', '/usr/local/sbin', '/usr/sbin', '/snap/bin'];
  const paths = ['docker', 'systemctl'].flatMap((name) => folders.map((folder) => `${folder}/${name}`));
  const setup = () => paths.map((path) => `[ ! -e ${path} ] || mount --bind /dev/null ${path}`).join('; ');
  const bare = await startBoxedWorld({ setup });
  t.after(() => bare.close());
  assert.match(await bare.refused('unsupported', 'docker_read', { action: 'ps' }), /docker\.io/);
  assert.match(await bare.refused('unsupported', 'service_read', { action: 'list' }), /package systemd/);
});

test("a container's command that becomes a job is under way until it ends, and is not called interrupted", async () => {
  const own = await world.chain({ scope: ['exec:web'] });
  const command = `until [ -e ${world.dir}/go ]; do sleep 0.1; done`;
  const started = await world.call('docker_write', { chain_id: own, action: 'exec', container: 'web', command });
  const change = () => world.call('change_read', { change_id: started.change_id });
  assert.equal((await change()).state, 'pending');
  writeFileSync(`${world.dir}/go`, '');
  assert.equal((await world.call('job_read', { job_id: started.job_id, wait_s: 30 })).exit_code, 0);
  const { state, flags } = await change();
  assert.deepEqual([state, flags], ['applied', undefined]);
});
