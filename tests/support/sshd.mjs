// A real OpenSSH server on loopback, for the account that runs the tests, with keys and a HOME of its own.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { CHECKOUT } from './build.mjs';
import { freePort } from './ports.mjs';

export function fingerprintOf(publicKeyFile) {
  const key = Buffer.from(readFileSync(publicKeyFile, 'utf8').split(' ')[1], 'base64');
  return `SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;
}

/** The settings that make `host` (a prefix such as MAIN) reach a server, directly or through another port. */
export function sshSettings(host, server, port = server.port) {
  return {
    [`${host}_SSH_HOST`]: '127.0.0.1',
    [`${host}_SSH_PORT`]: port,
    [`${host}_SSH_USER`]: server.user,
    [`${host}_SSH_HOST_KEY`]: server.fingerprint,
  };
}

/** `config` holds sshd_config lines, which win over the defaults; `env` is given to each session. */
export async function startSshd(scratch, { config = [], env = {} } = {}) {
  const port = await freePort();
  const dir = scratch.folder(`sshd-${port}`, 0o700);
  const variables = Object.entries({ HOME: scratch.folder('home'), ...scratch.mark, ...env });
  const setEnv = `SetEnv ${variables.map(([name, value]) => `"${name}=${value}"`).join(' ')}`;
  let program;

  const sshd = {
    port,
    dir,
    user: userInfo().username,
    key: join(dir, 'client_key'),
    authorizedKeys: join(dir, 'authorized_keys'),
    get log() {
      return program.stderr;
    },
    async start() {
      program = scratch.start(join(CHECKOUT, 'scripts/scratch-sshd'), [dir, String(port), setEnv, ...config]);
      await program.ready(() => program.stderr.includes('Server listening'));
      sshd.fingerprint = fingerprintOf(join(dir, 'host_key.pub'));
    },
    /** Stops listening. Open sessions go on; a relay can cut those. */
    stop: () => program.stop(),
  };
  await sshd.start();
  return sshd;
}
