// A chain from its start to its end, as an assistant and its owner meet it.
import assert from 'node:assert/strict';
import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { STAGES } from '../support/chain.mjs';
import { startWorld } from '../support/world.mjs';

const output = 'An output of more than twenty characters.';
const checks = [{ command: 'true' }];
let world;

before(async () => {
  world = await startWorld({ files: { 'index.html': 'old\n' } });
});
after(() => world?.close());

const status = (chain_id, more) => world.call('chain_status', { chain_id, ...more });
const owner = async (...args) => JSON.parse(await world.gateway.output([...args, '--json']));
const goBack = (chain_id, action, more) => world.call('chain_return', { chain_id, action, reason: 'Because', ...more });

test('the ten stages come in order, each with a brief, and end in a report from the ledger', async () => {
  let reply = await world.call('chain_start', { task: 'Add a page' });
  const { chain_id } = reply;
  const extras = { PLAN: { scope: ['path:.'], checks }, TASKS: { tasks: ['Write it'] } };
  let change;
  for (const stage of STAGES.slice(0, -1)) {
    assert.equal(reply.stage, stage);
    assert.ok(reply.brief.includes(stage));
    assert.equal(reply.state, stage === 'BUILD' ? 'awaiting_approval' : 'active');
    if (stage === 'BUILD') {
      assert.ok(reply.approval_url.startsWith(world.url));
      await owner('approve', chain_id);
      change = await world.call('file_write', { chain_id, path: 'page.html', content: 'page\n' });
      await world.call('chain_tasks', { chain_id, done: [1] });
    }
    if (stage === 'SECURITY' || stage === 'REVIEW') assert.ok(reply.brief.includes(world.path('page.html')));
    reply = await world.call('chain_advance', { chain_id, stage: stage.toLowerCase(), output, ...extras[stage] });
  }
  assert.deepEqual([reply.stage, reply.state, reply.report.task], ['DONE', 'delivered', 'Add a page']);
  assert.ok(reply.report.changes.includes(change.change_id));
  assert.ok(reply.report.undo.includes(`jisr undo ${chain_id}`));

  const again = await world.call('chain_advance', { chain_id, stage: 'DELIVER', output });
  assert.deepEqual([again.repeated, again.report], [true, reply.report]);
  assert.deepEqual((await status(chain_id)).report, reply.report);
});

test('a refused advance moves nothing and gives the call to make', async () => {
  const chain_id = await world.chain({ until: 'PLAN' });
  const plan = { chain_id, stage: 'PLAN', output, scope: ['shell'], checks };
  for (const [code, change] of [
    ['wrong_stage', { stage: 'BUILD' }],
    ['wrong_stage', { stage: 'SPEC' }],
    ['invalid', { output: `  short${' '.repeat(30)}` }],
    ['too_large', { output: 'x'.repeat(70_000) }],
    ['invalid', { scope: undefined }],
    ['invalid', { scope: ['everything'] }],
    ['invalid', { checks: [] }],
    ['invalid', { checks: [{ expect: 'ok' }] }],
    ['invalid', { checks: [{ command: 'true', sql: 'SELECT 1' }] }],
  ]) {
    const text = await world.refused(code, 'chain_advance', { ...plan, ...change });
    assert.ok(text.includes(`chain_advance {"chain_id":"${chain_id}","stage":"PLAN"`), text);
  }
  await world.refused('invalid', 'chain_advance', { ...plan, stage: 'DEPLOY' });
  await world.refused('wrong_stage', 'chain_tasks', { chain_id, add: ['Early'] });
  await world.refused('wrong_stage', 'chain_return', { chain_id, action: 'rework', reason: 'To skip ahead' });
  assert.equal((await status(chain_id)).stage, 'PLAN');

  await world.call('chain_advance', plan);
  await world.refused('invalid', 'chain_advance', { chain_id, stage: 'TASKS', output, tasks: [] });
});

test('doubled calls move a chain once and ask the owner once', async () => {
  const chain_id = await world.chain({ until: 'PLAN' });
  for (const args of [
    { stage: 'PLAN', scope: ['path:.'], checks },
    { stage: 'TASKS', tasks: ['One'] },
  ]) {
    const send = () => world.call('chain_advance', { chain_id, output, ...args });
    const replies = await Promise.all(Array.from({ length: 6 }, send));
    assert.equal(replies.filter((reply) => !reply.repeated).length, 1);
  }
  const { stage, approvals } = await status(chain_id);
  assert.deepEqual([stage, approvals.length], ['BUILD', 1]);

  await goBack(chain_id, 'abort');
  assert.equal((await goBack(chain_id, 'abort')).repeated, true);
});

test('a path in the scope is pinned, so a link that moves later does not move it', async () => {
  for (const release of ['one', 'two']) mkdirSync(world.path(release));
  symlinkSync('one', world.path('current'));
  const chain_id = await world.chain({ scope: ['path:current'] });
  assert.deepEqual((await status(chain_id)).scope, [`path:${world.path('one')}`]);

  rmSync(world.path('current'));
  symlinkSync('two', world.path('current'));
  await world.refused('out_of_scope', 'file_write', { chain_id, path: 'current/a.txt', content: 'a' });
});

test('BUILD ends only when it is approved and each item is done, or dropped with a reason', async () => {
  const chain_id = await world.chain({ tasks: ['One', 'Two'], approve: false });
  const build = { chain_id, stage: 'BUILD', output };
  await world.refused('needs_approval', 'chain_advance', build);
  await owner('approve', chain_id);
  assert.match(await world.refused('wrong_stage', 'chain_advance', build), /"done":\[1,2\]/);

  await world.refused('invalid', 'chain_tasks', { chain_id, drop: [2] });
  await world.refused('invalid', 'chain_tasks', { chain_id, done: [1, 9] });
  await world.refused('invalid', 'chain_tasks', { chain_id, done: [0] });
  await world.call('chain_tasks', { chain_id, add: ['Three'] });
  const { checklist } = await world.call('chain_tasks', { chain_id, add: ['Three'], drop: [2], reason: 'Not needed' });
  assert.deepEqual(
    checklist.map((item) => item.state),
    ['open', 'dropped', 'open'],
  );
  await world.call('chain_tasks', { chain_id, done: [1, 3] });
  assert.equal((await world.call('chain_advance', build)).stage, 'TEST');

  const reworked = await goBack(chain_id, 'rework');
  assert.deepEqual([reworked.stage, reworked.state], ['BUILD', 'active']);
});

test('a waiting status wakes with the denial and its reason', async () => {
  const chain_id = await world.chain({ approve: false });
  const waiting = status(chain_id, { wait_s: 45 });
  await owner('deny', chain_id, 'not', 'on', 'a', 'Friday');
  const { state, next, brief, outputs } = await waiting;
  assert.deepEqual([state, brief, outputs], ['denied', undefined, undefined]);
  assert.match(next, /not on a Friday[^]*"replan"/);
  assert.equal((await world.jisr(['approve', chain_id])).status, 1);
});

test('a decision about one plan never applies to the next', async () => {
  for (const approve of [true, false]) {
    const chain_id = await world.chain({ approve });
    const [{ approval_id }] = (await status(chain_id)).approvals;
    await goBack(chain_id, 'replan');
    await world.chain({ chain_id, approve: false });
    assert.equal((await world.jisr(['approve', approval_id])).status, 1);
    await world.refused('needs_approval', 'file_write', { chain_id, path: 'index.html', content: 'new' });
  }
});

test('abort undoes the changes first, and does not abort if it cannot', async () => {
  const chain_id = await world.chain();
  await world.call('file_write', { chain_id, path: 'index.html', content: 'new\n' });
  await world.call('file_write', { chain_id, path: 'extra.html', content: 'extra\n' });

  world.write('index.html', 'edited by hand\n');
  await world.refused('conflict', 'chain_return', { chain_id, action: 'abort', reason: 'Because', undo: true });
  assert.equal((await status(chain_id)).state, 'active');
  assert.equal(world.read('extra.html'), 'extra\n');

  world.write('index.html', 'new\n');
  assert.equal((await goBack(chain_id, 'abort', { undo: true })).state, 'aborted');
  assert.equal(world.read('index.html'), 'old\n');
  assert.throws(() => world.read('extra.html'), { code: 'ENOENT' });
});

test('a chain can take its changes back with no plan and no approval', async () => {
  const chain_id = await world.chain();
  await world.call('file_write', { chain_id, path: 'index.html', content: 'regretted\n' });
  await owner('revoke', chain_id);
  await goBack(chain_id, 'replan');
  await goBack(chain_id, 'abort', { undo: true });
  assert.equal(world.read('index.html'), 'old\n');
});

test('a new chat finds its own chains, with their outputs, notes and recent calls', async () => {
  const assistant = await world.newAssistant('second');
  const chain_id = await assistant.chain({ until: 'CLARIFY' });
  const long = 'What was found. '.repeat(1000);
  await assistant.call('chain_advance', { chain_id, stage: 'CLARIFY', output: long });
  const note = (action, more) => assistant.call('chain_note', { chain_id, action, ...more });
  await note('remember', { key: 'php', text: '8.1' });
  await note('remember', { key: 'php', text: '8.2' });
  await note('remember', { key: 'stale', text: 'gone soon' });
  await note('forget', { key: 'stale' });
  await note('think', { text: 'It may be the cache.' });
  await assistant.refused('not_found', 'chain_note', { chain_id, action: 'recall', key: 'stale' });
  await assistant.refused('wrong_stage', 'file_write', { chain_id, path: 'index.html', content: '' });

  const { chains } = await assistant.call('chain_status');
  assert.deepEqual(
    chains.map((chain) => chain.chain_id),
    [chain_id],
  );
  const resumed = await assistant.call('chain_status', { chain_id });
  assert.deepEqual(resumed.notes, [{ key: 'php', text: '8.2' }, { text: 'It may be the cache.' }]);
  assert.ok(resumed.brief && resumed.outputs.SPEC && resumed.more);
  const { tool, outcome } = resumed.recent_calls.at(-1);
  assert.deepEqual([resumed.recent_calls[0].tool, tool, outcome], ['chain_start', 'file_write', 'wrong_stage']);
  assert.equal((await assistant.call('chain_status', { chain_id, stage: 'clarify' })).outputs.CLARIFY, long);

  await world.refused('no_chain', 'chain_status', { chain_id });
  await world.refused('no_chain', 'chain_return', { chain_id, action: 'abort', reason: 'Not mine' });
});

test("the owner reads the scope in plain words, and a model's text cannot drive the terminal", async () => {
  const task = 'Fix it\x1b[2J\r\u202e\nScope';
  const chain_id = await world.chain({ task, tasks: [task], scope: ['shell', 'service:nginx'], approve: false });
  const { approval_id } = await status(chain_id);
  for (const id of [[], [chain_id], [approval_id]]) {
    const text = await world.gateway.output(['chains', ...id]);
    assert.ok(text.includes('Fix it<U+001B>[2J<U+000D><U+202E>'), text);
    assert.ok(!['\x1b', '\r', '\u202e'].some((raw) => text.includes(raw)));
    assert.equal(text.match(/^Scope/gm)?.length ?? 0, id.length);
  }
  assert.match(await world.gateway.output(['chains', approval_id]), /service:nginx +\[CANNOT BE UNDONE\] +Start, stop/);

  assert.equal((await owner('abort', chain_id)).state, 'aborted');
  assert.equal((await owner('chains', approval_id)).state, 'outdated');
});
