// No "done" without proof: the gateway runs the plan's checks itself.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { sleepers, uniqueSleep } from '../support/processes.mjs';
import { startWorld } from '../support/world.mjs';

const output = 'An output of more than twenty characters.';
let world;

before(async () => {
  world = await startWorld({ env: { JISR_JOB_AFTER: 1 } });
});
after(() => world?.close());

const finish = (chain_id, stage) => world.call('chain_advance', { chain_id, stage, output });
const fails = (chain_id, stage) => world.refused('check_failed', 'chain_advance', { chain_id, stage, output });
const status = (chain_id) => world.call('chain_status', { chain_id });

test('a failed check holds TEST and shows its output, until the cause is fixed', async () => {
  const checks = [{ command: 'true' }, { command: 'cat greeting.txt', expect: 'hello' }];
  const chain_id = await world.chain({ checks, until: 'TEST' });
  assert.match(await fails(chain_id, 'TEST'), /Check 2 failed[^]*exited with 1[^]*No such file/);

  await world.call('file_write', { chain_id, path: 'greeting.txt', content: 'goodbye\n' });
  assert.match(await fails(chain_id, 'TEST'), /does not hold "hello"[^]*goodbye/);
  const held = await status(chain_id);
  assert.deepEqual([held.stage, ...held.checks.map((check) => check.state)], ['TEST', 'passed', 'failed']);

  await world.call('file_write', { chain_id, path: 'greeting.txt', content: 'hello\n' });
  assert.equal((await finish(chain_id, 'TEST')).stage, 'SECURITY');
});

test('DELIVER runs the checks again after a later write or undo, and only then', async () => {
  const checks = [{ command: 'cat page.txt', expect: 'good' }];
  world.write('page.txt', 'good, as it was\n');
  const untouched = await world.chain({ checks, until: 'DELIVER' });
  const chain_id = await world.chain({ checks, until: 'DELIVER' });

  const { change_id } = await world.call('file_write', { chain_id, path: 'page.txt', content: 'broken\n' });
  assert.match(await fails(chain_id, 'DELIVER'), /broken/);
  assert.match((await finish(untouched, 'DELIVER')).report.checks[0].output, /as it was/);

  await world.call('change_undo', { chain_id, change_id });
  assert.equal((await finish(chain_id, 'DELIVER')).report.checks[0].state, 'passed');
});

test('without the scope entry, a check cannot write', async () => {
  const chain_id = await world.chain({ checks: [{ command: 'touch made-by-check' }], until: 'TEST' });
  await fails(chain_id, 'TEST');
  assert.throws(() => world.read('made-by-check'), { code: 'ENOENT' });
});

const withShell = () => [`path:${world.root}`, 'shell'];

/** Finishes the stage as an assistant would, by calling again for as long as the checks run. */
async function persist(chain_id, stage) {
  for (;;) {
    const { content } = await world.raw('chain_advance', { chain_id, stage, output });
    if (!content[0].text.startsWith('timeout')) return content[0].text;
  }
}

test('`expect` is found in the middle of a long output, also of a check that became a job', async () => {
  const long = 'seq 30000; echo all $((6*7)) passed; seq 30000';
  for (const scope of [undefined, withShell()]) {
    const checks = [long, `sleep 1.2; ${long}`].map((command) => ({ command, expect: 'all 42 passed' }));
    checks.push({ command: long, expect: 'all 43 passed' });
    const chain_id = await world.chain({ ...(scope && { scope }), checks, until: 'TEST' });
    assert.match(await persist(chain_id, 'TEST'), /^check_failed/);
    assert.deepEqual(
      (await status(chain_id)).checks.map((check) => check.state),
      ['passed', 'passed', 'failed'],
    );
  }
});

test('a check that writes and becomes a job runs once, and the chain is delivered', async () => {
  const checks = [{ command: 'sleep 1.2; echo ran >> runs.txt' }];
  const chain_id = await world.chain({ scope: withShell(), checks, until: 'TEST' });
  assert.match(await persist(chain_id, 'TEST'), /stage: SECURITY/);
  await world.chain({ chain_id, until: 'DONE' });
  assert.equal(world.read('runs.txt'), 'ran\n');
});

test('a check that was stopped has not passed, even if it exits 0', async () => {
  const checks = [{ command: "trap 'exit 0' TERM; sleep 60 & wait" }];
  const chain_id = await world.chain({ scope: withShell(), checks, until: 'TEST' });
  const [job_id] = (await world.refused('timeout', 'chain_advance', { chain_id, stage: 'TEST', output })).match(
    /job_\w+/,
  );
  await world.call('job_stop', { chain_id, job_id });
  assert.match(await fails(chain_id, 'TEST'), /ended before it could finish/);
});

test('a server that one check starts lasts for the next, and does not hold DELIVER', async () => {
  const seconds = uniqueSleep();
  const checks = [
    { command: `sleep ${seconds} & echo $! > server.pid` },
    { command: 'grep -q sleep /proc/$(cat server.pid)/cmdline' },
  ];
  const chain_id = await world.chain({ scope: withShell(), checks, until: 'DELIVER' });
  assert.deepEqual(sleepers(seconds), []);
  await world.call('file_write', { chain_id, path: 'late.txt', content: 'so that the checks run again' });
  assert.equal((await finish(chain_id, 'DELIVER')).stage, 'DONE');
});

test('a daemon lets its chain through TEST, and DELIVER names the call that ends it', async () => {
  const chain_id = await world.chain({ scope: withShell() });
  const { job_id } = await world.call('shell_run', { chain_id, command: 'touch by-daemon; sleep 60 &' });
  await world.chain({ chain_id, until: 'DELIVER' });
  assert.ok((await status(chain_id)).brief.includes(job_id));
  const refusal = await world.refused('conflict', 'chain_advance', { chain_id, stage: 'DELIVER', output });
  await world.call('job_stop', JSON.parse(refusal.match(/job_stop (\{.*?\})/)[1]));
  assert.match((await finish(chain_id, 'DELIVER')).report.changes, /created .*by-daemon/);
});

test('PLAN refuses a URL that the chain could never fetch', async () => {
  const plan = (url, scope) => world.chain({ checks: [{ command: 'true' }, { url }], until: 'TASKS', scope });
  await assert.rejects(plan('the home page', []), /invalid: Check 2/);
  await assert.rejects(plan('https://shop.invalid/', []), /out_of_scope: Check 2.*"url:shop\.invalid"/);
  await plan('https://shop.invalid/', ['url:shop.invalid']);
});

test("SECURITY's brief flags the secrets that the chain has added and left", async () => {
  const token = (letter) => `ghp_${`${letter}1B2c3`.repeat(6)}`;
  world.write('app/.env', 'DB_PASSWORD=hunter2hunter2\n');
  world.write('app/old.txt', `${token('a')}\nline\n`);
  const chain_id = await world.chain({ scope: withShell() });
  const write = (path, content) => world.call('file_write', { chain_id, path, content });
  await write('app/new.txt', `first\n${token('b')}\n`);
  await write('app/mended.txt', token('c'));
  await write('app/mended.txt', 'clean');
  await world.call('file_edit', { chain_id, edits: [{ path: 'app/old.txt', old: 'line', new: 'edited' }] });
  await world.call('shell_run', { chain_id, command: 'cut -d= -f2 app/.env > app/part.txt; echo A=1 >> app/.env' });
  await world.chain({ chain_id, until: 'SECURITY' });
  const flagged = [...(await status(chain_id)).brief.matchAll(/FLAG: a new secret.*\/(.*)/g)].map((match) => match[1]);
  assert.deepEqual(flagged, ['new.txt:2', 'part.txt:1']);
});
