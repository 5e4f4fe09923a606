// The authorization server, as the official clients use it and as real hosts are reported to.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { auditLog } from '../support/audit.mjs';
import { http } from '../support/client.mjs';
import { CALLBACK, ERAS, Flow, Owner, postForm, signIn } from '../support/oauth.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const TUNNEL = 'https://tunnel.example/v1/mcp/tunnel_1';
let world, owner;

before(async () => {
  world = await startWorld({ local: true, env: { JISR_OAUTH_RESOURCES: TUNNEL } });
  owner = new Owner(world);
});
after(() => world.close());

const newFlow = (options) => new Flow(world, { owner, ...options });
const jisrJson = async (...args) => JSON.parse(await world.gateway.output([...args, '--json']));
const works = async (token) => (await world.post({ jsonrpc: '2.0', id: 1, method: 'ping' }, { token })).status === 200;
const assertProblem = (response, status, error) =>
  assert.deepEqual([response.status, response.json.error], [status, error]);

/** Runs `body` against a gateway restarted with other settings. */
async function withSettings(env, body) {
  await world.restart({ env });
  try {
    await body();
  } finally {
    await world.restart({ env: Object.fromEntries(Object.keys(env).map((name) => [name, null])) });
  }
}

for (const era of ERAS) {
  test(`the official ${era} client signs in, calls a tool and refreshes by itself`, async () => {
    const { client, provider } = await signIn(world, era, { owner });
    const started = await client.callTool({ name: 'chain_start', arguments: { task: `Sign in as the ${era} client` } });
    assert.equal(provider.saved.tokens.scope, 'read write');

    const { access_token: token } = provider.saved.tokens;
    await postForm(`${world.url}/revoke`, { token, client_id: provider.saved.client.client_id });
    const { chain_id } = started.structuredContent;
    const status = await client.callTool({ name: 'chain_status', arguments: { chain_id } });
    assert.equal(status.structuredContent.stage, 'SPEC');
    assert.notEqual(provider.saved.tokens.access_token, token);
    await client.close();
  });

  test(`the official ${era} client follows an issuer with a path`, () =>
    withSettings({ JISR_OAUTH_ISSUER: `${world.url}/auth/jisr` }, async () => {
      const { client, provider } = await signIn(world, era, { owner });
      assert.equal(provider.saved.authorizationUrl.pathname, '/auth/jisr/authorize');
      assert.ok((await client.listTools()).tools.length > 0);
      await client.close();
    }));
}

describe('discovery', () => {
  test('the challenge, the root and the path all lead to one document', async () => {
    const challenge = (await http(world.mcpUrl)).headers['www-authenticate'];
    const named = challenge.match(/resource_metadata="(.*?)"/)[1];
    assert.equal(named, `${world.url}/.well-known/oauth-protected-resource/mcp`);
    const { json } = await http(named);
    assert.deepEqual((await http(`${world.url}/.well-known/oauth-protected-resource`)).json, json);
    assert.equal(json.resource, world.mcpUrl);
    assert.deepEqual(json.scopes_supported, ['read', 'write']);
    assert.deepEqual(json.authorization_servers, [world.url]);
  });

  test('URLs come from the settings, whatever the request says', async () => {
    const headers = { host: 'localhost:1', 'x-forwarded-host': 'other.example' };
    const { json } = await http(`${world.url}/.well-known/oauth-authorization-server`, { headers });
    assert.equal(json.issuer, world.url);
    assert.equal(json.authorization_endpoint, `${world.url}/authorize`);
    assert.deepEqual(json.code_challenge_methods_supported, ['S256']);
    assert.ok(json.scopes_supported.includes('offline_access'));
    assert.ok(json.authorization_response_iss_parameter_supported);
  });
});

describe('registration', () => {
  test("keeps Cursor's three redirects, and drops unsafe ones", async () => {
    const cursor = [
      'cursor://anysphere.cursor-mcp/oauth/callback',
      'https://www.cursor.com/agents/mcp/oauth/callback',
      'http://localhost:8787/callback',
    ];
    const flow = newFlow({ redirect_uri: cursor[0] });
    const redirect_uris = [...cursor, 'http://app.example/cb', 'javascript:alert(1)'];
    const response = await flow.register({ redirect_uris, application_type: 'web', grant_types: ['something_new'] });
    assert.equal(response.status, 201);
    assert.deepEqual(response.json.redirect_uris, cursor);
    assert.ok(await works((await flow.tokens()).access_token));
  });

  test('refuses what has no usable redirect, or is no object', async () => {
    for (const redirect_uris of [undefined, [], 'text', [7], ['http://app.example/cb'], Array(21).fill(CALLBACK)])
      assertProblem(await newFlow().register({ redirect_uris }), 400, 'invalid_redirect_uri');
    for (const body of ['', '[]', '{"a":'])
      assertProblem(await http(`${world.url}/register`, { method: 'POST', body }), 400, 'invalid_client_metadata');
  });

  test('a client that asked for a secret must present it, in the body or the header', async () => {
    const flow = newFlow();
    const { client_id, client_secret } = (await flow.register({ token_endpoint_auth_method: 'client_secret_post' }))
      .json;
    const { code } = await flow.authorize();
    const basic = (secret) => ({ authorization: `Basic ${btoa(`${client_id}:${secret}`)}` });
    assertProblem(await flow.exchange(code), 401, 'invalid_client');
    for (const headers of [basic('wrong'), { authorization: 'Basic !' }])
      assertProblem(await flow.exchange(code, {}, headers), 401, 'invalid_client');
    const { refresh_token } = (await flow.exchange(code, { client_id: undefined }, basic(client_secret))).json;
    assert.equal((await flow.refresh(refresh_token, { client_secret })).status, 200);
  });

  test('the owner adds a client, and removing it signs it out', async () => {
    const redirect_uri = 'com.example.app:/callback';
    const { client_id, client_secret } = await jisrJson('client', 'add', 'Mine', redirect_uri, '--secret');
    const flow = newFlow({ client_id, redirect_uri });
    const { access_token } = (await flow.exchange((await flow.authorize()).code, { client_secret })).json;
    assert.ok(await works(access_token));
    const listed = (await jisrJson('client', 'list')).clients.find((client) => client.client_id === client_id);
    assert.deepEqual([listed.name, listed.has_secret, listed.redirect_uris], ['Mine', true, [redirect_uri]]);
    await world.gateway.output(['client', 'remove', client_id]);
    assert.ok(!(await works(access_token)));
    assert.match((await world.jisr(['client', 'add', 'Bad', 'http://app.example/cb'])).stderr, /cannot be a redirect/);
  });
});

describe('authorization', () => {
  test('asks the owner every time, and a denial gives no code', async () => {
    const flow = newFlow();
    await flow.tokens();
    assert.match((await owner.get(flow.url({ prompt: 'none' }))).text, /Connect this assistant/);
    const answer = await flow.authorize({ state: 'a b&c=é' }, 'none');
    assert.deepEqual(
      [answer.error, answer.code, answer.state, answer.iss],
      ['access_denied', undefined, 'a b&c=é', world.url],
    );
  });

  test('a consent counts once, and only with the session and its token', async () => {
    const flow = newFlow();
    await flow.register();
    const page = await owner.open(flow.url());
    assert.equal((await owner.submit(page, { access: 'full', csrf: 'other' })).status, 403);
    assert.equal((await new Owner(world).submit(page, { access: 'full' })).status, 403);
    assert.equal((await owner.submit(page, { access: 'full' })).status, 303);
    assert.equal((await owner.submit(page, { access: 'full' })).status, 404);
  });

  test('never redirects for an unknown client or address, nor for a stranger', async () => {
    const flow = newFlow();
    await flow.register();
    for (const fields of [{ client_id: 'client_unknown' }, { redirect_uri: 'http://localhost:9/other' }]) {
      const page = await owner.open(flow.url(fields));
      assert.deepEqual([page.status, page.headers.location], [400, undefined]);
    }
    assert.match((await http(flow.url({ response_type: 'token' }))).headers.location, /^\/login\?/);
  });

  test('tells the client of a fault in its request', async () => {
    const flow = newFlow();
    for (const [fields, error] of [
      [{ code_challenge: undefined }, 'invalid_request'],
      [{ code_challenge_method: 'plain' }, 'invalid_request'],
      [{ response_type: 'token' }, 'unsupported_response_type'],
      [{ resource: 'https://other.example/mcp' }, 'invalid_target'],
      [{ resource: `${world.url}/other` }, 'invalid_target'],
    ]) {
      const answer = await flow.authorize(fields);
      assert.deepEqual([answer.error, answer.code, answer.iss], [error, undefined, world.url]);
    }
  });

  test('takes the resource in each of its spellings, and ignores what it does not know', async () => {
    const flow = newFlow();
    const spellings = [`${world.mcpUrl}/`, world.url, `${world.url}/`, world.mcpUrl.replace('http', 'HTTP'), TUNNEL];
    for (const resource of [...spellings, `${world.mcpUrl}?v=2`])
      assert.ok((await flow.authorize({ resource, ui_locales: 'ar', scope: 'openid offline_access' })).code, resource);
    const twice = `${flow.url({ resource: world.mcpUrl })}&resource=${world.mcpUrl}&resource=${world.url}&bare`;
    const code = (await owner.consent(twice)).searchParams.get('code');
    assertProblem(await flow.exchange(code, { resource: 'https://other.example' }), 400, 'invalid_target');
    assert.equal((await flow.exchange(code, { resource: TUNNEL })).json.scope, 'read write');
  });

  test('a loopback redirect may use any port, with the path that was registered', async () => {
    const flow = newFlow({ redirect_uri: 'http://[::1]:4711/callback/a1b2' });
    await flow.register({ redirect_uris: ['http://[::1]/callback/a1b2'] });
    assert.equal((await owner.consent(flow.url())).port, '4711');
  });

  test("a client on the console's own host is not sent a live session with its code", async () => {
    const browser = new Owner(world);
    await browser.open('/');
    const leaked = new Owner(world);
    leaked.cookies = new Map(browser.cookies);
    await newFlow({ owner: browser, redirect_uri: 'http://127.0.0.1:9/callback' }).tokens();
    assert.equal((await leaked.get('/')).url.pathname, '/login');
  });

  test('read-only access is what the owner chose, or all that the client asked for', async () => {
    for (const [scope, access] of [
      ['read write', 'read'],
      ['read offline_access', 'full'],
    ]) {
      const flow = newFlow();
      const first = await flow.tokens({ scope }, access);
      const { json } = await flow.refresh(first.refresh_token, { scope: 'read write' });
      assert.deepEqual([first.scope, json.scope], ['read', 'read']);
      const reader = world.assistant(json.access_token);
      const { content, _meta } = await reader.raw('chain_start', { task: 'Change the site' });
      assert.match(content[0].text, /^denied: .*read-only/);
      assert.match(_meta['mcp/www_authenticate'][0], /insufficient_scope.*error_description.*resource_metadata/);
    }
  });
});

describe('tokens', () => {
  test('a code needs its own verifier, client and redirect', async () => {
    const [flow, other] = [newFlow(), newFlow()];
    await other.register();
    const { code } = await flow.authorize();
    for (const fields of [
      { code_verifier: other.verifier },
      { client_id: other.client_id },
      { redirect_uri: 'http://localhost:10/callback' },
      { code: 'invented' },
    ])
      assertProblem(await flow.exchange(code, fields), 400, 'invalid_grant');
    assertProblem(await flow.exchange(code, { code_verifier: undefined }), 400, 'invalid_request');
    assertProblem(await flow.exchange(code, { client_id: 'client_unknown' }), 401, 'invalid_client');
    assertProblem(await flow.exchange(code, { grant_type: 'client_credentials' }), 400, 'unsupported_grant_type');
    const response = await flow.exchange(code);
    assert.deepEqual([response.headers['cache-control'], response.json.expires_in], ['no-store', 3600]);
  });

  test('a code that is used twice revokes its grant', async () => {
    const flow = newFlow();
    const { code } = await flow.authorize();
    const { access_token } = (await flow.exchange(code)).json;
    assertProblem(await flow.exchange(code), 400, 'invalid_grant');
    assert.ok(!(await works(access_token)));
  });

  test('each kind of token serves only its purpose and its client', async () => {
    const [flow, other] = [newFlow(), newFlow()];
    await other.register();
    const { access_token, refresh_token } = await flow.tokens();
    assert.ok(!(await works(refresh_token)));
    assertProblem(await flow.refresh(access_token), 400, 'invalid_grant');
    assertProblem(await other.refresh(refresh_token), 400, 'invalid_grant');
    await postForm(`${world.url}/revoke`, { token: refresh_token, client_id: other.client_id });
    assert.ok(await works(access_token));
  });

  test('simultaneous refreshes all get tokens that work', async () => {
    const flow = newFlow();
    const { refresh_token } = await flow.tokens();
    const replies = await Promise.all(Array.from({ length: 8 }, () => flow.refresh(refresh_token)));
    for (const { json } of replies) {
      assert.notEqual(json.refresh_token, refresh_token);
      assert.ok(await works(json.access_token));
      assert.equal((await flow.refresh(json.refresh_token)).status, 200);
    }
  });

  test('a replay after the grace revokes the family, and the log says why', () =>
    withSettings({ JISR_REFRESH_GRACE: 0 }, async () => {
      const flow = newFlow();
      const first = await flow.tokens();
      const second = (await flow.refresh(first.refresh_token)).json;
      assertProblem(await flow.refresh(first.refresh_token), 400, 'invalid_grant');
      assertProblem(await flow.refresh(second.refresh_token), 400, 'invalid_grant');
      assert.ok(!(await works(second.access_token)));
      assert.match(await auditLog(world), /refresh token was used again/);
    }));

  test('an access token expires', () =>
    withSettings({ JISR_TOKEN_TTL: 1 }, async () => {
      const flow = newFlow();
      const { access_token, refresh_token } = await flow.tokens();
      await waitFor('the token to expire', async () => !(await works(access_token)));
      assert.equal((await flow.refresh(refresh_token)).status, 200);
    }));

  test('the client or the owner can end a grant', async () => {
    const flow = newFlow();
    const [first, second] = [await flow.tokens(), await flow.tokens()];
    await postForm(`${world.url}/revoke`, { token: first.refresh_token, client_id: flow.client_id });
    assert.deepEqual([await works(first.access_token), await works(second.access_token)], [false, true]);
    const { grant_id } = (await jisrJson('grant', 'list')).grants.find((grant) => grant.client_id === flow.client_id);
    const { chain_id } = await world.assistant(second.access_token).call('chain_start', { task: 'Be cut short' });
    await world.gateway.output(['grant', 'revoke', grant_id]);
    assert.equal((await jisrJson('chains', chain_id)).state, 'aborted');
    assert.ok(!(await works(second.access_token)));
    assertProblem(await flow.refresh(second.refresh_token), 400, 'invalid_grant');
  });

  test('tokens, codes and sessions survive kill -9, and none is stored', async () => {
    const flow = newFlow();
    const { access_token, refresh_token } = await flow.tokens();
    const { code } = await flow.authorize();
    await world.restart({ signal: 'SIGKILL' });
    assert.ok(await works(access_token));
    assert.equal((await flow.refresh(refresh_token)).status, 200);
    assert.equal((await flow.exchange(code)).status, 200);
    assert.equal((await owner.get('/')).url.pathname, '/');

    const files = readdirSync(world.state, { withFileTypes: true }).filter((entry) => entry.isFile());
    const stored = files.map(({ name }) => readFileSync(join(world.state, name), 'latin1')).join() + world.gateway.log;
    assert.ok(stored.includes(flow.client_id));
    for (const secret of [access_token, refresh_token, code, world.token, world.password, ...owner.cookies.values()])
      assert.ok(!stored.includes(secret), secret);
  });

  test('a token from the command line is listed without its value, and ends when revoked', async () => {
    const { token } = await world.newAssistant('نص script', { readOnly: true });
    assert.ok(await works(token));
    const listed = (await jisrJson('token', 'list')).tokens.find(({ name }) => name === 'نص script');
    assert.ok(listed.read_only && listed.used_at && !JSON.stringify(listed).includes(token));
    assert.match((await world.jisr(['token', 'create', 'نص script'])).stderr, /already a token/);
    await world.gateway.output(['token', 'revoke', 'نص script']);
    assert.ok(!(await works(token)));
    assert.equal((await world.jisr(['token', 'revoke', 'نص script'])).status, 1);
  });
});
