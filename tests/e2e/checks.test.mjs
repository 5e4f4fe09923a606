// No "done" without proof: the gateway runs the plan's checks itself.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startWorld } from '../support/world.mjs';

const output = 'An output of more than twenty characters.';
let world;

before(async () => {
  world = await startWorld();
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
