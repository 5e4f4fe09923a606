// Finds the processes that a test's commands started, by a number that only they have among their arguments.
import { randomInt } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';

/** A number of seconds for `sleep`: about a minute, and unlike any other process's. */
export const uniqueSleep = () => `60.${randomInt(1e8, 1e9)}`;

function describe(pid) {
  try {
    const [state, parent] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').pop().split(' ');
    const argv = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
    return [{ pid: Number(pid), parent: Number(parent), state, argv }];
  } catch {
    return [];
  }
}

/** [{ pid, parent, state, argv }] of each `sleep seconds`. */
export const sleepers = (seconds) =>
  readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap(describe)
    .filter(({ argv }) => argv[0] === 'sleep' && argv[1] === seconds);
