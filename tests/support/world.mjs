// A whole installation in a scratch folder: a site, a real sshd in front of it, and `jisr serve` with a token.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { walkChain } from './chain.mjs';
import { mcpClient } from './client.mjs';
import { Faults } from './faults.mjs';
import { Gateway } from './gateway.mjs';
import { freePort } from './ports.mjs';
import { startRelay } from './relay.mjs';
import { Scratch } from './scratch.mjs';
import { sshSettings, startSshd } from './sshd.mjs';

const PASSWORD = 'a long walk over the bridge';

/** Once it is open, it also has the members of assistant(), for the token named "tests". */
export class World {
  #hasPassword = false;

  constructor({ processEnv } = {}) {
    this.scratch = new Scratch();
    this.faults = new Faults(this.scratch);
    this.dir = this.scratch.dir;
    this.root = this.scratch.folder('site');
    this.home = this.scratch.folder('home');
    this.store = join(this.dir, 'store');
    this.state = join(this.dir, 'state');
    this.gateway = new Gateway(this.scratch, this.faults, { HOME: this.home, ...processEnv });
  }

  /** The gateway's origin, with no final slash. */
  get url() {
    return this.gateway.url;
  }

  get mcpUrl() {
    return `${this.url}/mcp`;
  }

  /** The owner's password. Hashing it is slow on purpose, so it is set only when a test first asks for it. */
  get password() {
    if (!this.#hasPassword) this.gateway.setPassword(PASSWORD);
    this.#hasPassword = true;
    return PASSWORD;
  }

  path = (path) => resolve(this.root, path);

  /** Pass null as the encoding to get bytes. */
  read = (path, encoding = 'utf8') => readFileSync(this.path(path), encoding);

  write = (path, data, options) => {
    mkdirSync(dirname(this.path(path)), { recursive: true });
    writeFileSync(this.path(path), data, options);
  };

  jisr = (args, options) => this.gateway.run(args, options);

  /** { token, call, refused, raw, rpc, post, chain } for the holder of `token`; see client.mjs and chain.mjs. */
  assistant(token) {
    const client = mcpClient(this.mcpUrl, token);
    const grant = (chain_id) => this.gateway.output(['approve', chain_id]);
    return {
      ...client,
      chain: (options) => walkChain(client.call, grant, { scope: [`path:${this.root}`], ...options }),
    };
  }

  /** The same for a new token, which is a grant of its own. */
  async newAssistant(name, { readOnly = false } = {}) {
    const token = await this.gateway.output(['token', 'create', name, ...(readOnly ? ['--read-only'] : [])]);
    return this.assistant(token.trim());
  }

  /** `env` changes settings; null removes one. */
  async restart({ signal, env } = {}) {
    await this.gateway.stop(signal);
    this.gateway.configure(env);
    await this.gateway.start();
  }

  /** Starts the gateway on the target that `reach` prepares and returns the settings of. */
  async open({ env = {}, files = {}, prepare, serve = true }, reach) {
    try {
      const target = await reach();
      for (const [path, data] of Object.entries(files)) this.write(path, data);
      await prepare?.(this);
      this.gateway.configure({
        JISR_MCP_PORT: await freePort(),
        JISR_STATE_DIR: this.state,
        JISR_START_SCAN: 'off', // so that a test's own first call is the host's first contact
        MAIN_ROOTS: this.root,
        MAIN_STORE: this.store,
        ...target,
      });
      this.gateway.configure(typeof env === 'function' ? await env(this) : env);
      Object.assign(this, await this.newAssistant('tests'));
      if (serve) await this.gateway.start();
      return this;
    } catch (error) {
      this.relay?.close();
      await this.scratch.close();
      throw error;
    }
  }

  /** Fails if any process under test crashed, leaked or was reported by a sanitizer. */
  async close() {
    if (this.closed) return;
    this.closed = true;
    try {
      this.relay?.resume();
      await this.gateway.stop();
      this.relay?.close();
      await this.faults.settle();
      this.faults.assertNone();
    } finally {
      await this.scratch.close();
    }
  }
}

/**
 * Options, all optional:
 *   env         settings for .env, or a function from the world to them
 *   files       the site: { path: content }
 *   prepare     a function of the world, run before the gateway starts
 *   sshd        sshd_config lines
 *   targetEnv   variables of each SSH session; processEnv: those of the gateway's process
 *   local       use the host `local`, with no sshd
 *   relay, rtt  put world.relay between the gateway and sshd; with that many milliseconds a round trip
 *   serve       false leaves the gateway stopped
 */
export function startWorld(options = {}) {
  const { sshd: config, targetEnv, local, relay, rtt } = options;
  const world = new World(options);
  return world.open(options, async () => {
    if (local) return { MAIN_SSH_HOST: 'local' };
    world.sshd = await startSshd(world.scratch, { config, env: { ...world.faults.env, ...targetEnv } });
    if (relay || rtt) world.relay = await startRelay(world.sshd.port, { rtt });
    return { BRIDGE_SSH_KEY: world.sshd.key, ...sshSettings('MAIN', world.sshd, world.relay?.port) };
  });
}
