// What a process holds, as Linux reports it.
import { readFileSync, readdirSync, writeFileSync } from 'node:fs';

/** Sizes are in MiB. `heap` is the resident memory that no file backs, and `peak` the most that was ever resident. */
export function usageOf(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const field = (name) => Number(status.match(new RegExp(`^${name}:\\s*(\\d+)`, 'm'))[1]);
  return {
    heap: field('RssAnon') / 1024,
    peak: field('VmHWM') / 1024,
    threads: field('Threads'),
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
  };
}

/** Makes `peak` start again from what is resident now. */
export const forgetPeak = (pid) => writeFileSync(`/proc/${pid}/clear_refs`, '5');
