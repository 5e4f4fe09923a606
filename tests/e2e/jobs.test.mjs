import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { after, before, describe, test } from 'node:test';
import { sleepers, uniqueSleep } from '../support/processes.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const untilFile = (name) => `until test -e ${name}; do sleep 0.05; done`;

describe('a slow read-only command', { concurrency: true }, () => {
  let world;
  before(async () => (world = await startWorld({ env: { JISR_JOB_AFTER: 1 } })));
  after(() => world.close());

  test('becomes a job, which keeps both streams and the status', async () => {
    const started = await world.call('shell_read', { command: `echo one; ${untilFile('a')}; echo two >&2; exit 3` });
    assert.deepEqual([started.state, started.exit_code], ['running', undefined]);
    assert.match(started.more, /job_read/);
    const { job_id } = started;
    assert.equal((await world.call('job_read', { job_id, offset: 0, wait_s: 20 })).output, 'one\n');
    world.write('a', '');
    const job = await world.call('job_read', { job_id, wait_s: 20 });
    assert.deepEqual([job.state, job.exit_code, job.output], ['finished', 3, 'one\ntwo\n']);
    assert.equal((await world.call('job_read', { job_id, offset: 4 })).output, 'two\n');
  });

  test('is ended by its timeout after it has become a job', async () => {
    const seconds = uniqueSleep();
    const { job_id } = await world.call('shell_read', { command: `sleep ${seconds}; echo late`, timeout_s: 2 });
    const job = await world.call('job_read', { job_id, wait_s: 20 });
    assert.deepEqual([job.state, job.output, sleepers(seconds)], ['timed_out', '', []]);
  });

  test('has its error lines and URLs picked out', async () => {
    const lines = [
      'See https://example.org/docs.',
      '\\033[32mLocal: http://localhost:\\033[1m5173\\033[0m/',
      'compiled src/error.js with 0 errors',
      'TypeError: x is not a function',
      'TypeError: x is not a function',
      'npm ERR! code 1',
    ];
    const command = `printf '${lines.join('\\n')}\\n'; seq 100000; echo 'FAILED (failures=2)'`;
    const { log_id } = await world.call('shell_read', { command });
    const job = await world.call('job_read', { job_id: log_id });
    assert.deepEqual(job.problems, ['TypeError: x is not a function', 'npm ERR! code 1', 'FAILED (failures=2)']);
    assert.deepEqual(job.urls, ['http://localhost:5173/', 'https://example.org/docs']);
  });

  test('belongs to its grant alone', async () => {
    const other = await world.newAssistant('other');
    const { job_id } = await world.call('shell_read', { command: untilFile('b') });
    await other.refused('not_found', 'job_read', { job_id });
    await other.refused('not_found', 'job_stop', { job_id, chain_id: await other.chain() });
    assert.deepEqual((await other.call('job_read', {})).jobs, []);
    const listed = (await world.call('job_read', {})).jobs.find((job) => job.job_id === job_id);
    assert.deepEqual([listed.state, listed.command], ['running', untilFile('b')]);
    world.write('b', '');
    assert.equal((await world.call('job_read', { job_id, wait_s: 20 })).exit_code, 0);
  });

  test('is stopped with all its descendants, and no bystander', async (t) => {
    const seconds = uniqueSleep();
    const bystander = spawn('sleep', [seconds]);
    t.after(() => bystander.kill());
    const sleep = `sleep ${seconds}`;
    const command = `setsid ${sleep} & ( (${sleep} &) & ); (trap '' TERM; ${sleep}) & ${sleep}`;
    const { job_id } = await world.call('shell_read', { command });
    await waitFor('their start', () => sleepers(seconds).length === 5);

    await world.refused('no_chain', 'job_stop', { job_id });
    const { chain_id } = await world.call('chain_start', { task: 'End a command that hangs.' });
    assert.equal((await world.call('job_stop', { chain_id, job_id })).state, 'stopped');
    assert.deepEqual(
      sleepers(seconds).map(({ pid }) => pid),
      [bystander.pid],
    );
    const { changes } = await world.call('change_read', { chain_id });
    assert.ok(changes.every((change) => change.state === 'applied'));
  });

  test('is reported as lost if its keeper is killed', async () => {
    const seconds = uniqueSleep();
    const { job_id } = await world.call('shell_read', { command: `exec sleep ${seconds}` });
    const [{ parent }] = sleepers(seconds);
    process.kill(parent, 'SIGKILL');
    assert.equal((await world.call('job_read', { job_id, wait_s: 20 })).state, 'lost');
    await waitFor('their end', () => sleepers(seconds).length === 0);
  });
});

test('a job outlives a cut link, its runner and a killed gateway', async (t) => {
  const world = await startWorld({ relay: true, env: { JISR_JOB_AFTER: 1 } });
  t.after(() => world.close());
  const { job_id } = await world.call('shell_read', { command: `echo before; ${untilFile('go')}; echo after; exit 7` });
  world.relay.cut();
  assert.equal((await world.call('job_read', { job_id })).state, 'running');
  await world.gateway.stop('SIGKILL');
  world.write('go', '');
  await world.gateway.start();
  const job = await world.call('job_read', { job_id, wait_s: 20 });
  assert.deepEqual([job.state, job.exit_code, job.output], ['finished', 7, 'before\nafter\n']);
});

test('a read-only command that is not yet a job ends with its gateway', async (t) => {
  const world = await startWorld();
  t.after(() => world.close());
  const seconds = uniqueSleep();
  const call = world.raw('shell_read', { command: `setsid sleep ${seconds} & sleep ${seconds}` }).catch(() => {});
  await waitFor('their start', () => sleepers(seconds).length === 2);
  await world.gateway.stop('SIGKILL');
  await call;
  await waitFor('their end', () => sleepers(seconds).length === 0);
});
