import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { needsBox, startBoxedWorld } from '../support/box.mjs';
import { BUILD } from '../support/build.mjs';
import { sleepers, uniqueSleep } from '../support/processes.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

describe('a command', { concurrency: true }, () => {
  let world;
  const run = (command, more) => world.call('shell_read', { command, ...more });
  before(async () => {
    world = await startWorld({
      files: { 'sub/a.txt': 'a' },
      processEnv: { OF_GATEWAY: '1' },
      targetEnv: { OF_SESSION: '1' },
      env: ({ scratch }) => {
        const folder = scratch.folder('bin');
        writeFileSync(join(folder, 'deploy-tool'), '#!/bin/sh\necho found\n', { mode: 0o755 });
        return { MAIN_PATH: folder };
      },
    });
  });
  after(() => world.close());

  test('returns both streams, and its status or signal', async () => {
    const { stdout, stderr, exit_code } = await run('echo out; echo warning >/dev/stderr');
    assert.deepEqual([stdout, stderr, exit_code], ['out\n', 'warning\n', 0]);
    assert.equal((await run('exit 3')).exit_code, 3);
    const killed = await run('kill -KILL $$');
    assert.deepEqual([killed.exit_code, killed.signal], [137, 'SIGKILL']);
  });

  test('is run byte for byte, with empty input', async () => {
    assert.equal((await run("echo a\n# it's a comment\ncat <<'E'\n$b \\ é\nE\ncat")).stdout, 'a\n$b \\ é\n');
  });

  test('runs in the folder that it is given', async () => {
    assert.equal((await run('cat a.txt', { cwd: 'sub' })).stdout, 'a');
    assert.match(await world.refused('not_found', 'shell_read', { command: 'true', cwd: 'absent' }), /absent/);
  });

  test("gets no variable, descriptor or blocked signal of the gateway's or the session's", async () => {
    assert.doesNotMatch((await run('env')).stdout, /OF_|SSH_/);
    assert.equal((await run('ls /proc/self/fd')).stdout, '0\n1\n2\n3\n');
    const { stdout, stderr } = await run('yes | head -1');
    assert.deepEqual([stdout, stderr], ['y\n', '']);
  });

  test("finds the owner's programs, and explains status 127", async () => {
    assert.equal((await run('deploy-tool')).stdout, 'found\n');
    assert.match((await run('no-such-program')).note, /\/usr\/sbin.*PATH setting/);
  });

  test('ends at its timeout with its output so far, and spares a bystander', async (t) => {
    const seconds = uniqueSleep();
    const bystander = spawn('sleep', [seconds]);
    t.after(() => bystander.kill());
    const result = await run(`echo early; setsid sleep ${seconds} & sleep ${seconds}; echo late`, { timeout_s: 2 });
    assert.deepEqual([result.timed_out, result.stdout], [true, 'early\n']);
    assert.deepEqual(
      sleepers(seconds).map(({ pid }) => pid),
      [bystander.pid],
    );
  });

  test('ends when the client cancels it', async () => {
    const seconds = uniqueSleep();
    const stdio = world.gateway.spawn(['stdio']);
    const send = (message) => stdio.child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
    const params = { name: 'shell_read', arguments: { command: `(sleep ${seconds} &); sleep ${seconds}` } };
    send({ id: 1, method: 'tools/call', params });
    await waitFor('their start', () => sleepers(seconds).length === 2);
    send({ method: 'notifications/cancelled', params: { requestId: 1 } });
    await waitFor('their end', () => sleepers(seconds).length === 0, { timeout: 20_000 });
    stdio.child.stdin.end();
    await stdio.closed;
  });

  test('returns though a daemon holds its output', async () => {
    const seconds = uniqueSleep();
    const { stdout, exit_code } = await run(`sleep ${seconds} & echo word`);
    assert.deepEqual([stdout, exit_code, sleepers(seconds)], ['word\n', 0, []]);
  });

  test('keeps the head and tail of a long output, and the rest in pages', async () => {
    const whole = `${Array.from({ length: 30_000 }, (_, index) => index + 1).join('\n')}\n`;
    const { stdout, stdout_omitted, log_id } = await run('seq 30000');
    const [head, tail] = stdout.split(`[… ${stdout_omitted} bytes left out …]\n`);
    assert.ok(whole.startsWith(head) && whole.endsWith(`\n${tail}`) && head.endsWith('\n'));
    assert.equal(head.length + stdout_omitted + tail.length, whole.length);
    let paged = '';
    while (paged.length < whole.length)
      paged += (await world.call('job_read', { job_id: log_id, offset: paged.length })).output;
    assert.equal(paged, whole);
  });

  test('cuts one long line between characters', async () => {
    const { stdout } = await run(`perl -e 'print "x", "€" x 2000000'`);
    assert.match(stdout, /^x€+\n\[… \d+ bytes left out …\]\n€+$/);
  });

  test('has a log of bounded size, whose gap is stated', async () => {
    const { log_id: job_id } = await run('yes 0123456789 | head -c 40000000; echo last');
    const page = await world.call('job_read', { job_id, offset: 2_000_000 });
    assert.deepEqual([page.size, page.offset], [40_000_005, 40_000_005 - (15 << 20)]);
    assert.equal(page.omitted, page.offset - 2_000_000);
    assert.match((await world.call('job_read', { job_id })).output, /^0123456789\n[^]*last\n$/);
  });
});

test('commands need no room on the disk', needsBox, async (t) => {
  const fill = (folder) => `mount -t tmpfs -o size=4k tmpfs ${folder}; head -c 4096 /dev/zero >${folder}/full`;
  const world = await startBoxedWorld({
    setup: (made) => [made.scratch.folder('store'), '/var/tmp', '/dev/shm'].map(fill).join('; '),
    env: { MAIN_RUNNER: join(BUILD, `jisr-runner-${machine()}`) },
  });
  t.after(() => world.close());
  const { stdout, exit_code } = await world.call('shell_read', { command: 'seq 100000; df /var/tmp' });
  assert.equal(exit_code, 0);
  assert.match(stdout, /100% \/var\/tmp\n$/);
});
