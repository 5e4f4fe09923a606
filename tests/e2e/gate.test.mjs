// No write without a live, approved chain whose scope covers it. The tools come from the gateway's own listing, so a
// new write tool is tested as soon as it exists, and fails here until SAMPLES has a row for it.
import assert from 'node:assert/strict';
import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

/** Well-formed arguments that need more scope than `path:elsewhere`. The ids are another chain's. */
const SAMPLES = {
  shell_run: () => ({ command: 'echo overwritten > app/index.html' }),
  skill_run: () => ({ skill: 'disk-full', script: 'SKILL.md' }),
  git_write: () => ({ action: 'push' }),
  agent_run: () => ({ task: 'Overwrite app/index.html.' }),
  file_write: () => ({ path: 'app/index.html', content: 'overwritten\n' }),
  file_edit: () => ({ edits: [{ path: 'app/index.html', old: 'second', new: 'edited' }] }),
  file_manage: () => ({ action: 'delete', path: 'app/index.html' }),
  backup_create: () => ({ kind: 'files', target: 'app' }),
  db_write: () => ({ sql: 'DELETE FROM orders WHERE id = 1' }),
  redis_write: () => ({ args: ['DEL', 'cache:home'] }),
  http_write: () => ({ url: 'http://127.0.0.1:1/' }),
  service_write: () => ({ action: 'reload', unit: 'absent' }),
  docker_write: () => ({ action: 'start', container: 'absent' }),
  job_stop: ({ job_id }) => ({ job_id }),
  change_undo: ({ change_id }) => ({ change_id }),
};

const files = { 'app/index.html': 'first\n', 'elsewhere/kept.txt': 'kept\n' };
let world, writeTools, earlier, expired;

function snapshot() {
  const describe = (path) => {
    const status = lstatSync(world.path(path), { bigint: true });
    return [path, status.mode, status.ctimeNs, status.isFile() && readFileSync(world.path(path), 'hex')];
  };
  return readdirSync(world.root, { recursive: true }).sort().map(describe);
}

before(async () => {
  world = await startWorld({ files });
  const { tools } = await world.rpc('tools/list');
  writeTools = tools
    .filter((tool) => tool.annotations.destructiveHint && tool.inputSchema.required?.includes('chain_id'))
    .map((tool) => tool.name);

  expired = await world.chain();
  await world.restart({ env: { JISR_CHAIN_TTL: 1 } });
  await waitFor(
    'the expiry',
    async () => (await world.call('chain_status', { chain_id: expired })).state === 'expired',
  );
  await world.restart({ env: { JISR_CHAIN_TTL: null } });

  const chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell'] });
  const { job_id } = await world.call('shell_run', { chain_id, command: 'sleep 60', background: true });
  await world.call('job_stop', { chain_id, job_id });
  const { change_id } = await world.call('file_write', { chain_id, path: 'app/index.html', content: 'second\n' });
  earlier = { change_id, job_id };
});
after(() => world?.close());

async function thenOwner(verb, options) {
  const chain_id = await world.chain(options);
  await world.gateway.output([verb, chain_id]);
  return { chain_id };
}

const reaching = async (options) => ({ chain_id: await world.chain(options) });

/** What is wrong, the code that says so, and how to get there. */
const CASES = [
  ['a missing chain', 'no_chain', () => ({})],
  ['an invented chain', 'no_chain', () => ({ chain_id: 'chain_222222222222' })],
  ['an expired chain', 'no_chain', () => ({ chain_id: expired })],
  ['a delivered chain', 'no_chain', () => reaching({ until: 'DONE' })],
  ['an aborted chain', 'no_chain', () => thenOwner('abort')],
  ['a chain at SPEC', 'wrong_stage', () => reaching({ until: 'SPEC' })],
  ['a chain with a scope but no checklist', 'wrong_stage', () => reaching({ until: 'TASKS' })],
  ['an unapproved chain', 'needs_approval', () => reaching({ approve: false })],
  ['a denied chain', 'denied', () => thenOwner('deny', { approve: false })],
  ['a revoked chain', 'denied', () => thenOwner('revoke')],
  ['a chain with another scope', 'out_of_scope', () => reaching({ scope: ['path:elsewhere'] })],
  ["another grant's chain", 'no_chain', async () => ({ ...(await reaching()), as: await world.newAssistant('other') })],
  [
    'a read-only token',
    'denied',
    async () => ({ ...(await reaching()), as: await world.newAssistant('reader', { readOnly: true }) }),
  ],
];

test('every write tool has sample arguments', () => {
  assert.ok(writeTools.includes('file_write'));
  assert.deepEqual(
    writeTools.filter((name) => !SAMPLES[name]),
    [],
  );
});

for (const [what, code, prepare] of CASES) {
  test(`every write tool refuses ${what} and changes nothing`, async () => {
    const { chain_id, as = world } = await prepare();
    const state = async () => [snapshot(), await world.call('change_read')];
    const unchanged = await state();
    for (const name of writeTools) await as.refused(code, name, { chain_id, ...SAMPLES[name](earlier) });
    assert.deepEqual(await state(), unchanged);
  });
}

test('kill -9 in mid-chain loses no chain, request, token or backup', async () => {
  const waiting = await world.chain({ approve: false });
  const chain_id = await world.chain({ tasks: ['One', 'Two'] });
  const { change_id } = await world.call('file_write', { chain_id, path: 'elsewhere/kept.txt', content: 'lost\n' });
  await world.call('chain_tasks', { chain_id, done: [1] });
  await world.call('chain_note', { chain_id, action: 'remember', key: 'where', text: 'halfway' });
  const statuses = () => Promise.all([waiting, chain_id].map((id) => world.call('chain_status', { chain_id: id })));
  const known = await statuses();

  await world.restart({ signal: 'SIGKILL' });
  assert.deepEqual(await statuses(), known);
  await world.call('change_undo', { chain_id, change_id });
  assert.equal(world.read('elsewhere/kept.txt'), 'kept\n');
  await world.gateway.output(['approve', known[0].approval_id]);
  await world.chain({ chain_id, tasks: ['One', 'Two'], until: 'DONE' });
});
