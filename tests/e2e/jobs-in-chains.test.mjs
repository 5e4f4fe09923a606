import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { sleepers, uniqueSleep } from '../support/processes.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

async function start(t, options) {
  const world = await startWorld(options);
  t.after(() => world.close());
  const chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell'] });
  const seconds = uniqueSleep();
  return {
    world,
    chain_id,
    sleep: `sleep ${seconds}`,
    run: (command, more) => world.call('shell_run', { chain_id, command, ...more }),
    states: (wanted) =>
      waitFor(
        `the states "${wanted}"`,
        () =>
          sleepers(seconds)
            .map(({ state }) => state)
            .join('') === wanted,
      ),
  };
}

test('a daemon returns at once, follows the pause switch, and ends with its chain', async (t) => {
  const { world, chain_id, sleep, run, states } = await start(t);
  const { exit_code, stdout, job_id } = await run(`(setsid ${sleep} &); echo word`);
  assert.deepEqual([exit_code, stdout], [0, 'word\n']);
  await world.gateway.output(['pause']);
  await states('T');
  await world.gateway.output(['resume']);
  await states('S');
  await world.call('chain_return', { chain_id, action: 'abort', reason: 'No longer needed.' });
  await states('');
  assert.equal((await world.call('job_read', { job_id, wait_s: 20 })).state, 'stopped');
});

test("a job's change cannot be undone until it has ended", async (t) => {
  const { world, chain_id, sleep, run, states } = await start(t);
  const { job_id, change_id } = await run(`echo new >a.txt; ${sleep}`, { background: true });
  await states('S');
  const refusal = await world.refused('conflict', 'change_undo', { chain_id, change_id });
  assert.ok(refusal.includes(`job_stop ${JSON.stringify({ chain_id, job_id })}`), refusal);
  assert.ok((await world.jisr(['undo', chain_id])).stderr.includes(`jisr abort ${chain_id}`));
  assert.equal((await world.call('job_stop', { chain_id, job_id })).state, 'stopped');
  await world.call('change_undo', { chain_id, to: change_id });
  assert.ok(!existsSync(world.path('a.txt')));
});

test('a command that writes outlives a killed gateway, and ends once its chain has expired', async (t) => {
  const { world, sleep, run, states } = await start(t);
  const call = run(`echo started; ${sleep}`).catch(() => {});
  await states('S');
  await world.restart({ signal: 'SIGKILL' });
  await call;
  const [{ job_id }] = (await world.call('job_read', {})).jobs;
  const job = await world.call('job_read', { job_id });
  assert.deepEqual([job.state, job.output], ['running', 'started\n']);
  await world.restart({ env: { JISR_CHAIN_TTL: 1 } });
  await waitFor('its end', async () => (await world.call('job_read', { job_id, wait_s: 1 })).state === 'stopped', {
    timeout: 20_000,
  });
  await states('');
});

test('a job whose chain ended while the host was out of reach ends when it is back', async (t) => {
  const { world, chain_id, sleep, run, states } = await start(t, { relay: true });
  await run(sleep, { background: true });
  await states('S');
  await world.sshd.stop();
  world.relay.cut();
  await world.call('chain_return', { chain_id, action: 'abort', reason: 'No longer needed.' });
  await world.restart({ signal: 'SIGKILL' });
  await world.sshd.start();
  await states('');
});

test("an abort with undo ends the chain's jobs, and takes back what they wrote", async (t) => {
  const { world, chain_id, sleep, run, states } = await start(t);
  await run(`echo new >a.txt; ${sleep} &`);
  await world.call('chain_return', { chain_id, action: 'abort', reason: 'No longer needed.', undo: true });
  await states('');
  assert.ok(!existsSync(world.path('a.txt')));
});
