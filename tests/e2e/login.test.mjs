// The owner's password, sessions and throttle, and the approval page behind them.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { auditLog } from '../support/audit.mjs';
import { JISR } from '../support/build.mjs';
import { http } from '../support/client.mjs';
import { needsPrograms } from '../support/needs.mjs';
import { Owner, postForm } from '../support/oauth.mjs';
import { startWorld } from '../support/world.mjs';

let world;
before(async () => {
  world = await startWorld({ local: true });
});
after(() => world.close());

const from = (address) => new Owner(world, { 'x-forwarded-for': address });
const attempt = async (browser, password) => (await browser.post('/login', { password })).status;
const isSignedIn = async (browser) => (await browser.get('/')).url.pathname === '/';

async function pendingChain(task) {
  const chain_id = await world.chain({ task, approve: false });
  return { chain_id, url: (await world.call('chain_status', { chain_id })).approval_url };
}

test('until a password is set nobody signs in, and the page says how to set one', async () => {
  const page = await new Owner(world).post('/login', { password: '' });
  assert.equal(page.status, 403);
  assert.match(page.text, /jisr password/);
  assert.match((await world.jisr(['password'], { input: 'short\n' })).stderr, /at least 8 characters/);
});

test('a password is read as people save it, and a new one signs every browser out', async () => {
  const browser = new Owner(world);
  await browser.open('/');
  await world.gateway.output(['password'], { input: '\ufeffcafe\u0301 كلمة السر\r\n' });
  assert.ok(!(await isSignedIn(browser)));
  assert.equal(await attempt(browser, world.password), 403);
  assert.equal(await attempt(browser, 'caf\u00e9 كلمة السر'), 200);
  world.gateway.setPassword(world.password);
});

test('a login that is under way when the password changes gets no session', async () => {
  const browsers = [1, 2, 3, 4].map((number) => from(`198.51.100.${number}`));
  let changed = false;
  const logins = browsers.map(async (browser) => {
    while (!changed) await attempt(browser, world.password);
  });
  await world.gateway.output(['password'], { input: 'another password\n' });
  changed = true;
  await Promise.all(logins);
  for (const browser of browsers) assert.ok(!(await isSignedIn(browser)));
  world.gateway.setPassword(world.password);
});

test('on a terminal the password is asked for twice and not shown', needsPrograms('script'), async () => {
  const command = `'${JISR}' --env-file '${world.gateway.envFile}' password`;
  const terminal = world.scratch.start('script', ['-qec', command, '/dev/null']);
  for (const prompt of ['New password: ', 'Again: ']) {
    await terminal.ready(() => terminal.stdout.includes(prompt));
    terminal.child.stdin.write(`${world.password}\n`);
  }
  await terminal.closed;
  assert.equal(terminal.outcome.status, 0);
  assert.ok(!terminal.stdout.includes(world.password));
});

test('login returns to a page of the console, and to no other site', async () => {
  for (const [next, expected] of [
    ['/approve/x?y=1', '/approve/x?y=1'],
    ...['//other.example', '/\\other.example', '/\t/other.example', 'https://other.example'].map((url) => [url, '/']),
  ])
    assert.equal((await postForm(`${world.url}/login`, { password: world.password, next })).headers.location, expected);
});

test('signing out ends the session on the server', async () => {
  const [browser, copy] = [new Owner(world), new Owner(world)];
  const page = await browser.open('/');
  copy.cookies = new Map(browser.cookies);
  assert.ok(await isSignedIn(copy));
  await browser.submit(page);
  assert.ok(!(await isSignedIn(copy)));
});

test("parallel guesses are throttled by the address that the proxy saw, and do not hinder the owner's", async () => {
  const guesses = Array.from({ length: 12 }, (_, n) => attempt(from(`192.0.2.${n}, 198.51.100.1`), `guess ${n}`));
  assert.deepEqual((await Promise.all(guesses)).sort(), [...Array(5).fill(403), ...Array(7).fill(429)]);
  assert.equal(await attempt(from('198.51.100.1'), world.password), 429);
  assert.equal(await attempt(from('198.51.100.2'), world.password), 200);
  const log = await auditLog(world);
  assert.match(log, /login.*denied.*198\.51\.100\.1/);
  assert.match(log, /login.*ok.*198\.51\.100\.2/);
});

test('where all share one address, a browser that has signed in before still gets in', async () => {
  await world.restart({ env: { JISR_TRUSTED_PROXIES: '10.0.0.0/8' } });
  const phone = new Owner(world);
  await phone.submit(await phone.open('/'));
  for (let n = 0; n < 5; n++) await attempt(from(`192.0.2.${n}`), 'a guess');
  await world.restart({ signal: 'SIGKILL' });
  assert.equal(await attempt(from('192.0.2.99'), world.password), 429);
  assert.equal(await attempt(phone, world.password), 200);

  world.gateway.setPassword(world.password);
  assert.equal(await attempt(new Owner(world), world.password), 200);
});

test('only the owner, from the page itself, decides a request', async () => {
  const { chain_id, url } = await pendingChain('Fix the footer');
  const owner = new Owner(world);
  const page = await owner.open(url);
  const [assistant, elsewhere] = [{ authorization: `Bearer ${world.token}` }, { origin: 'http://127.0.0.1:9' }].map(
    (headers) => new Owner(world, headers),
  );
  elsewhere.cookies = owner.cookies;
  assert.equal((await assistant.get(url)).url.pathname, '/login');
  for (const browser of [assistant, elsewhere])
    assert.equal((await browser.submit(page, { decision: 'approve' })).status, 403);
  assert.equal((await owner.submit(page, { decision: 'approve', csrf: undefined })).status, 403);
  assert.match((await owner.get(`${url}?decision=approve`)).text, /Approve this/);
  assert.match((await owner.get('/')).text, /Fix the footer/);

  assert.match((await owner.decide(url, 'approve')).text, /approved/);
  assert.equal((await world.call('chain_status', { chain_id })).approval_url, undefined);
});

test("a denial's reason reaches the assistant", async () => {
  const { chain_id, url } = await pendingChain('Replace the header');
  await new Owner(world).decide(url, 'deny', 'Not during the sale');
  assert.match(JSON.stringify(await world.call('chain_status', { chain_id })), /Not during the sale/);
});

test('a request for a single write shows that write, and approving it lets it through', async () => {
  await world.restart({ env: { JISR_APPROVAL: 'writes' } });
  const args = { chain_id: await world.chain(), path: 'index.html', content: '<h1>Open</h1>' };
  const [url] = (await world.refused('needs_approval', 'file_write', args)).match(/http\S+\/approve\/\w+/);
  assert.match((await new Owner(world).decide(url, 'approve')).text, /file_write.*&lt;h1&gt;Open/s);
  await world.call('file_write', args);
  assert.equal(world.read('index.html'), args.content);
});

test('pages cannot be framed, and behind TLS their cookies are secure and bound to the host', async () => {
  await world.restart({ env: { JISR_PUBLIC_MCP_URL: 'https://jisr.example/mcp' } });
  const { headers } = await http(`${world.url}/login`);
  assert.match(headers['content-security-policy'], /default-src 'none'.*frame-ancestors 'none'/);
  assert.equal(headers['referrer-policy'], 'same-origin');
  const signIn = (origin) =>
    postForm(`${world.url}/login`, { password: world.password }, { host: 'jisr.example', origin });
  for (const cookie of (await signIn('https://jisr.example')).headers['set-cookie'])
    assert.match(cookie, /^__Host-.*; HttpOnly; SameSite=Lax; Secure$/);
  assert.equal((await signIn('http://jisr.example')).status, 403);
});
