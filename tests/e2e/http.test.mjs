// The listener: who is answered, how, and what happens to slow calls and slow clients.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { after, before, describe, test } from 'node:test';
import { walkChain } from '../support/chain.mjs';
import { http } from '../support/client.mjs';
import { ERAS, signIn } from '../support/oauth.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const PING = { jsonrpc: '2.0', id: 1, method: 'ping' };
const INSPECTOR = 'http://localhost:6274';
const MONITOR = 'the-token-of-the-monitor';
let world;

before(async () => {
  const env = { JISR_ALLOWED_ORIGINS: INSPECTOR, JISR_METRICS_TOKEN: MONITOR };
  world = await startWorld({ local: true, env });
});
after(() => world.close());

const bearer = (token) => ({ authorization: `Bearer ${token}` });
const statusWith = async (headers) => (await world.post(PING, { headers })).status;
const events = ({ text }) => [...text.matchAll(/^data: (.*)$/gm)].map(([, data]) => JSON.parse(data));
const scrape = async () => (await http(`${world.url}/metrics`, { headers: bearer(MONITOR) })).text;
const metric = async (name) => Number((await scrape()).match(new RegExp(`^jisr_${name} (\\d+)`, 'm'))[1]);
const callsRunning = (count) =>
  waitFor(`${count} running calls`, async () => (await metric('http_requests_running')) === count + 1);

let chains = 0;
const pendingChain = (call = world.call) =>
  walkChain(call, null, {
    task: `Wait for the owner, time ${++chains}`,
    scope: [`path:${world.root}`],
    approve: false,
  });
const waiting = (chain_id) => ({ name: 'chain_status', arguments: { chain_id, wait_s: 45 } });

function postModern(method, params, options) {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientCapabilities': {},
    ...params._meta,
  };
  const headers = { 'mcp-protocol-version': '2026-07-28', 'mcp-method': method, 'mcp-name': params.name ?? '' };
  return world.post({ jsonrpc: '2.0', id: 'one', method, params: { ...params, _meta } }, { headers, ...options });
}

/** A connection of its own that has sent `text`. */
async function rawConnection(text) {
  const socket = connect(new URL(world.url).port, '127.0.0.1').setEncoding('utf8');
  await once(socket, 'connect');
  socket.on('error', () => {}).write(text);
  return socket;
}

describe('admission', () => {
  test('the challenge comes before any word on the method, the version or the body', async () => {
    const probe = await http(world.mcpUrl, { headers: { 'mcp-protocol-version': '2024-11-05', accept: '*/*' } });
    assert.equal(probe.status, 401);
    assert.match(probe.headers['www-authenticate'], /^Bearer resource_metadata=".*", scope="read write"$/);
    const wrong = await world.post('x'.repeat(4 << 20), { token: 'wrong' });
    assert.match(wrong.headers['www-authenticate'], /error="invalid_token"/);
    assert.equal((await http(`${world.mcpUrl}?access_token=${world.token}`, { method: 'POST' })).status, 401);
  });

  test('other methods get 405, notifications 202, and broken JSON 400', async () => {
    for (const method of ['GET', 'DELETE', 'PUT']) {
      const { status, headers } = await http(world.mcpUrl, { method, headers: bearer(world.token) });
      assert.deepEqual([status, headers.allow], [405, 'POST']);
    }
    const accepted = await world.post({ jsonrpc: '2.0', method: 'notifications/initialized' });
    assert.deepEqual([accepted.status, accepted.text], [202, '']);
    for (const body of ['', '{"a":', '['.repeat(100_000), Buffer.from([0xff, 0])]) {
      const { status, json } = await world.post(body);
      assert.deepEqual([status, json.error.code], [400, -32700]);
    }
  });

  test('a final slash or a query changes nothing, and no session id is needed or given', async () => {
    for (const tail of ['/', '?v=2', '/?%zz']) {
      const headers = { authorization: `bearer  ${world.token}`, 'mcp-session-id': 'stale' };
      const response = await http(world.mcpUrl + tail, { method: 'POST', headers, body: JSON.stringify(PING) });
      assert.deepEqual([response.json.result, response.headers['mcp-session-id']], [{}, undefined]);
    }
    for (const path of ['/mcp/x', '/mcp%00', '/assets/..%2fpage.c'])
      assert.equal((await http(world.url + path)).status, 404);
  });

  test('the reply has a type that the client takes', async () => {
    for (const accept of ['application/json', '*/*', 'text/html'])
      assert.deepEqual((await world.post(PING, { headers: { accept } })).json.result, {});
    const stream = await world.post(PING, { headers: { accept: 'text/event-stream' } });
    assert.deepEqual([stream.headers['content-type'], events(stream)[0].result], ['text/event-stream', {}]);
  });

  test('a foreign Host or Origin is refused, even with a token', async () => {
    for (const host of ['other.example', 'localhost.other.example', 'other.example@localhost', 'localhost/x'])
      assert.equal(await statusWith({ host }), 403, host);
    for (const origin of ['https://other.example', 'null', 'http://localhost:9'])
      assert.equal(await statusWith({ origin }), 403, origin);
    for (const host of ['LOCALHOST:1', '[::1]:8001']) assert.equal(await statusWith({ host }), 200, host);
    assert.equal(await statusWith({ origin: world.url }), 200);
  });

  test('a listed origin may call MCP and read the challenge, any may use OAuth, and neither the console', async () => {
    const preflight = (path, origin) =>
      http(world.url + path, {
        method: 'OPTIONS',
        headers: { origin, 'access-control-request-headers': 'authorization, mcp-name' },
      });
    const { status, headers } = await preflight('/mcp', INSPECTOR);
    assert.deepEqual([status, headers['access-control-allow-origin']], [204, INSPECTOR]);
    assert.match(headers['access-control-allow-headers'], /mcp-name/);
    const challenge = await http(world.mcpUrl, { headers: { origin: INSPECTOR } });
    assert.match(challenge.headers['access-control-expose-headers'], /WWW-Authenticate/);
    assert.equal((await preflight('/token', 'https://other.example')).headers['access-control-allow-origin'], '*');
    assert.equal((await preflight('/mcp', 'https://other.example')).status, 403);
    assert.equal((await preflight('/login', INSPECTOR)).status, 403);
  });

  test('a 16 MiB file in base64 fits, and a body over the limit is refused, declared or not', async () => {
    assert.deepEqual(await world.rpc('ping', { padding: Buffer.alloc(16 << 20).toString('base64') }), {});
    const huge = Buffer.alloc((32 << 20) + 1, ' ');
    for (const headers of [{}, { 'transfer-encoding': 'chunked' }])
      assert.equal((await world.post(huge, { headers })).status, 413);
    const socket = await rawConnection('POST /token HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n');
    assert.match((await once(socket, 'data'))[0], /^HTTP\/1.1 413/);
    socket.destroy();
  });

  test("metrics need a token, and the monitor's opens nothing else", async () => {
    assert.deepEqual((await http(`${world.url}/healthz`)).json, { status: 'ok' });
    assert.equal((await http(`${world.url}/metrics`)).status, 401);
    assert.equal(await statusWith(bearer(MONITOR)), 401);
    for (const count of [1, 2]) {
      await world.call('bundle_read');
      await world.raw('made"up').catch(() => {});
      assert.equal(await metric('events_total{kind="call",name="bundle_read",outcome="ok"}'), count);
    }
    assert.doesNotMatch(await scrape(), /made/);
  });
});

describe('slow calls', () => {
  for (const era of ERAS)
    test(`the official ${era} client gets progress, then the result; and can cancel`, async () => {
      const { client } = await signIn(world, era);
      const callTool = (params, options) =>
        era === 'legacy' ? client.callTool(params, undefined, options) : client.callTool(params, options);
      const chain_id = await pendingChain(async (name, args) => {
        return (await callTool({ name, arguments: args })).structuredContent;
      });

      const cancelling = new AbortController();
      const options = { signal: cancelling.signal, onprogress: () => cancelling.abort() };
      await assert.rejects(callTool(waiting(chain_id), options));
      await waitFor('the cancellation', async () => (await metric('http_requests_running')) === 1, { timeout: 30_000 });

      const seen = [];
      const result = callTool(waiting(chain_id), { onprogress: ({ progress }) => seen.push(progress) });
      await waitFor('progress', () => seen.length >= 2);
      await world.gateway.output(['approve', chain_id]);
      assert.equal((await result).structuredContent.stage, 'BUILD');
      assert.ok(seen[1] > seen[0]);
      await client.close();
    });

  test('a dropped connection cancels a modern call, but not a legacy one', async () => {
    const chain_id = await pendingChain();
    const dropping = new AbortController();
    const { signal } = dropping;
    const calls = [
      world.rpc('tools/call', waiting(chain_id), { signal }),
      world.rpc('tools/call', { ...waiting(chain_id), _meta: { progressToken: 1 } }, { signal }),
      postModern('tools/call', waiting(chain_id), { signal }),
    ];
    await callsRunning(3);
    dropping.abort();
    await Promise.allSettled(calls);
    await callsRunning(2);
    await world.gateway.output(['approve', chain_id]);
    await callsRunning(0);
  });

  test('a subscription is acknowledged as empty, and ended', async () => {
    const [first, last] = events(
      await postModern('subscriptions/listen', { notifications: { toolsListChanged: true } }),
    );
    assert.equal(first.method, 'notifications/subscriptions/acknowledged');
    assert.deepEqual(first.params, { _meta: { 'io.modelcontextprotocol/subscriptionId': 'one' }, notifications: {} });
    assert.deepEqual([last.id, last.result.resultType], ['one', 'complete']);
  });

  test('256 calls in flight all succeed while more strangers stall than there is room for', async () => {
    const chain_id = await pendingChain();
    const calls = Array.from({ length: 256 }, () => world.call('chain_status', waiting(chain_id).arguments));
    await callsRunning(256);
    const stalls = ['', 'POST /mc', 'POST /token HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\na'];
    const strangers = [];
    for (let n = 0; n < 600; n++) strangers.push(await rawConnection(stalls[n % stalls.length]));
    await waitFor('evictions', async () => (await metric('http_evictions_total')) >= 600 - 512);
    assert.equal(await statusWith({ connection: 'close' }), 200);
    await world.gateway.output(['approve', chain_id]);
    for (const { stage } of await Promise.all(calls)) assert.equal(stage, 'BUILD');
    for (const socket of strangers) socket.destroy();
  });

  test('on SIGTERM a running call is still answered, and a stalled client holds nothing up', async () => {
    const call = world.raw('chain_status', waiting(await pendingChain()).arguments);
    const stranger = await rawConnection('POST /mc');
    await callsRunning(1);
    await world.gateway.stop();
    assert.ok((await call).content.length > 0);
    stranger.destroy();
  });
});

test('behind a proxy the public host and path are answered', async () => {
  await world.restart({ env: { JISR_PUBLIC_MCP_URL: 'https://jisr.example/team/mcp' } });
  const headers = { host: 'jisr.example', origin: 'https://jisr.example' };
  assert.equal(await statusWith(headers), 200);
  const { headers: challenge } = await http(`${world.url}/team/mcp`, { headers });
  assert.match(
    challenge['www-authenticate'],
    /"https:\/\/jisr.example\/.well-known\/oauth-protected-resource\/team\/mcp"/,
  );
});

test('a port that is taken is named, with its setting', async () => {
  const second = await world.jisr(['serve'], { env: { JISR_STATE_DIR: `${world.dir}/second` } });
  assert.equal(second.status, 1);
  assert.match(second.stderr, /JISR_MCP_PORT.*already in use/);
});
