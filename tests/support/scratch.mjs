// A scratch folder and the processes started in it. Neither outlives the test, even a killed one: see ./janitor.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { CHECKOUT } from './build.mjs';
import { waitFor } from './wait.mjs';

const STOP_TIMEOUT_MS = 30_000;

/** A started program. `stdout` and `stderr` hold what it has printed so far. */
class Program {
  stdout = '';
  stderr = '';

  constructor(child) {
    this.child = child;
    this.pid = child.pid;
    child.stdout.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    child.stdin.on('error', () => {}); // A program need not read its input.
    child.on('error', (error) => (this.stderr += error.message));
    this.exited = new Promise((resolve) => child.once('exit', resolve).once('error', resolve));
    this.closed = new Promise((resolve) => child.once('close', resolve));
  }

  get running() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  get outcome() {
    return { status: this.child.exitCode, signal: this.child.signalCode, stdout: this.stdout, stderr: this.stderr };
  }

  /** Waits until `probe` is truthy. If the program ends first, fails with what it printed. */
  ready(probe, options) {
    const name = this.child.spawnargs.join(' ');
    const alive = () => {
      if (!this.running) throw new Error(`${name} ended early:\n${this.stdout}${this.stderr}`);
      return probe();
    };
    return waitFor(name, alive, options);
  }

  async stop(signal = 'SIGTERM') {
    this.child.kill(signal);
    const impatience = setTimeout(() => this.child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    await this.exited;
    clearTimeout(impatience);
    // Its children may hold the pipes open, so 'close' may never come; one more turn reads its last words.
    await new Promise(setImmediate);
    return this.outcome;
  }
}

export class Scratch {
  #janitor;

  constructor() {
    // Not TMPDIR: the path must be short enough for Unix sockets, and open to the other accounts of a root test.
    this.dir = realpathSync(mkdtempSync('/tmp/jisr-'));
    chmodSync(this.dir, 0o755);
    /** Whatever inherits these variables is killed at the end, wherever it has moved. */
    this.mark = { SCRATCH_OF_TEST: this.dir };
    this.#janitor = spawn(join(CHECKOUT, 'tests/support/janitor'), [this.dir], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.#janitor.stdin.on('error', () => {}).unref();
    this.#janitor.unref();
  }

  /** Makes a subfolder and returns its path. */
  folder(name, mode = 0o755) {
    const path = join(this.dir, name);
    mkdirSync(path, { recursive: true });
    chmodSync(path, mode);
    return path;
  }

  /** The whole environment of a started program: of the user's own, only PATH. */
  environment(extra) {
    return { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, HOME: this.dir, LANG: 'C.UTF-8', ...this.mark, ...extra };
  }

  /** Starts a program. Options are those of child_process.spawn, but `env` adds to environment(). */
  start(command, args = [], { env, ...options } = {}) {
    const child = spawn(command, args, { cwd: this.dir, ...options, env: this.environment(env), detached: true });
    if (child.pid) {
      this.#janitor.stdin.write(`+${child.pid}\n`);
      child.once('close', () => this.#janitor.stdin.write(`-${child.pid}\n`));
    }
    return new Program(child);
  }

  /** Runs a program to its end: { status, signal, stdout, stderr }. */
  async run(command, args, { input, ...options } = {}) {
    const program = this.start(command, args, options);
    program.child.stdin.end(input);
    await program.closed;
    return program.outcome;
  }

  /** Runs a program that must succeed, and returns its output. */
  async output(command, args = [], options = {}) {
    const { status, signal, stdout, stderr } = await this.run(command, args, options);
    if (status !== 0)
      throw new Error(`${command} ${args.join(' ')} ended with ${signal ?? status}:\n${stdout}${stderr}`);
    return stdout;
  }

  async close() {
    if (this.#janitor.stdin.writableEnded) return;
    this.#janitor.ref();
    this.#janitor.stdin.end();
    await once(this.#janitor, 'exit');
  }
}
