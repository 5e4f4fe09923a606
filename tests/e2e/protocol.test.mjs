// MCP on the wire, in both eras.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true, files: { 'a.txt': 'one\ntwo\n' } });
after(() => world.close());

const MODERN = '2026-07-28';
const META = {
  'io.modelcontextprotocol/protocolVersion': MODERN,
  'io.modelcontextprotocol/clientCapabilities': {},
};

function modern(method, params = {}, headers = {}) {
  const all = { 'mcp-protocol-version': MODERN, 'mcp-method': method, 'mcp-name': params.name, ...headers };
  return world.post(
    { jsonrpc: '2.0', id: 0, method, params: { _meta: META, ...params } },
    { headers: Object.fromEntries(Object.entries(all).filter(([, value]) => value)) },
  );
}

test('initialize agrees on a legacy version, whatever is asked', async () => {
  const agreed = {
    '2025-03-26': '2025-03-26',
    '2025-06-18': '2025-06-18',
    '2025-11-25': '2025-11-25',
    '2024-11-05': '2025-11-25',
    [MODERN]: '2025-11-25',
  };
  for (const [asked, expected] of Object.entries(agreed)) {
    const response = await world.post({
      jsonrpc: '2.0',
      id: 1,
      method: 'initialize',
      params: { protocolVersion: asked },
    });
    assert.equal(response.json.result.protocolVersion, expected);
  }
});

test('the first 512 characters of the instructions teach the chain', async () => {
  const opening = (await world.rpc('initialize')).instructions.slice(0, 512);
  const stages = 'SPEC CLARIFY PLAN TASKS BUILD TEST SECURITY QUALITY REVIEW DELIVER'.split(' ');
  for (const word of ['chain_start', 'chain_advance', 'approval_url', 'change_undo', ...stages])
    assert.ok(opening.includes(word), word);
});

test('a modern result says what it is and how long it may be cached', async () => {
  for (const method of ['server/discover', 'tools/list']) {
    const { id, result } = (await modern(method)).json;
    assert.equal(id, 0);
    assert.equal(result.resultType, 'complete');
    assert.equal(result.cacheScope, 'private');
    assert.ok(result.ttlMs >= 0);
    assert.equal(result._meta['io.modelcontextprotocol/serverInfo'].name, 'jisr');
  }
});

test('a modern call gives both forms of its result', async () => {
  const name = `=?base64?${btoa('file_read')}?=`;
  const response = await modern(
    'tools/call',
    { name: 'file_read', arguments: { path: 'a.txt' } },
    { 'mcp-name': name },
  );
  assert.equal(response.json.result.structuredContent.content, 'one\ntwo\n');
  assert.match(response.json.result.content[0].text, /^2\ttwo$/m);
});

test('a faulty modern request gets the status and code that the protocol names', async () => {
  const future = { ...META, 'io.modelcontextprotocol/protocolVersion': '2099-01-01' };
  const cases = [
    [400, -32602, 'tools/list', { _meta: {} }],
    [400, -32020, 'tools/list', {}, { 'mcp-protocol-version': null }],
    [400, -32020, 'tools/list', {}, { 'mcp-method': 'tools/call' }],
    [400, -32020, 'tools/call', { name: 'file_list' }, { 'mcp-name': 'file_read' }],
    [400, -32022, 'tools/list', { _meta: future }, { 'mcp-protocol-version': '2099-01-01' }],
    [404, -32601, 'initialize'],
    [404, -32601, 'ping'],
    [200, -32602, 'tools/call', { name: 'no_such_tool' }],
  ];
  for (const [status, code, ...request] of cases) {
    const response = await modern(...request);
    assert.deepEqual([response.status, response.json.error.code, response.json.id], [status, code, 0], request[0]);
  }
});

test('a message that is no request is refused, and the gateway goes on', async () => {
  const cases = [
    [-32700, '{"jsonrpc":'],
    [-32700, ''],
    [-32700, '['.repeat(100_000)],
    [-32700, Buffer.from([0x22, 0xff, 0x22])],
    [-32700, '{"jsonrpc":"2.0","id":1,"id":2,"method":"ping"}'],
    [-32600, '[]'],
    [-32600, '5'],
    [-32600, { id: 1, method: 'ping' }],
    [-32600, { jsonrpc: '2.0', id: null, method: 'ping' }],
  ];
  for (const [code, message] of cases) {
    const response = await world.post(message);
    assert.deepEqual([response.status, response.json.error.code], [400, code]);
  }
  assert.deepEqual(await world.rpc('ping'), {});
});

test('a legacy client gets 200 for an unknown method, 202 for a notification, and its batch answered', async () => {
  const unknown = await world.post({ jsonrpc: '2.0', id: 'x', method: 'no/such' });
  assert.deepEqual([unknown.status, unknown.json.error.code, unknown.json.id], [200, -32601, 'x']);

  const notification = { jsonrpc: '2.0', method: 'notifications/initialized' };
  assert.equal((await world.post(notification)).status, 202);

  const batch = await world.post([notification, { jsonrpc: '2.0', id: 7, method: 'ping' }]);
  assert.deepEqual(batch.json, [{ jsonrpc: '2.0', id: 7, result: {} }]);
});

test('the tool list is small and keeps to the schema forms that every client accepts', async () => {
  const listing = await world.rpc('tools/list');
  assert.equal(listing.tools.length, 40);
  assert.ok(Buffer.byteLength(JSON.stringify(listing)) < 24_000);

  function lint(schema, where) {
    const allowed = ['type', 'properties', 'required', 'items', 'enum'];
    assert.deepEqual(
      Object.keys(schema).filter((key) => !allowed.includes(key)),
      [],
      where,
    );
    assert.equal(typeof schema.type, 'string', where);
    if (schema.type === 'array') lint(schema.items, where);
    for (const [name, property] of Object.entries(schema.properties ?? {})) lint(property, `${where}.${name}`);
    for (const name of schema.required ?? []) assert.ok(schema.properties[name], where);
  }
  for (const tool of listing.tools) {
    assert.match(tool.name, /^[a-z_]{1,30}$/);
    assert.ok(tool.title && tool.description, tool.name);
    assert.equal(tool.inputSchema.type, 'object');
    lint(tool.inputSchema, tool.name);
  }
  assert.ok(listing.tools[0].annotations.readOnlyHint);
});
