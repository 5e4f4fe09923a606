// file_search through MCP and SSH against ripgrep run directly, on a generated tree of 50,000 source files.
// Both read every file: each pattern matches fewer lines than a page holds.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { startWorld } from '../support/world.mjs';
import { median, randomFrom } from './lib/measure.mjs';

const FILES = 50_000;
const ROUNDS = Number(process.env.ROUNDS ?? 15);
const TICK_MS = 10;
const WORDS = 'public function return $this->request if ($user) { } array null string config order item => ;'.split(
  ' ',
);
const CASES = [
  { name: 'text', args: { pattern: 'refundInvoice' }, flags: ['-F'] },
  { name: 'any case', args: { pattern: 'REFUNDinvoice', ignore_case: true }, flags: ['-Fi'] },
  { name: 'regex', args: { pattern: 'function\\s+refund\\w+\\(', regex: true }, flags: [] },
  { name: 'choices', args: { pattern: 'refundInvoice|chargeCard|TODO', regex: true }, flags: [] },
  { name: 'word first', args: { pattern: '\\w+Invoice\\(', regex: true }, flags: [] },
];

const random = randomFrom(1);
const line = () => `    ${Array.from({ length: 2 + random(9) }, () => WORDS[random(WORDS.length)]).join(' ')}\n`;

function makeTree(world) {
  const lines = Array.from({ length: 5000 }, line);
  world.write('.gitignore', '/vendor\n/node_modules\n*.log\n*.min.js\n');
  for (let index = 0; index < FILES; index++) {
    const from = random(4700);
    const rare = index % 1000 === 500 ? 'function refundInvoice() {}\n' : '';
    const path = `app/m${index % 50}/p${Math.floor(index / 50) % 50}/File${index}.php`;
    world.write(path, lines.slice(from, from + 10 + random(200)).join('') + rare);
  }
}

/** Processor time in milliseconds: a process's own, or that of the children it has waited for. */
function processorTime(pid, ofChildren) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  const [user, system] = fields.slice(ofChildren ? 13 : 11);
  return (Number(user) + Number(system)) * TICK_MS;
}

async function runnerPid(world) {
  const { content } = await world.call('file_read', { path: '/proc/self/stat' });
  return Number.parseInt(content, 10);
}

async function timed(samples, pid, ofChildren, work) {
  const [start, used] = [performance.now(), processorTime(pid, ofChildren)];
  const result = await work();
  samples.push({ wall: performance.now() - start, cpu: processorTime(pid, ofChildren) - used });
  return result;
}

const medianWall = (samples) => median(samples.map(({ wall }) => wall));
const meanCpu = (samples) => samples.reduce((sum, { cpu }) => sum + cpu, 0) / samples.length;

const world = await startWorld({ prepare: makeTree });
try {
  const runner = await runnerPid(world);
  const table = {};
  for (const { name, args, flags } of CASES) {
    const [ours, theirs] = [[], []];
    const command = ['--no-config', '--no-require-git', '--hidden', '-n', ...flags, args.pattern, '.'];
    for (let round = 0; round < ROUNDS; round++) {
      const { matches } = await timed(ours, runner, false, () => world.call('file_search', args));
      const { stdout } = await timed(theirs, process.pid, true, () => spawnSync('rg', command, { cwd: world.root }));
      const found = matches.map((match) => `./${match.path}:${match.line}:${match.text}`);
      assert.deepEqual(found.sort(), String(stdout).trim().split('\n').sort());
    }
    table[name] = {
      ms: Math.round(medianWall(ours)),
      'rg ms': Math.round(medianWall(theirs)),
      ratio: Number((medianWall(ours) / medianWall(theirs)).toFixed(2)),
      'cpu ms': Math.round(meanCpu(ours)),
      'rg cpu ms': Math.round(meanCpu(theirs)),
      'cpu ratio': Number((meanCpu(ours) / meanCpu(theirs)).toFixed(2)),
    };
  }
  console.table(table);
} finally {
  await world.close();
}
