// What chat hosts are known to do with tools and their results.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { auditLog } from '../support/audit.mjs';
import { textOf } from '../support/client.mjs';
import { Flow } from '../support/oauth.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true, files: { 'a.txt': 'one\n' } });
after(() => world.close());

const { tools, nextCursor } = await world.rpc('tools/list');

test('the tools are few, on one page, and each is small', () => {
  assert.ok(tools.length <= 40);
  assert.equal(nextCursor, undefined);
  for (const tool of tools) assert.ok(JSON.stringify(tool).length < 2048, tool.name);
});

test('each tool says whether it writes, and which scope that needs', () => {
  for (const { name, annotations, securitySchemes, inputSchema } of tools) {
    const [{ type, scopes }] = securitySchemes;
    const changesAHost = inputSchema.properties?.again && inputSchema.required?.includes('chain_id');
    assert.equal(type, 'oauth2', name);
    assert.match(scopes.join(), annotations.readOnlyHint ? /^read$/ : /^(read|write)$/, name);
    if (changesAHost) assert.deepEqual([annotations.destructiveHint, scopes], [true, ['write']], name);
  }
});

test('a call from an outdated list is told to refresh it, and the audit log shows that it arrived', async () => {
  await assert.rejects(world.raw('file_read_old'), /-32602.*Refresh the connector's tool list/);
  assert.match(await auditLog(world), /^call file_read_old /m);
});

test('a process whose refresh token is two rotations old still gets tokens within the grace', async () => {
  const flow = new Flow(world);
  const stale = (await flow.tokens()).refresh_token;
  const second = (await flow.refresh(stale)).json;
  const third = (await flow.refresh(second.refresh_token)).json;
  const late = (await flow.refresh(stale)).json;
  for (const { access_token } of [third, late]) await world.assistant(access_token).rpc('ping');
});

test('a refresh may name the resource twice, or by its origin', async () => {
  const flow = new Flow(world);
  const { refresh_token } = await flow.tokens({ resource: world.mcpUrl });
  const resources = [world.mcpUrl, world.mcpUrl, world.url].map((url) => ['resource', url]);
  const fields = Object.entries({ grant_type: 'refresh_token', refresh_token, client_id: flow.client_id });
  assert.equal((await flow.owner.post('/token', [...fields, ...resources])).status, 200);
});

test('doctor warns of a public port that hosted clients do not reach', async () => {
  const settings = { JISR_STATE_DIR: `${world.dir}/other-state` };
  const doctor = async (JISR_PUBLIC_MCP_URL) =>
    (await world.jisr(['doctor'], { env: { ...settings, JISR_PUBLIC_MCP_URL } })).stdout;
  assert.match(await doctor('https://127.0.0.1:8443/mcp'), /^warning .*port 443/m);
  assert.doesNotMatch(await doctor('https://127.0.0.1:443/mcp'), /port 443/);
});

/** Finishes TASKS, which asks the owner, through the official client. `answer` stands for its user. */
async function askOwner(t, { mode = { pin: '2026-07-28' }, elicitation, answer }) {
  const chain_id = await world.chain({ until: 'TASKS' });
  const options = { capabilities: { elicitation }, versionNegotiation: { mode } };
  const client = new Client({ name: 'jisr-tests', version: '1' }, options);
  const questions = [];
  if (elicitation)
    client.setRequestHandler('elicitation/create', async ({ params }) => {
      questions.push(params);
      return { action: await answer(chain_id) };
    });
  const requestInit = { headers: { authorization: `Bearer ${world.token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(world.mcpUrl), { requestInit }));
  t.after(() => client.close());
  const finish = { chain_id, stage: 'TASKS', output: 'One item is enough for this.', tasks: ['Edit it'] };
  const result = await client.callTool({ name: 'chain_advance', arguments: finish });
  return { chain_id, questions, reply: result.structuredContent, text: textOf(result) };
}

test('a client that can open a URL is asked to, and its call ends with the approval', async (t) => {
  const answer = (chain_id) => world.jisr(['approve', chain_id]).then(() => 'accept');
  const { questions, reply } = await askOwner(t, { elicitation: { url: {} }, answer });
  assert.equal(questions.length, 1);
  assert.ok(questions[0].url.startsWith(`${world.url}/approve/ask_`));
  assert.deepEqual([reply.stage, reply.state], ['BUILD', 'active']);
});

test('declining to open it decides nothing, and leaves the plain link', async (t) => {
  const { questions, reply } = await askOwner(t, { elicitation: { url: {} }, answer: () => 'decline' });
  assert.deepEqual([reply.state, reply.approval_url], ['awaiting_approval', questions[0].url]);
});

test('any other client is not asked, and has the link in both forms of the result and in a refusal', async (t) => {
  for (const client of [{}, { elicitation: { form: {} } }, { mode: 'legacy', elicitation: { url: {} } }]) {
    const { chain_id, questions, reply, text } = await askOwner(t, client);
    assert.deepEqual(questions, []);
    assert.ok(text.includes(reply.approval_url));
    const refusal = await world.raw('file_write', { chain_id, path: 'a.txt', content: 'two\n' });
    assert.ok(refusal.isError && textOf(refusal).includes(reply.approval_url));
    assert.equal(refusal.structuredContent, undefined);
  }
});
