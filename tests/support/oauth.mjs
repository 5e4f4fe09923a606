// Signing in through OAuth: the owner's browser without a browser, the official clients, and the bare protocol.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { http } from './client.mjs';

/** Nothing listens there: the last redirect is read, not followed. */
export const CALLBACK = 'http://localhost:9/callback';

const ENTITIES = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'", '#39': "'" };
const unescape = (text) => text.replace(/&(\w+|#39);/g, (_, name) => ENTITIES[name]);

export function postForm(url, fields, headers) {
  const entries = Array.isArray(fields) ? fields : Object.entries(fields).filter(([, value]) => value !== undefined);
  return http(url, {
    method: 'POST',
    headers: { 'content-type': 'application/x-www-form-urlencoded', ...headers },
    body: new URLSearchParams(entries).toString(),
  });
}

/** Keeps cookies, follows redirects within the gateway, and submits forms. A page is a reply of http() with its url. */
export class Owner {
  cookies = new Map();

  /** `headers` go with every request, as a proxy's would. */
  constructor(world, headers = {}) {
    this.world = world;
    this.headers = headers;
  }

  async #go(url, fields) {
    const cookie = [...this.cookies].map((pair) => pair.join('=')).join('; ');
    const headers = { cookie, ...this.headers };
    const page = await (fields ? postForm(url, fields, { origin: url.origin, ...headers }) : http(url, { headers }));
    for (const line of page.headers['set-cookie'] ?? []) this.cookies.set(...line.split(';')[0].split('='));
    const { location } = page.headers;
    return location?.startsWith('/') ? this.#go(new URL(location, url)) : Object.assign(page, { url });
  }

  get = (url) => this.#go(new URL(url, this.world.url));

  post = (url, fields) => this.#go(new URL(url, this.world.url), fields);

  /** Submits the page's last form, with its hidden fields and these. */
  submit(page, fields) {
    const form = [...page.text.matchAll(/<form method="post" action="(.*?)">(.*?)<\/form>/gs)].at(-1);
    assert.ok(form, `There is no form on this page (${page.status}): ${page.text}`);
    const hidden = [...form[2].matchAll(/type="hidden" name="(\w+)" value="(.*?)"/g)];
    const values = Object.fromEntries(hidden.map(([, name, value]) => [name, unescape(value)]));
    return this.post(new URL(unescape(form[1]), page.url), { ...values, ...fields });
  }

  /** The page at `url`, signing in on the way if need be. */
  async open(url) {
    const { password } = this.world;
    const page = await this.get(url);
    return page.url.pathname === '/login' ? this.submit(page, { password }) : page;
  }

  /** Answers an authorization request with 'full', 'read' or 'none', and returns the URL that the client is sent. */
  async consent(url, access = 'full') {
    const page = await this.open(url);
    const answer = page.headers.location ? page : await this.submit(page, { access });
    assert.equal(answer.status, 303, answer.text);
    return new URL(answer.headers.location);
  }

  /** Decides on the approval page: 'approve' or 'deny'. */
  async decide(url, decision, reason) {
    const page = await this.submit(await this.open(url), { decision, reason });
    assert.equal(page.status, 200, page.text);
    return page;
  }
}

function memoryProvider(extra) {
  const saved = {};
  return {
    saved,
    redirectUrl: CALLBACK,
    clientMetadata: { client_name: 'Official client', redirect_uris: [CALLBACK], token_endpoint_auth_method: 'none' },
    clientInformation: () => saved.client,
    saveClientInformation: (client) => void (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => void (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: (state) => void (saved.discovery = state),
    redirectToAuthorization: (url) => void (saved.authorizationUrl = url),
    ...extra,
  };
}

const SDKS = {
  legacy: async () => ({
    ...(await import('@modelcontextprotocol/sdk/client/index.js')),
    ...(await import('@modelcontextprotocol/sdk/client/streamableHttp.js')),
    options: {},
    answer: (callback) => callback.searchParams.get('code'),
  }),
  modern: async () => ({
    ...(await import('@modelcontextprotocol/client')),
    options: { versionNegotiation: { mode: { pin: '2026-07-28' } } },
    answer: (callback) => callback.searchParams,
  }),
};

export const ERAS = Object.keys(SDKS);

/**
 * Signs the official client of an era in, and returns it connected: { client, provider, owner }. Close the client.
 * `provider` adds to the OAuth provider, whose `saved` holds the tokens.
 */
export async function signIn(world, era, { access = 'full', owner = new Owner(world), provider: extra } = {}) {
  const { Client, StreamableHTTPClientTransport, options, answer } = await SDKS[era]();
  const provider = memoryProvider(extra);
  const newClient = () => new Client({ name: 'jisr-tests', version: '1' }, options);
  const newTransport = () => new StreamableHTTPClientTransport(new URL(world.mcpUrl), { authProvider: provider });

  const first = newTransport();
  const refusal = await newClient()
    .connect(first)
    .catch((error) => error);
  assert.ok(provider.saved.authorizationUrl, `The client was not sent to sign in: ${refusal?.stack}`);
  await first.finishAuth(answer(await owner.consent(provider.saved.authorizationUrl, access)));
  const client = newClient();
  await client.connect(newTransport());
  return { client, provider, owner };
}

/** The protocol step by step. In each method, `fields` replace the usual ones, and undefined removes one. */
export class Flow {
  verifier = randomBytes(32).toString('base64url');

  constructor(world, { owner = new Owner(world), client_id, redirect_uri = CALLBACK, issuer = world.url } = {}) {
    Object.assign(this, { world, owner, client_id, redirect_uri, issuer });
  }

  async register(fields, headers) {
    const body = JSON.stringify({ client_name: 'Test client', redirect_uris: [this.redirect_uri], ...fields });
    const response = await http(`${this.issuer}/register`, { method: 'POST', headers, body });
    this.client_id = response.json.client_id;
    return response;
  }

  url(fields) {
    const all = {
      response_type: 'code',
      client_id: this.client_id,
      redirect_uri: this.redirect_uri,
      code_challenge: createHash('sha256').update(this.verifier).digest('base64url'),
      code_challenge_method: 'S256',
      ...fields,
    };
    return `${this.issuer}/authorize?${new URLSearchParams(Object.entries(all).filter(([, value]) => value))}`;
  }

  /** The parameters of the callback, after the owner's answer. */
  async authorize(fields, access) {
    if (!this.client_id) await this.register();
    return Object.fromEntries((await this.owner.consent(this.url(fields), access)).searchParams);
  }

  exchange(code, fields, headers) {
    const { client_id, redirect_uri, verifier: code_verifier } = this;
    const usual = { grant_type: 'authorization_code', code, client_id, redirect_uri, code_verifier };
    return postForm(`${this.issuer}/token`, { ...usual, ...fields }, headers);
  }

  refresh(refresh_token, fields) {
    const { client_id } = this;
    return postForm(`${this.issuer}/token`, { grant_type: 'refresh_token', refresh_token, client_id, ...fields });
  }

  /** All the steps; returns the tokens. */
  async tokens(fields, access) {
    const response = await this.exchange((await this.authorize(fields, access)).code);
    assert.equal(response.status, 200, response.text);
    return response.json;
  }
}
