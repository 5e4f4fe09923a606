// Clients whose id is the URL of a metadata document, served here over TLS on loopback.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { http } from '../support/client.mjs';
import { needsPrograms } from '../support/needs.mjs';
import { CALLBACK, ERAS, Flow, Owner, signIn } from '../support/oauth.mjs';
import { Scratch } from '../support/scratch.mjs';
import { startWorld } from '../support/world.mjs';

describe('metadata documents', needsPrograms('openssl'), () => {
  const scratch = new Scratch();
  const documents = new Map();
  let world, owner, server;
  let connections = 0;

  before(async () => {
    const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(scratch.dir, name));
    const request = 'req -x509 -newkey ed25519 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    await scratch.output('openssl', [...request.split(' '), '-keyout', key, '-out', cert]);
    server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ url }, response) => {
      const { status = 200, headers, body } = documents.get(url);
      response.writeHead(status, headers).end(body);
    });
    server.on('connection', () => connections++).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const env = { JISR_OAUTH_CIMD_NETWORKS: '127.0.0.1/32' };
    world = await startWorld({ local: true, env, processEnv: { SSL_CERT_FILE: cert } });
    owner = new Owner(world);
  });
  after(async () => {
    server.close();
    await world.close();
    await scratch.close();
  });

  function publish(name, fields, reply, host = '127.0.0.1') {
    const client_id = `https://${host}:${server.address().port}/${name}.json`;
    const body = JSON.stringify({ client_id, client_name: name, redirect_uris: [CALLBACK], ...fields });
    documents.set(`/${name}.json`, { body, ...reply });
    return new Flow(world, { owner, client_id });
  }

  async function assertRefused(flow, reason) {
    const page = await owner.open(flow.url());
    assert.equal(page.status, 400);
    assert.match(page.text, reason);
  }

  for (const era of ERAS)
    test(`the official ${era} client signs in by its document`, async () => {
      const { client_id } = publish(era);
      const { client, provider } = await signIn(world, era, { owner, provider: { clientMetadataUrl: client_id } });
      assert.equal(provider.saved.client.client_id, client_id);
      assert.ok((await client.listTools()).tools.length > 0);
      await client.close();
    });

  test('one may name private_key_jwt if it lists none too, and may hold unknown values', async () => {
    const fields = { token_endpoint_auth_method: 'private_key_jwt', grant_types: ['urn:new'], later: {} };
    await publish('both', { ...fields, token_endpoint_auth_methods_supported: ['none', 'private_key_jwt'] }).tokens();
    await assertRefused(publish('jwt-only', fields), /authentication method none/);
  });

  test('one that is wrong, huge, moved or refused is named with the cause', async () => {
    await assertRefused(publish('other', { client_id: 'someone else' }), /its own URL/);
    await assertRefused(publish('plain', { redirect_uris: ['http://app.example/cb'] }), /needs an https URI/);
    await assertRefused(publish('page', {}, { body: '<html>' }), /cannot be used/);
    const packed = { body: gzipSync(Buffer.alloc(8 << 20, ' ')), headers: { 'content-encoding': 'gzip' } };
    await assertRefused(publish('huge', {}, packed), /over 65536 bytes/);
    await assertRefused(publish('moved', {}, { status: 302, headers: { location: '/both.json' } }), /status 302/);
    await assertRefused(publish('blocked', {}, { status: 403 }), /status 403.*JISR_OAUTH_CIMD=off/);
  });

  test('a fresh copy is reused, a stale one renewed, and the last good one kept', async () => {
    const cached = publish('cached', {}, { headers: { 'cache-control': 'max-age=600' } });
    await cached.tokens();
    const seen = connections;
    await cached.tokens();
    assert.equal(connections, seen);

    const headers = { 'cache-control': 'no-cache' };
    const flow = publish('changing', {}, { headers });
    const { refresh_token } = await flow.tokens();
    publish('changing', { client_name: 'Renamed' }, { headers });
    assert.match((await owner.open(flow.url())).text, /Renamed/);
    publish('changing', {}, { status: 403 });
    await flow.tokens();
    assert.equal((await flow.refresh(refresh_token)).status, 200);
  });

  test('a stranger causes no fetch', async () => {
    const seen = connections;
    const flow = publish('unasked');
    assert.equal((await new Owner(world).get(flow.url())).url.pathname, '/login');
    assert.equal((await flow.exchange('code')).status, 401);
    assert.equal(connections, seen);
  });

  test('a certificate for another name is refused', () =>
    assertRefused(publish('misnamed', {}, {}, 'localhost'), /certificate/i));

  test('by default no private address is connected to, however it is spelled', async () => {
    await world.restart({ env: { JISR_OAUTH_CIMD_NETWORKS: null } });
    const seen = connections;
    for (const host of ['127.0.0.1', 'localhost', '2130706433', '[::ffff:7f00:1]'])
      await assertRefused(publish('private', {}, {}, host), /not a public address/);
    assert.equal(connections, seen);
  });

  test('when switched off they are neither advertised nor fetched, and the known clients still sign in', async () => {
    const advertised = async () =>
      (await http(`${world.url}/.well-known/oauth-authorization-server`)).json.client_id_metadata_document_supported;
    assert.equal(await advertised(), true);
    await world.restart({ env: { JISR_OAUTH_CIMD: 'off' } });
    assert.equal(await advertised(), false);
    await assertRefused(publish('late'), /JISR_OAUTH_CIMD is off/);

    for (const [client_id, redirect_uri] of [
      ['https://chatgpt.com/oauth/client.json', 'https://chatgpt.com/connector_platform_oauth_redirect'],
      ['https://claude.ai/oauth/mcp-oauth-client-metadata', 'https://claude.ai/api/mcp/auth_callback'],
      ['https://claude.ai/oauth/claude-code-client-metadata', 'http://localhost:9/callback'],
      ['https://chatgpt.com/oauth/codex/client.json', 'http://127.0.0.1:9/callback'],
      ['https://vscode.dev/oauth/client-metadata.json', 'http://127.0.0.1:9/'],
    ]) {
      await new Flow(world, { owner, client_id, redirect_uri }).tokens();
      await assertRefused(
        new Flow(world, { owner, client_id, redirect_uri: 'https://app.example/cb' }),
        /redirect_uri/,
      );
    }
  });
});
