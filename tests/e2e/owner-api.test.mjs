// The JSON API, the second factor, and the two ways in which the owner hears of a request.
import assert from 'node:assert/strict';
import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { after, before, test } from 'node:test';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { http } from '../support/client.mjs';
import { Owner } from '../support/oauth.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const PAGES =
  `/ /pulse /doctor /hosts/main /approvals /approve/x /chains /chains/x /changes/x /undo/x /jobs/x /files /files/read
  /files/exposed /clients /audit /audit/verify /audit/export`.split(/\s+/);

let world, cookie, index;

const get = (path, headers = { cookie }) => http(`${world.url}${path}`, { headers });
const post = (action, args, headers = { cookie, 'x-csrf-token': index.csrf }) =>
  http(`${world.url}/api/${action}`, { method: 'POST', headers, body: JSON.stringify(args) });

before(async () => {
  world = await startWorld({ files: { 'index.html': 'old\n' }, local: true });
  const owner = new Owner(world);
  await owner.open('/');
  cookie = [...owner.cookies].map((pair) => pair.join('=')).join('; ');
  index = (await get('/api/')).json;
});
after(() => world.close());

test("an assistant's token opens no page and no action", async () => {
  const bearer = { authorization: `Bearer ${world.token}`, 'x-csrf-token': index.csrf };
  for (const path of PAGES) assert.match((await get(path, bearer)).headers.location, /^\/login/, path);
  for (const { name } of index.actions) {
    assert.equal((await get(`/api/${name}`, bearer)).status, 403, name);
    assert.equal((await post(name, {}, bearer)).status, 403, name);
  }
});

test('the API decides as the pages do, and changes nothing without a POST and its token', async () => {
  const id = await world.chain({ approve: false });
  assert.equal((await get(`/api/approve?id=${id}`)).json.error, 'invalid');
  assert.equal((await post('approve', { id }, { cookie })).status, 403);
  assert.equal((await post('approve?for_s=5', { id })).json.error, 'invalid');
  assert.equal((await get('/api/status')).json.waiting, 1);
  assert.equal((await post('approve', { id })).json.state, 'approved');
  assert.equal((await post('deny', { id })).status, 409);
  assert.equal((await get('/api/audit_list?tool=approve&limit=1')).json.entries[0].client, 'API');
  assert.equal((await post('password_set', { password: 'from a stolen session' })).json.error, 'denied');
  assert.equal((await post('totp_off', {})).json.error, 'denied');
});

test('the manual names every action', () => {
  const manual = readFileSync(new URL('../../docs/api.md', import.meta.url), 'utf8');
  for (const { name } of index.actions) assert.ok(manual.includes(`\`${name}\``), `docs/api.md lacks ${name}`);
});

/** RFC 6238, written apart from the gateway's. */
function codeOf(key, step) {
  const bits = [...key].map((letter) =>
    'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567'.indexOf(letter).toString(2).padStart(5, '0'),
  );
  const secret = Buffer.from(
    bits
      .join('')
      .match(/.{8}/g)
      .map((byte) => parseInt(byte, 2)),
  );
  const mac = createHmac('sha1', secret).update(step.toString(16).padStart(16, '0'), 'hex').digest();
  return String((mac.readUInt32BE(mac[19] & 15) & 0x7fffffff) % 1e6).padStart(6, '0');
}

test('with codes on, a login needs a fresh one, until the command line turns them off', async () => {
  assert.equal(codeOf('GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ', 1), '287082');
  const signsIn = async (fields) =>
    (await new Owner(world).post('/login', { password: world.password, ...fields })).url.pathname === '/';
  const { key } = JSON.parse(await world.gateway.output(['totp', 'on', '--json']));
  const step = Math.floor(Date.now() / 30_000);
  assert.equal((await world.jisr(['totp', 'on', codeOf(key, step + 5)])).status, 1);
  assert.ok(await signsIn({}));

  await world.gateway.output(['totp', 'on', codeOf(key, step)]);
  const code = codeOf(key, step + 1);
  assert.ok(!(await signsIn({})));
  assert.ok(!(await signsIn({ code, password: 'not the password' })));
  assert.ok(await signsIn({ code: code.replace(/\d/g, (digit) => '٠١٢٣٤٥٦٧٨٩'[digit]) }));
  assert.ok(!(await signsIn({ code })));
  assert.equal((await post('totp_begin', {})).json.error, 'conflict');

  await world.gateway.output(['totp', 'off']);
  assert.ok(await signsIn({}));
});

test('a client that declares URL elicitation is sent to the page, and its answer approves nothing', async (t) => {
  await world.restart({ env: { JISR_APPROVAL: 'writes' } });
  const client = new Client(
    { name: 'jisr-tests', version: '1' },
    { capabilities: { elicitation: { url: {} } }, versionNegotiation: { mode: { pin: '2026-07-28' } } },
  );
  let answer;
  client.setRequestHandler('elicitation/create', ({ params }) => answer(params));
  const requestInit = { headers: { authorization: `Bearer ${world.token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(world.mcpUrl), { requestInit }));
  t.after(() => client.close());
  const deciding = (action) => (params) => {
    assert.equal(params.mode, 'url');
    post(action, { id: params.url.split('/').at(-1) });
    return { action: 'accept' };
  };
  const call = (name, args) => client.callTool({ name, arguments: args });
  const ask = async () => {
    const args = { stage: 'TASKS', output: 'There is one thing to do here.', tasks: ['Edit'] };
    return (await call('chain_advance', { chain_id: await world.chain({ until: 'TASKS' }), ...args }))
      .structuredContent;
  };

  answer = () => ({ action: 'decline' });
  assert.match((await ask()).approval_url, /\/approve\/ask_/);
  answer = deciding('approve');
  const { chain_id, state, brief } = await ask();
  assert.ok(state === 'active' && brief);
  await call('file_write', { chain_id, path: 'index.html', content: 'new\n' });
  answer = deciding('deny');
  assert.ok((await call('file_write', { chain_id, path: 'index.html', content: 'newer\n' })).isError);
  assert.equal(world.read('index.html'), 'new\n');
});

test('a webhook gets a link and nothing of the task, and its silence holds nothing up', async (t) => {
  const notices = [];
  const hook = createServer(async (request) => notices.push({ headers: request.headers, body: await text(request) }));
  await once(hook.listen(0, '127.0.0.1'), 'listening');
  t.after(() => hook.close());
  const JISR_NOTIFY_URL = `http://127.0.0.1:${hook.address().port}/private-topic`;

  for (const JISR_NOTIFY_FORMAT of ['auto', 'slack']) {
    await world.restart({ env: { JISR_APPROVAL: 'plan', JISR_NOTIFY_URL, JISR_NOTIFY_FORMAT } });
    const chain_id = await world.chain({ task: 'Confidential', scope: ['git:push'], approve: false });
    const { headers, body } = await waitFor('the notice', () => notices.shift());
    const { approval_url } = await world.call('chain_status', { chain_id });
    const message = JISR_NOTIFY_FORMAT === 'slack' ? JSON.parse(body).text : body;
    assert.ok(message.endsWith(`A plan for main is waiting. Part of it cannot be undone.\n${approval_url}`), body);
    if (JISR_NOTIFY_FORMAT === 'auto') assert.equal(headers.click, approval_url);
    assert.equal((await post('approve', { id: chain_id })).json.state, 'approved');

    hook.closeAllConnections();
    await waitFor('the failure to be logged', () => world.gateway.log.includes(approval_url.split('/').at(-1)));
    assert.doesNotMatch(world.gateway.log, /private-topic/);
  }
});
