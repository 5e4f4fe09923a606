// The limits on jobs that run, and on those that have ended.
import assert from 'node:assert/strict';
import { readdirSync, utimesSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, test } from 'node:test';
import { MIB, PATIENCE, refusalOf, times, within } from '../support/limits.mjs';
import { sleepers, uniqueSleep } from '../support/processes.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true, files: { 'jobs/kept': '' } });
after(() => world.close());

const chain = () => world.chain({ scope: ['path:jobs', 'shell'] });
const job = (chain_id, command) => ({ chain_id, command, background: true, again: true });

test('running on one host', PATIENCE, async (t) => {
  const [chain_id, seconds] = [await chain(), `6${uniqueSleep()}`];
  t.after(async () => {
    await world.call('chain_return', { chain_id, action: 'abort', reason: 'Its jobs must end.' });
    await waitFor('the end of the jobs', async () => !JSON.stringify(await world.call('job_read')).includes('running'));
    assert.deepEqual(sleepers(seconds), []);
  });
  await within(world, 32, async () => {
    for (let n = 0; n < 200; n++) {
      const refusal = await refusalOf(world, 'shell_run', job(chain_id, `sleep ${seconds}`));
      assert.match(refusal ?? 'started', n < 64 ? /^started/ : /^too_large: 64 jobs.*job_stop/);
    }
  });
});

test('ended ones are kept by number, age and size', PATIENCE, async () => {
  const chain_id = await chain();
  async function finishOne() {
    const { job_id } = await world.call('shell_run', job(chain_id, 'echo done'));
    await waitFor('its end', async () => (await world.call('job_read', { job_id, wait_s: 30 })).exit_code === 0);
    return job_id;
  }
  const first = await finishOne();
  const found = readdirSync(world.store, { recursive: true }).find((path) => path.endsWith(`/${first}/log`));
  const folder = dirname(dirname(join(world.store, found)));
  const kept = (prefix) => readdirSync(folder).filter((name) => name.startsWith(prefix));
  function plant(name, hoursAgo, log = '') {
    const when = Date.now() / 1000 - hoursAgo * 3600;
    world.write(`${folder}/${name}/log`, log);
    utimesSync(`${folder}/${name}`, when, when);
  }
  const afterOneMore = (what, probe) => finishOne().then(() => waitFor(what, probe));

  plant('aged-under', 7 * 24 - 1);
  plant('aged-over', 1000 * 24);
  await afterOneMore('the old job to go', () => kept('aged').join() === 'aged-under');

  const log = Buffer.alloc(16 * MIB, 'a line of output');
  times(17, (n) => plant(`large-${n}`, 100 + n, log));
  await afterOneMore('the large jobs to go', () => kept('large').length === 15);

  times(1000, (n) => plant(`many-${n}`, 1 + n / 1000));
  await afterOneMore('the surplus to go', () => kept('').length <= 201);
  assert.ok(kept('').length >= 200 && kept('many-0').length === 1);
  assert.equal((await world.call('job_read', { job_id: first })).output, 'done\n');
});
