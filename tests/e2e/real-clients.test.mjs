// Claude Code, Codex and the Inspector, each with an empty HOME, directly and through nginx as the docs configure it.
// This file runs itself again in a network namespace that has only loopback, so that nothing reaches their makers.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { globalAgent } from 'node:https';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { needsAll, overlay } from '../support/box.mjs';
import { CHECKOUT } from '../support/build.mjs';
import { http, mcpClient } from '../support/client.mjs';
import { clientFile, needsClients } from '../support/clients.mjs';
import { needsPrograms, onlyIf } from '../support/needs.mjs';
import { Owner } from '../support/oauth.mjs';
import { isListening } from '../support/ports.mjs';
import { startWorld } from '../support/world.mjs';

const NAME = 'jisr.example.com';
const CLAUDE = clientFile(`@anthropic-ai/claude-code-linux-${process.arch}/claude`);
const CODEX = clientFile('.bin/codex');
const INSPECTOR = clientFile('.bin/mcp-inspector');

const isolated = (command, options) =>
  spawnSync(
    'unshare',
    ['-rnm', 'sh', '-ec', 'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; exec "$@"', 'sh', ...command],
    options,
  );

const needs = needsAll(
  needsClients,
  needsPrograms('ip', 'nginx', 'openssl', 'script'),
  onlyIf(isolated(['true']).status === 0, 'it needs user and network namespaces'),
);
if (!needs.skip && !process.env.JISR_TEST_ISOLATED) {
  const env = { ...process.env, JISR_TEST_ISOLATED: '1' };
  process.exit(
    isolated([process.execPath, ...process.execArgv, process.argv[1]], { env, stdio: 'inherit' }).status ?? 1,
  );
}

/** Makes NAME lead to nginx, within the namespace, and returns the variables that make clients trust it. */
async function startNginx(world) {
  const dir = world.scratch.folder('nginx');
  const certify = (name, key, ...rest) => {
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' ');
    return world.scratch.output('openssl', [...request, '-out', name, '-keyout', key, ...rest], { cwd: dir });
  };
  await certify('ca.pem', 'ca.key', '-subj', '/CN=Test CA');
  const leaf = ['-addext', `subjectAltName=DNS:${NAME}`, '-addext', 'basicConstraints=CA:FALSE'];
  await certify('fullchain.pem', 'privkey.pem', '-subj', `/CN=${NAME}`, '-CA', 'ca.pem', '-CAkey', 'ca.key', ...leaf);
  await world.scratch.output('sh', ['-ec', overlay(world, '/etc/hosts', `127.0.0.1 localhost ${NAME}\n`)]);

  const [, documented] = /```nginx\n(.*?)```/s.exec(readFileSync(join(CHECKOUT, 'docs/deployment.md'), 'utf8'));
  const site = documented.replaceAll(`/etc/letsencrypt/live/${NAME}`, dir);
  const folders = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${dir}/${kind};`,
  );
  const main = `daemon off; master_process off; user root; pid ${dir}/pid; events {}`;
  world.write(`${dir}/nginx.conf`, `${main} http { access_log off; ${folders.join(' ')}\n${site} }`);
  await world.scratch.start('nginx', ['-e', 'stderr', '-c', `${dir}/nginx.conf`]).ready(() => isListening(443));

  globalAgent.options.ca = readFileSync(`${dir}/ca.pem`);
  return { NODE_EXTRA_CA_CERTS: `${dir}/ca.pem`, SSL_CERT_FILE: `${dir}/ca.pem` };
}

for (const [route, origin] of [
  ['on loopback', 'http://127.0.0.1:8001'],
  ['through nginx with TLS', `https://${NAME}`],
]) {
  describe(route, needs, () => {
    const url = `${origin}/mcp`;
    const proxied = origin.startsWith('https:');
    let world, trust, tools;
    before(async () => {
      assert.deepEqual(Object.keys(networkInterfaces()), ['lo']);
      const env = { JISR_MCP_PORT: 8001, JISR_PUBLIC_MCP_URL: url };
      world = await startWorld({ local: true, env, processEnv: { SSL_CERT_FILE: 'nginx/ca.pem' } });
      trust = proxied ? await startNginx(world) : {};
      tools = (await world.rpc('tools/list')).tools.map(({ name }) => name).sort();
    });
    after(() => world?.close());

    function newHome(name) {
      const HOME = world.scratch.folder(`home-${name}`);
      return { cwd: HOME, env: { HOME, TMPDIR: HOME, CLAUDE_CODE_TMPDIR: HOME, BROWSER: 'true', ...trust } };
    }

    /** Follows the link that a client's login prints, as the owner's browser would. */
    async function signIn(login) {
      const link = new RegExp(`${origin}/authorize\\?[!-~]+(?=[^!-~])`);
      const [address] = await login.ready(() => link.exec(login.stdout + login.stderr));
      const callback = await new Owner({ url: origin, password: world.password }).consent(address);
      await http(callback, { headers: { connection: 'close' } });
      await login.exited;
      assert.equal(login.outcome.status, 0, login.stdout + login.stderr);
    }

    test('Claude Code signs in and lists the tools', async () => {
      const home = newHome('claude');
      const claude = (...args) => world.scratch.output(CLAUDE, args, home);
      await claude('mcp', 'add', '--transport', 'http', 'jisr', url);
      assert.match(await claude('mcp', 'list'), /Needs authentication/);
      const terminal = `stty cols 2000; '${CLAUDE}' mcp login --no-browser jisr`;
      await signIn(world.scratch.start('script', ['-qec', terminal, '/dev/null'], home));
      assert.match(await world.gateway.output(['grant', 'list']), /Claude Code/);

      // "Connected" is printed even if the list was thrown away. A session names its tools before it needs a model.
      const session = world.scratch.start(CLAUDE, ['-p', 'hello', '--output-format', 'stream-json', '--verbose'], home);
      session.child.stdin.end();
      await session.closed;
      const opening = JSON.parse(
        /^.*"subtype":"init".*$/m.exec(session.stdout)?.[0] ?? assert.fail(session.stdout + session.stderr),
      );
      assert.deepEqual(opening.tools.flatMap((name) => /^mcp__jisr__(.*)/.exec(name)?.[1] ?? []).sort(), tools);
    });

    test('Codex signs in and lists the tools', async () => {
      const home = newHome('codex');
      world.write(`${home.cwd}/.codex/config.toml`, 'mcp_oauth_credentials_store = "file"\n');
      await signIn(world.scratch.start(CODEX, ['mcp', 'add', 'jisr', '--url', url], home));
      assert.match(await world.gateway.output(['grant', 'list']), /Codex/);

      const server = world.scratch.start(CODEX, ['app-server'], home);
      const send = (message) => server.child.stdin.write(`${JSON.stringify(message)}\n`);
      async function ask(id, method, params) {
        send({ id, method, params });
        const lines = () =>
          server.stdout
            .split('\n')
            .slice(0, -1)
            .map((line) => JSON.parse(line));
        return (await server.ready(() => lines().find((message) => message.id === id))).result;
      }
      await ask(1, 'initialize', { clientInfo: { name: 'jisr-tests', version: '1' } });
      send({ method: 'initialized' });
      const { data } = await ask(2, 'mcpServerStatus/list', {});
      await server.stop();
      assert.deepEqual(Object.keys(data.find(({ name }) => name === 'jisr').tools).sort(), tools);
    });

    for (const protocolEra of ['legacy', 'modern'])
      test(`the Inspector lists them with a token, in the ${protocolEra} era`, async () => {
        const home = newHome(`inspector-${protocolEra}`);
        const jisr = { type: 'http', url, protocolEra, headers: { Authorization: `Bearer ${world.token}` } };
        world.write(`${home.cwd}/servers.json`, JSON.stringify({ mcpServers: { jisr } }));
        const args = '--cli --config servers.json --server jisr --method tools/list'.split(' ');
        const listing = JSON.parse(await world.scratch.output(INSPECTOR, args, home));
        assert.deepEqual(listing.tools.map(({ name }) => name).sort(), tools);
      });

    if (!proxied) return;

    test('a file of 16 MiB gets through, and doctor finds the public URL sound', async () => {
      const content = 'sixteen bytes.. '.repeat(1 << 20);
      await mcpClient(url, world.token).call('file_write', {
        chain_id: await world.chain(),
        path: 'large.txt',
        content,
      });
      assert.ok(world.read('large.txt') === content);
      assert.match((await world.jisr(['doctor'])).stdout, /ok +public URL/);
    });
  });
}
