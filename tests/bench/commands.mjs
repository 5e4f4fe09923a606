// What shell_read adds to a bare shell on the target, and the gateway's memory after a gigabyte of output.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { startWorld } from '../support/world.mjs';
import { median, milliseconds, peakMiB } from './lib/measure.mjs';

const ROUNDS = Number(process.env.ROUNDS ?? 500);

/** From a small parent, since forking Node costs more than the shell does. */
function bare(shell) {
  const loop = `for ((i = 0; i < ${ROUNDS}; i++)); do a=$EPOCHREALTIME; ${shell} -c true; echo $a $EPOCHREALTIME; done`;
  const lines = execFileSync('bash', ['--norc', '-c', loop], {
    encoding: 'utf8',
    env: { PATH: '/usr/bin:/bin' },
  }).trim();
  return median(lines.split('\n').map((line) => (line.split(' ')[1] - line.split(' ')[0]) * 1000));
}

const world = await startWorld({ files: { 'a.txt': 'a', '.env': 'A=b' } });
try {
  const read = () => world.call('file_read', { path: 'a.txt' });
  const running = (command) => async () => assert.equal((await world.call('shell_read', { command })).exit_code, 0);
  const [run, script] = [running('true'), running('true;')];
  await read();
  const first = await milliseconds(run);
  const [reads, runs, scripts] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    reads.push(await milliseconds(read));
    runs.push(await milliseconds(run));
    scripts.push(await milliseconds(script));
  }
  const [floor, whole, sh] = [median(reads), median(runs), bare('sh')];
  const command = 'yes 0123456789abcde | head -c 1000000000';
  const flood = await milliseconds(async () =>
    assert.ok((await world.call('shell_read', { command })).stdout_omitted > 999e6),
  );
  const peak = peakMiB(world.gateway.pid);
  const figures = {
    'first shell_read, with the scan (ms)': first,
    'file_read of one byte: the way there and back (ms)': floor,
    'shell_read of true (ms)': whole,
    'shell_read of a script, through bash (ms)': median(scripts),
    'bare sh -c true (ms)': sh,
    'bare bash -c true (ms)': bare('bash'),
    'a program adds to a bare sh (ms)': whole - floor - sh,
    'a script adds to a bare sh (ms)': median(scripts) - floor - sh,
    '1 GB of output (ms)': flood,
    "the gateway's peak memory (MiB)": peak,
  };
  for (const [name, value] of Object.entries(figures)) console.log(`${value.toFixed(2).padStart(9)}  ${name}`);
} finally {
  await world.close();
}
