// A small read beside heavy work on the same host, and one gateway with a hundred connected hosts.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { sshSettings } from '../support/sshd.mjs';
import { startWorld } from '../support/world.mjs';
import { figure, inFlight, median, milliseconds, printTable, residentMiB, sourceText } from './lib/measure.mjs';

const SMALL = sourceText(4 << 10);
const [FILES, HOSTS, READS, IDLE_MS] = [20_000, 100, 300, 10_000];

async function besideHeavyWork() {
  const world = await startWorld({ files: { 'small.php': SMALL } });
  for (let index = 0; index < FILES; index++) world.write(`tree/${index % 200}/${index}.php`, `${index}${SMALL}`);
  const chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell'] });
  const work = {
    nothing: () => sleep(50),
    'a command that prints 200 MB': () => world.call('shell_read', { command: 'yes | head -c 200M' }),
    'a search of 20,000 files': () => world.call('file_search', { pattern: 'absent' }),
    'a snapshot of 20,000 files': () => world.call('shell_run', { chain_id, command: 'true', again: true }),
  };
  const read = async () => assert.equal((await world.call('file_read', { path: 'small.php' })).content, SMALL);

  await inFlight(1, 2000, read);
  const rows = [];
  for (const [name, once] of Object.entries(work)) {
    await once();
    const samples = [];
    const heavy = (async () => {
      while (samples.length < READS) await once();
    })();
    for (; samples.length < READS; await sleep(3)) samples.push(await milliseconds(read));
    await heavy;
    rows.push([name, figure(median(samples))]);
  }
  printTable(['A 4 KiB read beside', 'Median ms'], rows);
  await world.close();
}

async function manyHosts() {
  const names = Array.from({ length: HOSTS }, (_, index) => `h${index}`);
  const settingsOf = (world, prefix) => ({
    ...sshSettings(prefix, world.sshd),
    [`${prefix}_ROOTS`]: world.root,
    [`${prefix}_STORE`]: world.store,
  });
  const env = (world) =>
    Object.assign({ JISR_HOSTS: names.join() }, ...names.map((name) => settingsOf(world, name.toUpperCase())));
  const world = await startWorld({ files: { 'small.php': SMALL }, env });
  const { pid } = world.gateway;
  const memory = [];
  for (const host of names) {
    assert.equal((await world.call('file_read', { host, path: 'small.php' })).content, SMALL);
    memory.push(residentMiB(pid));
  }

  const ticks = () =>
    readFileSync(`/proc/${pid}/stat`, 'utf8')
      .split(' ')
      .slice(13, 15)
      .reduce((sum, field) => sum + Number(field), 0);
  const before = ticks();
  await sleep(IDLE_MS);
  printTable(
    ['Connected hosts', 'Gateway memory, MiB', 'Processor time in 10 idle seconds, ms'],
    [
      [1, figure(memory[0]), ''],
      [HOSTS, figure(residentMiB(pid)), (ticks() - before) * 10],
    ],
  );
  await world.close();
}

await besideHeavyWork();
await manyHosts();
