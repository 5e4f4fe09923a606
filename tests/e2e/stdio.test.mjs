// Local clients, which share one gateway.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Client as ModernClient } from '@modelcontextprotocol/client';
import { Client as LegacyClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { JISR } from '../support/build.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';
import { walkChain } from '../support/chain.mjs';

const world = await startWorld({ local: true, files: { 'a.txt': 'one\n' }, serve: false });
after(async () => {
  await world.jisr(['stop']);
  await world.close();
});

async function connect(client) {
  const args = ['--env-file', world.gateway.envFile, 'stdio'];
  const env = world.scratch.environment(world.faults.env);
  await client.connect(new StdioClientTransport({ command: JISR, args, env }));
  return client;
}

const identity = { name: 'test', version: '1' };
const call = async (client, name, args) => (await client.callTool({ name, arguments: args })).structuredContent;
const line = (message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`;
const messages = (text) => text.split('\n').slice(0, -1).map(JSON.parse);

test('a gateway that cannot start says why', async () => {
  const { status, stdout, stderr } = await world.jisr(['stdio'], { env: { MAIN_SSH_HOST: '' } });
  assert.deepEqual([status, stdout], [1, '']);
  assert.match(stderr, /did not start[^]*MAIN_SSH_HOST is not set/);
});

test('clients of both eras that start together share one gateway, which outlives the first to leave', async () => {
  const [legacy, modern] = await Promise.all([
    connect(new LegacyClient(identity)),
    connect(new ModernClient(identity, { versionNegotiation: { mode: { pin: '2026-07-28' } } })),
  ]);
  assert.equal(modern.getProtocolEra(), 'modern');
  const { chain_id } = await call(legacy, 'chain_start', { task: 'Say two in a.txt' });
  await legacy.close();

  assert.equal((await call(modern, 'chain_status', { chain_id })).stage, 'SPEC');
  assert.equal((await call(modern, 'file_read', { path: 'a.txt' })).content, 'one\n');
  await modern.close();
});

test('every line is answered before the end of input ends it, bad ones too', async () => {
  const reads = Array.from({ length: 300 }, (_, id) =>
    line({ id, method: 'tools/call', params: { name: 'file_read', arguments: { path: 'a.txt' } } }),
  );
  const input = `\r\nnot json\n${'x'.repeat(33 << 20)}\n${reads.join('').trimEnd()}`;
  const answers = messages(await world.gateway.output(['stdio'], { input }));
  assert.equal(answers.filter((answer) => answer.result?.structuredContent.content === 'one\n').length, 300);
  assert.equal(answers.filter((answer) => answer.error?.code === -32700).length, 2);
});

test('a slow call reports progress, delays no other, and falls silent when cancelled', async () => {
  const local = async (tool, args) => JSON.parse(await world.gateway.output(['call', tool, JSON.stringify(args)]));
  const chain_id = await walkChain(local, null, { scope: [`path:${world.root}`], approve: false });
  const stdio = world.gateway.spawn(['stdio']);
  const params = { name: 'chain_status', arguments: { chain_id, wait_s: 40 }, _meta: { progressToken: 'p' } };
  stdio.child.stdin.write(line({ id: 1, method: 'tools/call', params }) + line({ id: 2, method: 'ping' }));
  await waitFor('progress', () => messages(stdio.stdout).some((message) => message.params?.progressToken === 'p'));

  stdio.child.stdin.end(line({ method: 'notifications/cancelled', params: { requestId: 1 } }));
  await stdio.closed;
  assert.deepEqual(
    messages(stdio.stdout).flatMap((message) => message.id ?? []),
    [2],
  );
});

test('stopping the gateway ends its clients with a reason', async () => {
  const stdio = world.gateway.spawn(['stdio']);
  stdio.child.stdin.write(line({ id: 1, method: 'ping' }));
  await stdio.ready(() => stdio.stdout);
  await world.gateway.output(['stop']);
  await stdio.closed;
  assert.match(stdio.stderr, /The gateway has stopped/);
  assert.match((await world.jisr(['stop'])).stderr, /No gateway answers/);
});
