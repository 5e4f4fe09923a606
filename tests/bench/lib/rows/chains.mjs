// The tools that work on the gateway's own records.
import assert from 'node:assert/strict';
import { times } from '../../../support/limits.mjs';
import { sourceText } from '../measure.mjs';
import { folderAnd } from './site.mjs';

const reason = 'It has been timed.';
const abort = (call, chain_id) => call('chain_return', { chain_id, action: 'abort', reason });
const tasksOf = (scale) => times(10 * scale, (n) => `Do step ${n} of the work`);

/** A new chain in BUILD that has written 5 files at the usual size. */
async function chainWithChanges(it, options) {
  const { chain, call, scale, serial } = it;
  const chain_id = await chain({ scope: folderAnd()(it), ...options });
  for (let n = 0; n < 5 * scale; n++)
    await call('file_write', { chain_id, path: `${scale}/changed/${serial}/${n}`, content: sourceText(2000, n + 1) });
  return chain_id;
}

/** A row that finishes `stage` of the chain that `start` gives, which must then stand at `next`. */
const advance = (size, stage, next, start, more) => ({
  tool: 'chain_advance',
  size,
  args: async (it) => ({ chain_id: await start(it), stage, output: sourceText(1000 * it.scale), ...more?.(it) }),
  async check(result, { call, args }) {
    assert.equal(result.stage, next);
    if (next !== 'DONE') await abort(call, args.chain_id);
  },
});

export const CHAIN_ROWS = [
  {
    tool: 'chain_start',
    size: 'a task of 1 KB',
    args: ({ scale, serial }) => ({ task: sourceText(1000 * scale, serial) }),
    async check({ chain_id, stage }, { call }) {
      assert.equal(stage, 'SPEC');
      await abort(call, chain_id);
    },
  },
  advance(
    'PLAN, 10 paths',
    'PLAN',
    'TASKS',
    ({ chain }) => chain({ until: 'PLAN' }),
    ({ scale }) => ({ scope: times(10 * scale, (n) => `path:planned/${n}`), checks: [{ command: 'true' }] }),
  ),
  advance('TEST, 2 checks', 'TEST', 'SECURITY', (it) =>
    it.chain({ scope: folderAnd()(it), until: 'TEST', checks: times(2 * it.scale, (n) => ({ command: `: ${n}` })) }),
  ),
  advance('DELIVER, 5 changes', 'DELIVER', 'DONE', async (it) =>
    it.chain({ chain_id: await chainWithChanges(it), until: 'DELIVER' }),
  ),
  {
    tool: 'chain_status',
    size: '5 changes, 10 tasks',
    args: async (it) => ({ chain_id: await chainWithChanges(it, { tasks: tasksOf(it.scale) }) }),
    async check({ stage }, { call, args }) {
      assert.equal(stage, 'BUILD');
      await abort(call, args.chain_id);
    },
  },
  {
    tool: 'chain_tasks',
    size: '10 items done',
    args: async (it) => ({
      chain_id: await it.chain({ scope: folderAnd()(it), tasks: tasksOf(it.scale) }),
      done: times(10 * it.scale, (n) => n + 1),
    }),
    async check(result, { call, args }) {
      assert.equal(JSON.stringify(result).match(/"state":"done"/g).length, args.done.length);
      await abort(call, args.chain_id);
    },
  },
  {
    tool: 'chain_note',
    size: '300 bytes',
    scope: folderAnd(),
    args: ({ scale, serial }) => ({ action: 'remember', key: 'key', text: sourceText(300 * scale, serial) }),
    async check(result, { call, chain_id, args }) {
      const { notes } = await call('chain_note', { chain_id, action: 'recall', key: 'key' });
      assert.equal(notes[0].text.trim(), args.text.trim());
    },
  },
  {
    tool: 'chain_return',
    size: 'abort, undoing 5 changes',
    args: async (it) => ({ chain_id: await chainWithChanges(it), action: 'abort', reason, undo: true }),
    check({ state }, { world, scale, serial }) {
      assert.equal(state, 'aborted');
      assert.throws(() => world.read(`${scale}/changed/${serial}/0`), /ENOENT/);
    },
  },
  {
    tool: 'bundle_read',
    fixed: 'a runbook',
    args: () => ({ name: 'disk-full' }),
    check: ({ content }) => assert.match(content, /disk/),
  },
];
