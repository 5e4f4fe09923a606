// Collects sanitizer reports and GLib criticals from every process of a world, the runner included.
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { SANITIZED } from './build.mjs';
import { waitFor } from './wait.mjs';

const FAULT_IN_OUTPUT = /-CRITICAL \*\*|runtime error: |(ERROR|WARNING): \w+Sanitizer/;
const RUNNER_EXIT_MS = 3000;

function readProcess(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch {
    return '';
  }
}

export class Faults {
  #dir;
  #seen = [];

  constructor(scratch) {
    this.#dir = scratch.folder('faults', 0o1777);
    const log = `log_path=${this.#dir}/report:log_exe_name=1`;
    /** For each process under test. */
    this.env = {
      ASAN_OPTIONS: log,
      UBSAN_OPTIONS: `${log}:print_stacktrace=1`,
      TSAN_OPTIONS: `${log}:second_deadlock_stack=1`,
      G_DEBUG: 'fatal-criticals',
      G_SLICE: 'always-malloc',
    };
  }

  /** Notes a process that printed a fault, or did not end as it should have. */
  inspect(name, { status, signal, stderr }, endedWell) {
    if (!endedWell || FAULT_IN_OUTPUT.test(stderr))
      this.#seen.push(`${name} ended with ${signal ?? status}:\n${stderr}`);
  }

  /** A runner reports its leaks as it exits, just after its gateway. One that supervises a job may stay. */
  async settle() {
    if (!SANITIZED) return;
    const isOurRunner = (pid) =>
      readProcess(pid, 'cmdline').split('\0')[0].includes('runner') && readProcess(pid, 'environ').includes(this.#dir);
    const ended = () => !readdirSync('/proc').some(isOurRunner);
    await waitFor('the runners to end', ended, { timeout: RUNNER_EXIT_MS }).catch(() => {});
  }

  assertNone() {
    const reports = readdirSync(this.#dir).map((name) => `${name}:\n${readFileSync(join(this.#dir, name), 'utf8')}`);
    const faults = [...this.#seen, ...reports];
    if (faults.length > 0) throw new Error(faults.join('\n\n'));
  }
}
