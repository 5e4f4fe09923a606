// A long run of mixed calls, with cut links and restarts. It fails on a wrong answer, a lost change, or growth.
// Usage: node tests/soak/mixed.mjs [MINUTES [SEED]]
import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { SANITIZED } from '../support/build.mjs';
import { textOf } from '../support/client.mjs';
import { seeded } from '../support/seeded.mjs';
import { usageOf } from '../support/usage.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';
import { READS, REFUSALS, SCHEMA, SITE, chooseWrite } from './traffic.mjs';

const minutes = Number(process.argv[2] ?? 20);
const seed = process.argv[3] ?? String(Date.now());

const PAUSE_MS = 200;
const READS_A_ROUND = 8;
const ROUNDS_A_CHAIN = 40;
const ROUNDS_A_STRIKE = 10;
const GROWTH_ALLOWED = { heap: 3, descriptors: 2, threads: 4 };

const STRIKES = {
  cuts: (world) => world.relay.cut(),
  restarts: (world) => world.restart(),
  kills: (world) => world.restart({ signal: 'SIGKILL' }),
};

// A new process hides the leaks of the old one, so each is watched only while nothing ends it.
const PHASES = [
  { share: 0.3, strikes: ['cuts', 'restarts', 'kills'], watched: [] },
  { share: 0.4, strikes: ['cuts'], watched: ['gateway'] },
  { share: 0.3, strikes: [], watched: ['gateway', 'runner'] },
];

const random = seeded(seed);
const counts = { calls: 0, changes: 0, interrupted: 0, 'chains undone': 0, cuts: 0, restarts: 0, kills: 0 };
const samples = { gateway: [], runner: [] };
const recorded = new Set();

const world = await startWorld({
  relay: true,
  files: SITE,
  async prepare({ scratch, path, write }) {
    await scratch.output('sqlite3', [path('shop.sqlite'), SCHEMA]);
    write('.env', `DB_CONNECTION=sqlite\nDB_DATABASE=${path('shop.sqlite')}\n`);
  },
  env: ({ path }) => ({ MAIN_APP_ENV: path('.env') }),
});

const workFiles = () =>
  Object.fromEntries(readdirSync(world.path('work')).map((name) => [name, world.read(`work/${name}`)]));

/** The result, or null if a strike took the answer away. */
async function attempt(tool, args, struck) {
  counts.calls++;
  const result = await world.raw(tool, args).catch((error) => assert.ok(struck, error));
  if (result && !result.isError) return result.structuredContent;
  if (result) assert.match(textOf(result), struck ? /^(outcome_unknown|unreachable|timeout):/ : /^$/);
  return null;
}

async function read(struck) {
  const [tool, args, check] = random.pick(READS);
  const result = await attempt(tool, args, struck);
  if (result) check(result);
}

/** The chain's changes that no round has seen yet, once none is pending, less the dump before its first command. */
async function newChanges(chain_id) {
  const { changes } = await waitFor('the ledger to settle', async () => {
    const page = await world.call('change_read', { chain_id });
    return page.changes.every(({ state }) => state !== 'pending') && page;
  });
  return changes.map(({ change_id }) => change_id).filter((id) => !recorded.has(id) && !id.endsWith('-dump'));
}

/** One write among reads, and perhaps a strike while they are under way. */
async function round(chain_id, strike) {
  const before = workFiles();
  const [tool, args, after] = chooseWrite(random, before, `<${counts.calls}>`);
  const [result] = await Promise.all([
    attempt(tool, { ...args, chain_id, again: true }, strike),
    strike && sleep(random.below(25)).then(() => STRIKES[strike](world)),
    ...Array.from({ length: READS_A_ROUND }, () => read(strike)),
  ]);
  if (strike) counts[strike]++;
  if (!result) counts.interrupted++;

  const ids = await newChanges(chain_id);
  const where = `${tool} ${JSON.stringify(args).slice(0, 100)} (strike: ${strike})`;
  if (result) assert.deepEqual(ids, [result.change_id], `the ledger lacks ${where}`);
  // A command that was cut off is recorded whether or not it got as far as its write.
  const allowed = ids.length === 0 ? [before] : !result && tool === 'shell_run' ? [before, after] : [after];
  assert.ok(
    allowed.some((files) => isDeepStrictEqual(files, workFiles())),
    `the files and the ledger disagree after ${where}`,
  );
  for (const id of ids) recorded.add(id);
  counts.changes += ids.length;
  counts.calls++;
  await world.refused(...random.pick(REFUSALS));
}

/** The runner is the oldest process of that name in this world; its helpers come later. */
function runnerPid() {
  const started = (pid) => {
    try {
      const [program] = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
      if (!program.startsWith(world.store)) return [];
      return [{ pid, at: Number(readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').pop().split(' ')[19]) }];
    } catch {
      return [];
    }
  };
  const [oldest] = readdirSync('/proc')
    .flatMap(started)
    .sort((one, other) => one.at - other.at);
  return oldest.pid;
}

/** One chain, which is then either delivered or undone whole. */
async function shift({ strikes, watched }, end) {
  const atStart = workFiles();
  const chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell'] });
  for (let done = 0; done < ROUNDS_A_CHAIN && Date.now() < end; done++) {
    await round(chain_id, strikes.length > 0 && random.below(ROUNDS_A_STRIKE) === 0 ? random.pick(strikes) : undefined);
    await sleep(PAUSE_MS);
    for (const name of watched) samples[name].push(usageOf(name === 'gateway' ? world.gateway.pid : runnerPid()));
  }
  if (random.below(2)) return world.chain({ chain_id, until: 'DONE' });
  await world.call('chain_return', { chain_id, action: 'abort', reason: 'The owner wants it back.', undo: true });
  assert.ok(isDeepStrictEqual(workFiles(), atStart), `undoing ${chain_id} did not bring the files back`);
  counts['chains undone']++;
}

/** Compares the medians of the second and the last fifth of the samples. In the first, caches fill. */
function checkFlat(name) {
  const fifth = Math.floor(samples[name].length / 5);
  const growing = Object.entries(GROWTH_ALLOWED).filter(([measure, allowed]) => {
    const medians = [0, 1, 2, 3, 4].map((part) => {
      const values = samples[name].slice(part * fifth, (part + 1) * fifth).map((sample) => sample[measure]);
      return values.sort((one, other) => one - other)[fifth >> 1];
    });
    console.log(`${name} ${measure}, by fifths: ${medians.map((value) => Number(value.toFixed(1))).join(', ')}`);
    return medians[4] - medians[1] > allowed;
  });
  return growing.map(([measure]) => `${name} ${measure}`);
}

async function checkRecords() {
  await world.gateway.stop('SIGKILL');
  const ask = (sql) => world.scratch.output('sqlite3', [join(world.state, 'jisr.db'), sql]);
  assert.equal(await ask('PRAGMA integrity_check'), 'ok\n');
  const kept = new Set((await ask('SELECT change_id FROM changes')).split('\n'));
  assert.deepEqual(
    [...recorded].filter((id) => !kept.has(id)),
    [],
  );
}

console.log(`${minutes} minutes of mixed calls, seed ${seed}`);
try {
  for (const phase of PHASES) {
    const end = Date.now() + phase.share * minutes * 60_000;
    while (Date.now() < end) await shift(phase, end);
    console.log(
      Object.entries(counts)
        .map(([name, count]) => `${count} ${name}`)
        .join(', '),
    );
  }
  const growing = Object.keys(samples).flatMap(checkFlat);
  await checkRecords();
  assert.ok(SANITIZED || growing.length === 0, `these grew: ${growing.join(', ')}`);
  console.log(SANITIZED ? 'Nothing was lost. Growth is not judged under a sanitizer.' : 'Nothing was lost or grew.');
} finally {
  await world.close();
}
