// Knowing the server, and being known to it: host keys, client keys, the agent and a jump host.
import assert from 'node:assert/strict';
import { copyFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { assertReads, assertWorks, refusal, worldFor } from '../support/hosts.mjs';
import { freePort } from '../support/ports.mjs';
import { fingerprintOf, startSshd } from '../support/sshd.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const PASSPHRASE = 'open the bridge';

async function newKey(world, name, ...options) {
  const path = join(world.dir, name);
  await world.scratch.output('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', path, ...options]);
  return path;
}

function assertHolds(text, ...parts) {
  for (const part of parts) assert.ok(text.includes(part), `"${part}" is missing from: ${text}`);
}

async function assertNeverLoggedIn(sshd) {
  await waitFor('sshd to note the connection', () => /preauth/.test(sshd.log));
  assert.doesNotMatch(sshd.log, /Accepted|authenticating user/);
}

test('a wrong pin stops before the login, and shows both fingerprints', async (t) => {
  const world = await worldFor(t, startWorld);
  const wrong = fingerprintOf(`${await newKey(world, 'other')}.pub`);
  await world.restart({ env: { MAIN_SSH_HOST_KEY: wrong } });
  assertHolds(await refusal(world), wrong, world.sshd.fingerprint, 'MAIN_SSH_HOST_KEY');
  await assertNeverLoggedIn(world.sshd);
});

test('without a pin, known_hosts decides', async (t) => {
  const env = ({ dir }) => ({ MAIN_SSH_HOST_KEY: null, MAIN_SSH_KNOWN_HOSTS: join(dir, 'known_hosts') });
  const world = await worldFor(t, startWorld, { env });
  const file = join(world.dir, 'known_hosts');
  const line = (key) => `[127.0.0.1]:${world.sshd.port} ${readFileSync(`${key}.pub`, 'utf8')}`;
  const right = join(world.sshd.dir, 'host_key');
  const other = await newKey(world, 'other');

  assertHolds(await refusal(world), 'is not known', `MAIN_SSH_HOST_KEY=${world.sshd.fingerprint}`);
  writeFileSync(file, line(other));
  assertHolds(await refusal(world), fingerprintOf(`${other}.pub`), world.sshd.fingerprint, file);
  writeFileSync(file, `${line(right)}@revoked * ${readFileSync(`${right}.pub`, 'utf8')}`);
  assertHolds(await refusal(world), 'revoked');
  await assertNeverLoggedIn(world.sshd);

  writeFileSync(file, `# servers\n\n${line(right)}`);
  await world.scratch.output('ssh-keygen', ['-H', '-f', file]);
  await assertReads(world);
});

test('a key that cannot be used is named, with the reason', async (t) => {
  const world = await worldFor(t, startWorld);
  const cases = [
    [await newKey(world, 'stranger'), /did not accept .*stranger.*authorized_keys/],
    [`${world.sshd.key}.pub`, /is not a private SSH key/],
    [join(world.dir, 'absent'), /Cannot read .*absent/],
    [null, /no SSH key.*BRIDGE_SSH_KEY/],
  ];
  for (const [key, expected] of cases) {
    await world.restart({ env: { BRIDGE_SSH_KEY: key } });
    assert.match(await refusal(world), expected);
  }
});

test('a server that wants a second factor is named', async (t) => {
  const world = await worldFor(t, startWorld, { sshd: ['AuthenticationMethods publickey,password'] });
  assert.match(await refusal(world), /accepted the key but wants a password/);
});

test('RSA and ECDSA keys work, also in PEM form with a BOM and CRLF', async (t) => {
  const world = await worldFor(t, startWorld);
  for (const [type, ...options] of [['ecdsa'], ['rsa', '-b', '2048', '-m', 'PEM']]) {
    const key = await newKey(world, type, '-t', type, ...options);
    writeFileSync(key, `\uFEFF${readFileSync(key, 'utf8').replaceAll('\n', '\r\n')}`);
    copyFileSync(`${key}.pub`, world.sshd.authorizedKeys);
    await world.restart({ env: { MAIN_SSH_KEY: key } });
    await assertReads(world);
  }
});

test('a key with a passphrase opens from a file or through the agent, and says so otherwise', async (t) => {
  const agent = `/tmp/jisr-agent-${await freePort()}`;
  const world = await worldFor(t, startWorld, { processEnv: { SSH_AUTH_SOCK: agent } });
  const plain = join(world.dir, 'plain');
  copyFileSync(world.sshd.key, plain);
  await world.scratch.output('ssh-keygen', ['-p', '-a', '1', '-N', PASSPHRASE, '-f', world.sshd.key]);
  assert.match(await refusal(world), /has a passphrase.*MAIN_SSH_PASSPHRASE_FILE.*ssh-agent/);

  const file = join(world.dir, 'passphrase');
  writeFileSync(file, 'wrong\n');
  await world.restart({ env: { MAIN_SSH_PASSPHRASE_FILE: file } });
  assert.match(await refusal(world), /passphrase in .* does not open/);
  writeFileSync(file, `\uFEFF${PASSPHRASE}\r\n`);
  await assertReads(world);

  const program = world.scratch.start('ssh-agent', ['-D', '-a', agent]);
  await program.ready(() => existsSync(agent) && program.stdout);
  await world.scratch.output('ssh-add', [plain], { env: { SSH_AUTH_SOCK: agent } });
  for (const env of [{ MAIN_SSH_PASSPHRASE_FILE: null }, { BRIDGE_SSH_KEY: null }]) {
    await world.restart({ env });
    await assertReads(world);
  }
  await program.stop();
});

test('an agent that is gone or does not answer is named, and does not hold the host', async (t) => {
  const path = `/tmp/jisr-agent-${await freePort()}`;
  const env = { BRIDGE_SSH_KEY: null, MAIN_SSH_TIMEOUT: 3 };
  const world = await worldFor(t, startWorld, { env, processEnv: { SSH_AUTH_SOCK: path } });
  assertHolds(await refusal(world), `ssh-agent at ${path}`, 'No such file');

  const silent = createServer((socket) => socket.resume()).listen(path);
  t.after(() => silent.close());
  assertHolds(await refusal(world), `ssh-agent at ${path}`, 'no answer', 'MAIN_SSH_KEY');
  await world.restart({ env: { BRIDGE_SSH_KEY: await newKey(world, 'stranger') } });
  assertHolds(await refusal(world), 'did not accept', 'stranger', 'no answer');
  copyFileSync(join(world.dir, 'stranger.pub'), world.sshd.authorizedKeys);
  await assertReads(world);
});

test('a jump host is verified too, and needs no ssh program', async (t) => {
  const world = await worldFor(t, startWorld, { processEnv: { PATH: '/nonexistent' } });
  const jump = await startSshd(world.scratch, { config: ['MaxSessions 0'] });
  copyFileSync(world.sshd.authorizedKeys, jump.authorizedKeys);
  const MAIN_SSH_JUMP = `${jump.user}@127.0.0.1:${jump.port}`;

  await world.restart({ env: { MAIN_SSH_JUMP, MAIN_SSH_JUMP_HOST_KEY: world.sshd.fingerprint } });
  assertHolds(await refusal(world), jump.fingerprint, world.sshd.fingerprint, 'MAIN_SSH_JUMP_HOST_KEY');
  await assertNeverLoggedIn(jump);

  await world.restart({ env: { MAIN_SSH_JUMP_HOST_KEY: jump.fingerprint, MAIN_SSH_HOST_KEY: jump.fingerprint } });
  assertHolds(await refusal(world), world.sshd.fingerprint, 'MAIN_SSH_HOST_KEY');

  await world.restart({ env: { MAIN_SSH_HOST_KEY: world.sshd.fingerprint } });
  await assertWorks(world);

  await world.restart({ env: { MAIN_SSH_PORT: await freePort() } });
  assert.match(await refusal(world), /jump host .* could not connect/);
});
