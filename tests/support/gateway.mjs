// The program under test: its .env file, its command line and its server.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { JISR } from './build.mjs';
import { http } from './client.mjs';

export class Gateway {
  #scratch;
  #faults;
  #env;
  #server = null;
  #earlierLog = '';
  settings = {};

  constructor(scratch, faults, env) {
    this.#scratch = scratch;
    this.#faults = faults;
    this.#env = { ...faults.env, ...env };
    this.envFile = join(scratch.dir, '.env');
  }

  get url() {
    return `http://127.0.0.1:${this.settings.JISR_MCP_PORT}`;
  }

  get pid() {
    return this.#server?.pid;
  }

  /** All that the server has printed, across restarts. */
  get log() {
    return this.#earlierLog + (this.#server ? this.#server.stdout + this.#server.stderr : '');
  }

  /** Changes settings in the .env file; null or undefined removes one. */
  configure(changes) {
    Object.assign(this.settings, changes);
    const lines = Object.entries(this.settings).filter(([, value]) => value !== undefined && value !== null);
    writeFileSync(this.envFile, lines.map(([name, value]) => `${name}=${value}\n`).join(''), { mode: 0o600 });
  }

  /** Starts a verb and leaves it running; see Scratch.start. */
  spawn(args, options = {}) {
    return this.#scratch.start(JISR, this.#arguments(args), { ...options, env: { ...this.#env, ...options.env } });
  }

  /** Runs a verb: { status, stdout, stderr }. */
  async run(args, { input, ...options } = {}) {
    const program = this.spawn(args, options);
    program.child.stdin.end(input);
    await program.closed;
    this.#faults.inspect(`jisr ${args.join(' ')}`, program.outcome, program.outcome.signal === null);
    return program.outcome;
  }

  /** The output of a verb that must succeed. */
  async output(args, options) {
    const { status, signal, stdout, stderr } = await this.run(args, options);
    if (status !== 0) throw new Error(`jisr ${args.join(' ')} ended with ${signal ?? status}:\n${stdout}${stderr}`);
    return stdout;
  }

  setPassword(password) {
    const env = this.#scratch.environment(this.#env);
    execFileSync(JISR, this.#arguments(['password']), { input: `${password}\n`, env, stdio: 'pipe' });
  }

  async start(args = []) {
    this.#server = this.spawn(['serve', ...args]);
    await this.#server.ready(() => http(`${this.url}/healthz`).catch(() => false));
  }

  async stop(signal = 'SIGTERM') {
    if (!this.#server) return;
    const outcome = await this.#server.stop(signal);
    this.#faults.inspect(
      'jisr serve',
      outcome,
      signal === 'SIGKILL' ? outcome.signal === signal : outcome.status === 0,
    );
    this.#earlierLog = this.log;
    this.#server = null;
  }

  #arguments(args) {
    return ['--env-file', this.envFile, ...args];
  }
}
