// agent_run with the real OpenCode and a scripted model.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { leaveTheNetwork, needsAgent, OPENCODE, startAgentWorld } from '../support/agent.mjs';
import { startModel } from '../support/model.mjs';
import { describeTree } from '../support/tree.mjs';
import { waitFor } from '../support/wait.mjs';

if (!needsAgent.skip) leaveTheNetwork();

const READER = `---
description: Only reads.
mode: subagent
color: blue
permission:
  edit: deny
---
You only read. {env:HOME} {file:/etc/hostname}
`;

describe('agent_run', needsAgent, () => {
  let world, model, chain_id;

  before(async () => {
    model = await startModel();
    const prepare = ({ write, dir }) => write(`${dir}/bundle/agent/reader.md`, READER);
    const files = { 'app/index.html': 'old\n', 'app/.env': 'NOTE=yellow bird\n', 'other/kept': 'kept\n' };
    world = await startAgentWorld(model, { files, prepare });
    chain_id = await world.chain({ scope: ['path:app', 'agent'] });
  });
  after(async () => {
    model?.close();
    await world?.close();
  });

  function begin(steps, args) {
    Object.assign(model, { steps, requests: [] });
    return world.call('agent_run', { chain_id, cwd: 'app', task: 'Do it.', again: true, ...args });
  }

  async function run(steps, args) {
    const { job_id } = await begin(steps, args);
    let job;
    do job = await world.call('job_read', { job_id, wait_s: 30 });
    while (job.state === 'running');
    return job;
  }

  const said = (role) => JSON.stringify(model.requests.at(-1).messages.filter((message) => message.role === role));

  test('does the task within the scope, and is undone', async () => {
    const tree = describeTree(world.root);
    const task = '--help "quoted" !`touch planted` @/etc/hostname';
    const steps = [
      { tool: 'bash', args: { command: 'echo new > index.html; echo lost > ../other/kept', description: 'Write' } },
      { tool: 'write', args: { filePath: world.path('app/made.txt'), content: 'made\n' } },
      { tool: 'read', args: { filePath: world.path('app/.env') } },
      'All done.',
    ];
    const job = await run(steps, { task, skill: 'disk-full', model: 'mock/b' });
    assert.equal(job.exit_code, 0, job.output);
    assert.match(job.output, /All done\./);
    assert.deepEqual(
      ['app/index.html', 'other/kept'].map((path) => world.read(path)),
      ['new\n', 'kept\n'],
    );
    assert.deepEqual(
      job.files.map(({ path }) => path),
      ['app/index.html', 'app/made.txt'].map(world.path),
    );

    const [request] = model.requests;
    assert.deepEqual([request.model, request.key], ['b', 'Bearer of-the-owner']);
    assert.equal(request.messages.at(-1).content, task);
    assert.match(said('system'), /You work alone.*Follow the skill \\"disk-full/);
    assert.doesNotMatch(said('tool'), /yellow bird/);
    await world.call('change_undo', { chain_id, change_id: job.change_id });
    assert.deepEqual(describeTree(world.root), tree);
  });

  test("a subagent runs as itself, with its restrictions, and a model's error fails the job", async () => {
    const job = await run([{ status: 401 }], { agent: 'reader' });
    assert.equal(job.exit_code, 1, job.output);
    assert.match(job.problems.join(), /scripted model refuses/);
    assert.match(said('system'), /You only read\. \{env:HOME\} \{file:\/etc\/hostname\}/);
    const tools = model.requests[0].tools.map((tool) => tool.function.name);
    assert.deepEqual([tools.includes('read'), tools.includes('edit')], [true, false]);
  });

  test('a run that hangs can be stopped', async () => {
    const { job_id } = await begin([]);
    await waitFor('the first request', () => model.requests.length > 0, { timeout: 180_000 });
    await world.call('job_stop', { chain_id, job_id });
    assert.equal((await world.call('job_read', { job_id })).state, 'stopped');
  });

  test('nothing starts with an unknown name, or with a command that ignores the agent or is missing', async () => {
    const refused = (code, args) => world.refused(code, 'agent_run', { chain_id, task: 'Do it.', ...args });
    await refused('not_found', { agent: 'nobody' });
    await refused('not_found', { skill: 'reader' });
    await refused('invalid', { task: ' \n' });

    const deaf = `env -u OPENCODE_CONFIG OPENCODE_DISABLE_MODELS_FETCH=1 npm_config_offline=true "${OPENCODE}"`;
    await world.restart({ env: { MAIN_AGENT_COMMAND: deaf } });
    assert.match((await run(['Too late.'])).output, /did not load the agent/);
    assert.deepEqual(model.requests, []);
    await world.restart({ env: { MAIN_AGENT_COMMAND: '/nonexistent/opencode' } });
    assert.match(await refused('unsupported'), /MAIN_AGENT_COMMAND/);
  });
});
