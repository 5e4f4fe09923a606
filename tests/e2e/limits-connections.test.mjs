// The limits on connections, calls at once, their rate, and registrations.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { after, test } from 'node:test';
import { auditLog } from '../support/audit.mjs';
import { http } from '../support/client.mjs';
import { letters, PATIENCE, refusalOf, testLimits, times, within } from '../support/limits.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true, files: { small: 'text\n' } });
after(() => world.close());

const PING = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' });
const HEAD =
  `POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${world.token}\r\n` +
  `Content-Type: application/json\r\nContent-Length: ${PING.length}\r\n`;
const LISTENER = { host: '127.0.0.1', port: new URL(world.url).port };

/** A connection that has sent `text`, and that is closed when the test ends. `heard` is all that came back. */
async function open(t, address, text) {
  const socket = Object.assign(connect(address).setEncoding('utf8'), { heard: '' });
  t.after(() => socket.destroy());
  await once(socket, 'connect');
  socket.on('error', () => {}).on('data', (more) => (socket.heard += more));
  if (text) socket.write(text);
  return socket;
}

/** So many of them, each opened once the one before has had an answer. */
async function answered(t, count, address, text) {
  const sockets = [];
  while (sockets.length < count) {
    sockets.push(await open(t, address, text));
    await once(sockets.at(-1), 'data');
  }
  return sockets;
}

const closedAmong = (sockets) => sockets.filter(({ closed }) => closed).length;

test('signed-in requests at once', PATIENCE, async (t) => {
  const asking = `${HEAD}Expect: 100-continue\r\n\r\n`;
  const sockets = await within(world, 64, () => answered(t, 1000, LISTENER, asking));
  const [seated, refused] = [sockets.slice(0, 512), sockets.slice(512)];
  await waitFor('each reason', () => closedAmong(refused) === refused.length);
  for (const { heard } of refused) assert.match(heard, /^HTTP\/1.1 503 .*Retry-After: 1.*512 requests.*Try again/s);
  for (const socket of seated) socket.write(PING);
  await waitFor('each answer', () => seated.every(({ heard }) => heard.includes('"result"')));
});

for (const [kind, request] of [
  ['with no credential', 'GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n'],
  ['that are signed in and idle', `${HEAD}\r\n${PING}`],
])
  test(`connections ${kind}`, PATIENCE, async (t) => {
    await world.restart();
    const first = await answered(t, 500, LISTENER, request);
    assert.equal(closedAmong(first), 0);
    const later = await within(world, 32, () => answered(t, 1000, LISTENER, request));
    await waitFor('the oldest to be closed', () => closedAmong([...first, ...later]) === 1500 - 512);
    assert.equal(closedAmong(later.slice(-500)), 0);
  });

test('connections to a Unix socket', PATIENCE, async (t) => {
  const address = { path: `${world.state}/assistants.sock` };
  const held = await answered(t, 256, address, `${PING}\n`);
  for (const { heard } of held) assert.match(heard, /"result"/);
  const more = await within(world, 8, () => answered(t, 500, address, ''));
  await waitFor('each to be closed', () => closedAmong(more) === more.length);
  const { status, stderr } = await world.jisr(['call', 'bundle_read']);
  assert.equal(status, 1);
  for (const text of [stderr, ...more.map(({ heard }) => heard)]) assert.match(text, /256 connections.*Close one/);
  await world.gateway.output(['token', 'list']);
  held[0].destroy();
  await waitFor('room', async () => (await world.jisr(['call', 'bundle_read'])).status === 0);
});

test('calls beyond those that a connection or a host runs at once wait, and are answered', PATIENCE, async (t) => {
  const params = { name: 'file_read', arguments: { path: 'small' } };
  const calls = times(1000, (id) => `${JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params })}\n`);
  async function client() {
    const socket = await open(t, { path: `${world.state}/assistants.sock` }, calls.join(''));
    const ids = new Set();
    for await (const line of createInterface({ input: socket })) {
      const { id, result } = JSON.parse(line);
      assert.equal(result.structuredContent.content, 'text\n');
      if (ids.add(id).size === calls.length) return;
    }
    assert.fail('the connection was closed');
  }
  await within(world, 128, () => Promise.all(times(4, client)));
});

async function register(redirect_uris) {
  const body = JSON.stringify({ redirect_uris });
  const { status, json } = await http(`${world.url}/register`, { method: 'POST', body });
  return status === 201 ? null : json.error_description;
}

const BACK = 'https://client.example/';
testLimits(world, [
  ['redirect URIs', 20, 2000, /20/, (n) => register(times(n, (index) => BACK + index))],
  ['one redirect URI', 1024, 60_000, /1024/, (n) => register([BACK + letters(n - BACK.length)])],
]);

test('clients that the owner never approved', PATIENCE, async () => {
  const sql = (text) => world.scratch.output('sqlite3', ['-cmd', '.timeout 30000', `${world.state}/jisr.db`, text]);
  const clients = async () => Number(await sql('SELECT count(*) FROM clients'));
  await within(world, 16, async () => {
    for (let n = 0; n < 1100; n++) assert.equal(await register([BACK]), null);
  });
  assert.equal(await clients(), 1000);

  const HOUR = 3_600_000;
  const afterAgeing = async (hours) => {
    await sql(`UPDATE clients SET created_at = created_at - ${hours * HOUR}`);
    await register([BACK]);
    return clients();
  };
  assert.deepEqual([await afterAgeing(7 * 24 - 1), await afterAgeing(2)], [1000, 2]);
});

test('a grant that calls too fast is refused for a moment, alone, and its own steps are not counted', async () => {
  const chain_id = await world.chain();
  await world.call('file_write', { chain_id, path: 'small', content: 'changed\n' });
  const other = await world.newAssistant('other');
  await world.restart({ env: { JISR_CALL_RATE: 1 } });
  await world.call('chain_return', { chain_id, action: 'abort', reason: 'No longer needed.', undo: true });
  assert.equal(world.read('small'), 'text\n');

  const read = (assistant) => refusalOf(assistant, 'file_read', { path: 'small' });
  const began = Date.now();
  const refusals = (await Promise.all(times(200, () => read(world)))).filter(Boolean);
  assert.ok(200 - refusals.length <= 1 + (Date.now() - began) / 1000);
  for (const text of refusals) assert.match(text, /^refused: .*JISR_CALL_RATE.*Wait a second/);
  assert.equal(await read(other), null);
  await waitFor('the allowance to return', async () => !(await read(world)));
  assert.equal((await auditLog(world)).match(/JISR_CALL_RATE/g).length, 1);
});
