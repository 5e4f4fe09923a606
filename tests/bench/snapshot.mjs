// shell_run of `true` through MCP and SSH, over a scope of 100,000 small files. Each call takes a snapshot, and compares
// the tree with it afterwards; the command notes when it starts, which parts the two.
import { setTimeout as sleep } from 'node:timers/promises';
import { startWorld } from '../support/world.mjs';
import { median } from './lib/measure.mjs';

const FILES = 100_000;
const ROUNDS = Number(process.env.ROUNDS ?? 9);
const SETTLING_MS = 2500;

const world = await startWorld();
try {
  for (let index = 0; index < FILES; index++)
    world.write(`app/m${index % 50}/p${Math.floor(index / 50) % 50}/File${index}.php`, `<?php // ${index}\n`);
  await sleep(SETTLING_MS);
  const chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell'] });
  const timed = async (command = '') => {
    const start = Date.now();
    const { stdout } = await world.call('shell_run', { chain_id, again: true, command: `date +%s%3N; ${command}` });
    return { snapshot: Number(stdout) - start, call: Date.now() - start };
  };
  const typical = async (command) => {
    const samples = [];
    while (samples.length < ROUNDS) samples.push(await timed(command));
    const middle = (key) => median(samples.map((sample) => sample[key]));
    return { snapshot: middle('snapshot'), call: middle('call') };
  };
  console.log('Milliseconds until the command starts, and for the whole call');
  console.table({ first: await timed(), unchanged: await typical(), 'one changed': await typical('echo >> note') });
} finally {
  await world.close();
}
