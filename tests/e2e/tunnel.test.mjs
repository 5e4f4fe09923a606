// The real tunnel programs need their makers' servers, so scripts that print what they print stand in for them.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { http } from '../support/client.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true, serve: false });
after(() => world.close());
const bin = world.scratch.folder('bin');
const record = join(bin, 'record');

function serve(name, script) {
  writeFileSync(join(bin, name), `#!/bin/sh\necho "$$ $*" >${record}\n${script}\n`, { mode: 0o755 });
  return world.gateway.spawn(['serve', '--tunnel', name], { env: { PATH: `${bin}:/usr/bin:/bin` } });
}

const tunnelPid = () => parseInt(readFileSync(record, 'utf8'));
const isGone = (pid) => !existsSync(`/proc/${pid}/exe`);

const providers = {
  cloudflared: [
    'https://made-up-words.trycloudflare.com',
    (url) => `printf 'INF Asking https://api.trycloudflare.com now\\nINF |  ${url}  |\\n' >&2`,
  ],
  ngrok: [
    'https://made-up.ngrok-free.app',
    (url) => `echo '{"addr":"http://127.0.0.1:1","msg":"started tunnel","url":"${url}"}'`,
  ],
};

for (const [name, [origin, announce]] of Object.entries(providers)) {
  test(`${name}'s URL becomes the public one, and the program ends with the gateway`, async () => {
    const gateway = serve(name, `${announce(origin)}; exec sleep 600`);
    await gateway.ready(() => gateway.stderr.includes(`Serving MCP at ${origin}/mcp`));
    assert.ok(readFileSync(record, 'utf8').endsWith(` ${world.url}\n`));

    const headers = { host: new URL(origin).host };
    const { json } = await http(`${world.url}/.well-known/oauth-protected-resource/mcp`, { headers });
    assert.deepEqual([json.resource, json.authorization_servers], [`${origin}/mcp`, [origin]]);

    await gateway.stop(name === 'ngrok' ? 'SIGKILL' : 'SIGTERM');
    await waitFor('the tunnel to end', () => isGone(tunnelPid()));
  });
}

test('a tunnel that fails, at once or later, ends the gateway with its words', async () => {
  const early = serve('ngrok', 'echo "authentication failed"');
  await early.closed;
  assert.equal(early.outcome.status, 1);
  assert.match(early.stderr, /ngrok gave no public URL[^]*authentication failed/);

  const [origin, announce] = providers.ngrok;
  const late = serve('ngrok', `${announce(origin)}; exec sleep 600`);
  await late.ready(() => late.stderr.includes('Serving MCP'));
  process.kill(tunnelPid());
  await late.closed;
  assert.equal(late.outcome.status, 1);
  assert.match(late.stderr, /ngrok has ended/);
});

test('a program that is missing or unknown is named', async () => {
  const missing = await world.jisr(['serve', '--tunnel', 'cloudflared'], { env: { PATH: world.home } });
  assert.match(missing.stderr, /cloudflared is not on the PATH/);
  assert.match((await world.jisr(['serve', '--tunnel=ssh'])).stderr, /cloudflared or ngrok/);
});
