// http_read, http_write and tls_check, against servers of our own. Names under .localhost never reach a resolver.
import assert from 'node:assert/strict';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { freePort } from '../support/ports.mjs';
import { makeCertificate, redirectTo, replyWith, startSite } from '../support/web.mjs';
import { startWorld } from '../support/world.mjs';

const SECRET = 'swordfish-9f8e7d6c5b4a';
const SIDES = ['gateway', 'target'];
let world, site, stranger, trusted, untrusted, front, deadPort, certificates;

const routes = {
  '/': '<title>Shop</title><script>track()</script><h1>Café</h1><p>Open <a href="/hours">daily</a></p>',
  '/broken': replyWith(502, 'text/plain', 'Bad Gateway'),
  '/moved': redirectTo('/'),
  '/loop': redirectTo('/loop'),
  '/away': redirectTo(() => stranger.url),
  '/to-env': redirectTo('/.env'),
  '/arabic': replyWith(200, 'text/plain; charset="windows-1256"', Buffer.from([0xcc, 0xd3, 0xd1])),
  '/binary': replyWith(200, 'application/zip', Buffer.from([0x50, 0x4b, 0, 0])),
  '/debug': replyWith(500, 'text/plain', `${'x'.repeat(29_990)} ${SECRET} end`),
  '/huge': (request, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(Buffer.alloc(20 << 20, 'a'))),
  '/hang-up': (request) => request.socket.destroy(),
};

before(async () => {
  certificates = mkdtempSync(join(tmpdir(), 'jisr-certificates-'));
  const good = makeCertificate(certificates, 'good', 30);
  [site, stranger, deadPort] = [await startSite(routes), await startSite(), await freePort()];
  trusted = await startSite(routes, good);
  untrusted = await startSite(routes, makeCertificate(certificates, 'unknown', -1));
  front = await startSite({
    '/healthz': ({ headers }, response) =>
      httpRequest(`${world.url}/healthz`, { headers: { 'user-agent': headers['user-agent'] } }, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode)),
      ).end(),
  });
  const named = [site, trusted, untrusted].map(({ url }) => url.replace('127.0.0.1', 'site.localhost'));
  const sites = [site.url, front.url, ...named, `https://other.localhost:${trusted.port}`];
  world = await startWorld({
    files: { '.env': `DB_PASSWORD=${SECRET}\n`, '.jisrignore': '/public/invoices/\n', 'public/index.html': '' },
    prepare: (made) => symlinkSync('../.env', made.path('public/settings.txt')),
    env: { MAIN_SITES: [...sites, `http://127.0.0.1:${deadPort}`].join(), JISR_FETCH_ALLOW: 'none' },
    processEnv: { SSL_CERT_FILE: good.file },
  });
});
after(async () => {
  for (const server of [site, stranger, trusted, untrusted, front]) server?.close();
  rmSync(certificates, { recursive: true });
  await world?.close();
});

const read = (path, more) => world.call('http_read', { url: site.url + path, ...more });

for (const from of SIDES) {
  test(`a page comes back as readable text, from the ${from}`, async () => {
    const url = `https://site.localhost:${trusted.port}`;
    const page = await world.call('http_read', { url: `${url}/moved`, from });
    assert.equal(page.content, `Title: Shop\n\n# Café\n\nOpen daily <${url}/hours>`);
    assert.deepEqual([page.status, page.from, page.address], [200, from, '127.0.0.1']);
    assert.deepEqual(page.redirects, [{ status: 302, url: `${url}/moved` }]);
    assert.equal(trusted.requests.at(-1).headers.host, `site.localhost:${trusted.port}`);
  });

  test(`what the owner has not named gets no connection, from the ${from}`, async () => {
    const connections = stranger.connections;
    assert.match(await world.refused('no_chain', 'http_read', { url: stranger.url, from }), /url:127\.0\.0\.1/);
    await world.refused('no_chain', 'http_read', { url: `http://data.localhost:${stranger.port}/`, from });
    await world.refused('no_chain', 'tls_check', { name: 'data.localhost', port: stranger.port, from });
    const moved = await read('/away', { from });
    assert.deepEqual([moved.status, moved.location], [302, stranger.url]);
    assert.match(moved.not_followed, /^no_chain/);
    assert.equal(stranger.connections, connections);
  });

  test(`tls_check describes a certificate, from the ${from}`, async () => {
    const found = await world.call('tls_check', { name: `https://Site.localhost:${trusted.port}/page`, from });
    assert.deepEqual([found.verified, found.issuer], [true, 'CN=good']);
    assert.ok([29, 30].includes(found.days_left));
    assert.deepEqual(found.names, ['site.localhost', '127.0.0.1']);
  });

  test(`a write to a closed port is known not to have happened, from the ${from}`, async () => {
    const chain_id = await world.chain({ scope: ['url:127.0.0.1'] });
    await world.refused('unreachable', 'http_write', { chain_id, url: `http://127.0.0.1:${deadPort}/`, from });
    assert.deepEqual((await world.call('change_read', { chain_id })).changes, []);
  });
}

test('an error page, source, other charsets and binary bodies are results', async () => {
  const broken = await read('/broken');
  assert.deepEqual([broken.status, broken.content, broken.headers['content-type']], [502, 'Bad Gateway', 'text/plain']);
  assert.equal((await read('/', { raw: true })).content, routes['/']);
  assert.equal((await read('/arabic')).content, 'جسر');
  assert.match((await read('/binary')).note, /not text/);
  assert.equal((await read('/a b/é?q=ü#part')).content, 'served /a%20b/%C3%A9?q=%C3%BC');
  assert.match((await read('/loop')).not_followed, /loop/);
  for (const url of ['file:///etc/passwd', 'example', 'http://', 'http://a b/'])
    await world.refused('invalid', 'http_read', { url });
});

test('a body is bounded after decompression, and paged', async () => {
  const page = await read('/huge');
  assert.deepEqual([page.size, page.content.length, page.truncated], [4 << 20, 30_000, true]);
  assert.match(page.more, /"offset":30000/);
});

test('no offset splits a secret into parts that pass', async () => {
  const whole = (await read('/debug')).content + (await read('/debug', { offset: 30_000 })).content;
  assert.equal(whole.slice(29_990), ' [jisr:masked] end');
});

test('a site is no way round the hidden rules', async () => {
  const asked = site.requests.length;
  const paths = ['/.env', '/.git/config', '/%2eenv', '/%252Eenv', '/a/..%2f.ENV', '/.env;x', '/.env%00.png', '/.env.'];
  paths.push('/wp-config.php.bak', '/.env?raw', '/invoices/1.pdf', '/settings.txt', '/.jisrignore', '//.env/');
  for (const path of paths) await world.refused('hidden', 'http_read', { url: site.url + path });
  assert.equal(site.requests.length, asked);
  assert.match((await read('/to-env')).not_followed, /^hidden/);
  const exposed = await read('/.env', { method: 'HEAD' });
  assert.deepEqual([exposed.status, exposed.content], [200, undefined]);
  assert.equal((await read('/.well-known/security.txt')).status, 200);
});

test('a bad certificate stops a request from outside, and tls_check says what is wrong', async () => {
  const url = `https://site.localhost:${untrusted.port}/`;
  assert.match(await world.refused('unreachable', 'http_read', { url }), /certificate/);
  assert.match((await world.call('http_read', { url, from: 'target' })).certificate, /Not checked/);
  const unknown = await world.call('tls_check', { name: 'site.localhost', port: untrusted.port });
  assert.deepEqual([unknown.verified, unknown.days_left < 0], [false, true]);
  assert.match(unknown.problem, /self.signed.*expired/);
  assert.match((await world.call('tls_check', { name: `other.localhost:${trusted.port}` })).problem, /mismatch/);
  await world.refused('unreachable', 'tls_check', { name: 'site.localhost', port: site.port });
});

test('a scope opens a host once it is approved, and a name in it opens no private address', async () => {
  const scope = [`url:127.0.0.1:${stranger.port}`, 'url:api.localhost'];
  const waiting = await world.chain({ scope, approve: false });
  await world.refused('needs_approval', 'http_read', { url: stranger.url, chain_id: waiting });
  const chain_id = await world.chain({ scope });
  assert.equal((await world.call('http_read', { url: stranger.url, chain_id })).status, 200);
  await world.refused('refused', 'http_read', { url: `http://api.localhost:${site.port}/`, chain_id });
  await world.refused('out_of_scope', 'http_read', { url: `http://more.localhost:${site.port}/`, chain_id });
});

test("the gateway's own listener is out of reach, even in scope or behind a proxy", async () => {
  const chain_id = await world.chain({ scope: ['url:127.0.0.1', 'url:localhost'] });
  for (const from of SIDES)
    for (const url of [world.url, world.url.replace('127.0.0.1', 'localhost')])
      assert.match(await world.refused('refused', 'http_read', { url, chain_id, from }), /own address/);
  const url = `${front.url}/healthz`;
  assert.equal((await world.call('http_read', { url })).status, 403);
  const disguised = await world.call('http_write', { chain_id, url, method: 'GET', headers: ['User-Agent: curl'] });
  assert.equal(disguised.status, 403);
});

test('http_write sends once, cannot be undone, and leaves its headers in no record', async () => {
  const credential = 'plain-words-of-a-credential';
  const chain_id = await world.chain({ scope: ['url:127.0.0.1'] });
  const args = { chain_id, url: `${site.url}/moved`, method: 'PUT', headers: [`X-Key: ${credential}`], body: 'é=1' };
  const asked = site.requests.length;
  const { status, change_id } = await world.call('http_write', args);
  assert.equal(status, 302);
  assert.equal((await world.call('http_write', args)).repeated, true);
  const sent = site.requests.slice(asked).map(({ method, headers, body }) => [method, headers['x-key'], body]);
  assert.deepEqual(sent, [['PUT', credential, 'é=1']]);
  assert.match((await world.raw('change_undo', { chain_id, change_id })).content[0].text, /cannot be undone/);

  for (const header of [`X-Key ${credential}`, `X-Key: ${credential}\r\nB: c`, 'Host: elsewhere'])
    await world.refused('invalid', 'http_write', { ...args, headers: [header] });
  await world.refused('outcome_unknown', 'http_write', { ...args, url: `${site.url}/hang-up` });
  assert.equal(site.requests.filter(({ url }) => url === '/hang-up').length, 1);
  const records = readdirSync(world.state).map((name) => join(world.state, name));
  for (const file of records.filter((path) => statSync(path).isFile()))
    assert.ok(!readFileSync(file).includes(credential), file);
  await world.refused('out_of_scope', 'http_write', { ...args, chain_id: await world.chain() });
});

test('a url check holds a chain at TEST until the page is right', async () => {
  routes['/health'] = replyWith(502, 'text/plain', 'down');
  const chain_id = await world.chain({ checks: [{ url: `${site.url}/health`, expect: 'All well' }], until: 'TEST' });
  const leave = { chain_id, stage: 'TEST', output: 'The site answers again, as the check shows.' };
  assert.match(await world.refused('check_failed', 'chain_advance', leave), /502/);
  routes['/health'] = '<p>Please sign in</p>';
  assert.match(await world.refused('check_failed', 'chain_advance', leave), /All well/);
  routes['/health'] = '<p>All <b>well</b></p>';
  assert.equal((await world.call('chain_advance', leave)).stage, 'SECURITY');
});

test('a port is open while a job of the caller holds it, whatever the job prints', async () => {
  const port = await freePort();
  const server = `require('http').createServer((q, r) => r.end('dev')).listen(${port}, () => console.log('${stranger.url}'))`;
  const chain_id = await world.chain({ scope: ['shell', `path:${world.root}`] });
  const command = `${process.execPath} -e "${server}" | cat`;
  const { job_id } = await world.call('shell_run', { chain_id, command, background: true });
  assert.deepEqual((await world.call('job_read', { job_id, offset: 0, wait_s: 30 })).urls, [stranger.url]);

  const url = `http://localhost:${port}/`;
  assert.equal((await world.call('http_read', { url })).content, 'dev');
  assert.equal((await world.call('http_read', { url: `http://0.0.0.0:${port}/` })).content, 'dev');
  await world.refused('no_chain', 'http_read', { url: stranger.url });
  await world.refused('no_chain', 'http_read', { url, from: 'gateway' });
  await (await world.newAssistant('other')).refused('no_chain', 'http_read', { url });
  await world.call('job_stop', { chain_id, job_id });
  await world.refused('no_chain', 'http_read', { url });
});

test('JISR_FETCH_ALLOW opens private addresses only by naming them', async () => {
  const url = `http://docs.localhost:${stranger.port}/`;
  for (const JISR_FETCH_ALLOW of ['*', 'https://Docs.localhost/']) {
    await world.restart({ env: { JISR_FETCH_ALLOW } });
    assert.match(await world.refused('refused', 'http_read', { url }), /not a public address/);
  }
  await world.restart({ env: { JISR_FETCH_ALLOW: `*.localhost, 127.0.0.1:${stranger.port}` } });
  assert.equal((await world.call('http_read', { url })).status, 200);
  await world.refused('refused', 'http_read', { url: `http://docs.localhost:${site.port}/` });
});

test("another host's site is read only as that host, whose secrets are known", async () => {
  const url = `http://staging.localhost:${stranger.port}/`;
  const staging = { JISR_HOSTS: 'main,staging', STAGING_SSH_HOST: 'local', STAGING_SITES: url };
  await world.restart({ env: { ...staging, JISR_FETCH_ALLOW: '*' } });
  assert.match(await world.refused('out_of_scope', 'http_read', { url }), /"host":"staging"/);
  assert.equal((await world.call('http_read', { url, host: 'staging' })).status, 200);
});

test('with the host down a site still gives its status, but no body that could be hidden', async () => {
  await world.sshd.stop();
  await world.restart();
  const page = await read('/.env', { from: 'gateway' });
  assert.deepEqual([page.status, page.content], [200, undefined]);
  assert.match((await read('/', { from: 'gateway' })).content, /Café/);
});
