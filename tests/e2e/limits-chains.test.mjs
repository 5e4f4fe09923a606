// The limits on what an assistant can make the chain engine store.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { KIB, letters, MIB, PATIENCE, refusalOf, testLimits, times, within } from '../support/limits.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true, env: { JISR_APPROVAL: 'none' } });
after(() => world.close());

const output = 'An output of more than twenty characters.';
let serial = 0;
const chainAt = (until, assistant = world) => assistant.chain({ until, task: `Task number ${++serial}` });
const onChainAt = async (until, tool, args) => refusalOf(world, tool, { chain_id: await chainAt(until), ...args });
const finish = (stage, args) => onChainAt(stage, 'chain_advance', { stage, output, ...args });
const plan = (args) => finish('PLAN', { scope: ['shell'], checks: [{ command: 'true' }], ...args });
const note = (args) => onChainAt('SPEC', 'chain_note', { action: 'remember', key: 'key', text: 'text', ...args });
const start = (task, assistant = world) => refusalOf(assistant, 'chain_start', { task });
const abort = (reason) => onChainAt('SPEC', 'chain_return', { action: 'abort', reason });

/** The row of a text whose limit is `most` bytes. */
const text = (what, most, attempt) => {
  const refusal = new RegExp(`^too_large: .* limit is ${most}\\. Shorten`);
  return [what, most, 4 * MIB, refusal, (size) => attempt(letters(size))];
};

testLimits(world, [
  text('a task', 16 * KIB, start),
  text("a stage's output", 64 * KIB, (given) => finish('SPEC', { output: given })),
  text('a reason', 4 * KIB, abort),
  text('a scope entry', 4 * KIB, (given) => plan({ scope: [`redis:${given.slice('redis:'.length)}`] })),
  text('a check', 8 * KIB, (command) => plan({ checks: [{ command }] })),
  text('an item of the checklist', 2 * KIB, (item) => finish('TASKS', { tasks: [item] })),
  text("a note's key", 200, (key) => note({ key })),
  text('a note', 16 * KIB, (given) => note({ text: given })),
  ['scope entries', 200, 10_000, /^too_large: .* 200 .*Name/, (n) => plan({ scope: times(n, (i) => `path:${i}`) })],
  ['checks', 20, 10_000, /^too_large: .* 20 .*call/, (n) => plan({ checks: times(n, () => ({ command: 'true' })) })],
  ['the checklist', 200, 10_000, /^too_large: .* 200 .*Split/, (n) => finish('TASKS', { tasks: times(n, String) })],
]);

/** Makes `far` attempts in turn, of which exactly the first `most` must be taken. */
async function fill(most, far, refusal, attempt) {
  const outcomes = [];
  await within(world, 16, async () => {
    while (outcomes.length < far) outcomes.push(await attempt(outcomes.length));
  });
  assert.equal(outcomes.findIndex(Boolean), most);
  for (const outcome of outcomes.slice(most)) assert.match(outcome, refusal);
}

test('live chains, for each grant', PATIENCE, async () => {
  const busy = await world.newAssistant('busy');
  await fill(500, 600, /500.*chain_return/, () => start('One task among many others', busy));
  assert.equal(await start('A task of another grant'), null);
});

test('notes', PATIENCE, async () => {
  const chain_id = await chainAt('SPEC');
  const remember = (n) => refusalOf(world, 'chain_note', { chain_id, action: 'remember', key: `${n}`, text: 'text' });
  await fill(200, 400, /^too_large: .*200.*forget/, remember);
  assert.equal(await remember(0), null);
});

test('moves of one chain, after which it can still be aborted', PATIENCE, async () => {
  const chain_id = await chainAt('PLAN');
  const moves = [
    ['chain_advance', { stage: 'PLAN', output, scope: ['shell'], checks: [{ command: 'true' }] }],
    ['chain_return', { action: 'replan', reason: 'The plan has changed.' }],
  ];
  const move = (n) => {
    const [tool, args] = moves[n < 998 ? n % 2 : 0];
    return refusalOf(world, tool, { chain_id, ...args });
  };
  await fill(998, 1100, /^too_large: .*1000.*abort/, move); // two moves led to PLAN
  await world.call('chain_return', { chain_id, action: 'abort', reason: 'It went on for too long.' });
});

test('calls that wait for the owner', PATIENCE, async () => {
  await world.restart({ env: { JISR_APPROVAL: 'all' } });
  const waiting = async (command) => {
    const refusal = await refusalOf(world, 'shell_read', { command });
    return refusal.startsWith('needs_approval: ') ? null : refusal;
  };
  assert.match(await within(world, 48, () => waiting(letters(4 * MIB))), /^too_large: .* limit is 1048576\. Shorten/);
  assert.equal(await waiting(letters(MIB - KIB)), null);
  await fill(49, 200, /50 calls already wait.*Ask/, (n) => waiting(`echo ${n}`));
});
