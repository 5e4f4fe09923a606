// run.mjs [--build DIR]... [--vm] [WORD...]
// Runs the unit and end-to-end tests on each build, or the VM tests, and ends with one line of totals. Given words,
// it runs only the files whose path holds one. With CI=true, a skip that could have been avoided is a failure.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync, readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { CHECKOUT } from './support/build.mjs';
import { UNAVOIDABLE } from './support/needs.mjs';
import { Scratch } from './support/scratch.mjs';
import { bootMachine } from './vm/machine.mjs';

const FILES_AT_ONCE = 2;
const FILE_TIMEOUT_MS = 15 * 60_000;
const UNIT_ENV = { G_DEBUG: 'fatal-criticals', G_SLICE: 'always-malloc', UBSAN_OPTIONS: 'print_stacktrace=1' };

const { values: options, positionals: words } = parseArgs({
  options: { build: { type: 'string', multiple: true, default: ['build'] }, vm: { type: 'boolean' } },
  allowPositionals: true,
});
const scratch = new Scratch();
const totals = { passed: 0, failed: 0, skipped: 0 };
const failedFiles = [];

function filesIn(folder, ending) {
  if (!existsSync(folder)) return [];
  const paths = readdirSync(folder).map((name) => join(folder, name));
  return paths.filter((path) => path.endsWith(ending) && (!words.length || words.some((word) => path.includes(word))));
}

function unitJobs(build) {
  return filesIn('tests/unit', '.c').map((file) => ({
    name: `${file} (${build})`,
    command: [join(build, file.replace(/\.c$/, '')), '--tap'],
    env: { JISR_BUILD: build, ...UNIT_ENV },
  }));
}

function nodeJobs(folder, build, env) {
  return filesIn(folder, '.test.mjs').map((file) => ({
    name: `${file} (${build})`,
    command: [process.execPath, '--test', '--test-reporter=tap', file],
    env: { JISR_BUILD: build, ...env },
  }));
}

/** GTest and node:test both speak TAP. The latter also reports each suite, which is not a test of its own. */
function readTap(output) {
  const tally = { passed: 0, failed: 0, skips: [] };
  const results = output.matchAll(/^ *(not )?ok \d+(.*)(\n.*---\n.*\n *type: 'suite')?/gm);
  for (const [, failed, title, suite] of results) {
    if (/ # (SKIP|TODO)/.test(title)) tally.skips.push(title.replace(/^[ -]+/, ''));
    else if (failed) tally.failed++;
    else if (!suite) tally.passed++;
  }
  return tally;
}

/** Output goes to a file, since a pipe would stay open for as long as any process that a test left behind. */
async function execute({ name, command: [program, ...args], env }) {
  const log = join(scratch.dir, name.replaceAll('/', '-'));
  const fd = openSync(log, 'w');
  const child = spawn(program, args, {
    env: { ...process.env, ...env },
    stdio: ['ignore', fd, fd],
    timeout: FILE_TIMEOUT_MS,
  });
  closeSync(fd);
  const [status, signal] = await once(child, 'exit').catch((error) => [error.message]);
  return { ending: child.killed ? 'a timeout' : (signal ?? status), output: readFileSync(log, 'utf8') };
}

async function runJob(job) {
  const started = Date.now();
  const { ending, output } = await execute(job);
  const { passed, skips, ...tally } = readTap(output);
  const avoidable = process.env.CI === 'true' ? skips.filter((skip) => !skip.includes(UNAVOIDABLE)) : [];
  const broken = ending !== 0 || passed + skips.length === 0;
  const failed = Math.max(tally.failed, Number(broken)) + avoidable.length;

  totals.passed += passed;
  totals.failed += failed;
  totals.skipped += skips.length - avoidable.length;
  if (failed) failedFiles.push(job.name);
  if (broken || tally.failed) console.log(`${output}\n${job.name} ended with ${ending}.`);
  console.log(`${failed ? 'FAIL' : 'ok  '}  ${job.name}: ${passed} in ${((Date.now() - started) / 1000).toFixed(1)} s`);
  for (const skip of skips) console.log(`      ${avoidable.includes(skip) ? 'must run in CI' : 'skipped'}: ${skip}`);
}

async function runAll(jobs, atOnce) {
  const worker = async () => {
    while (jobs.length) await runJob(jobs.shift());
  };
  await Promise.all(Array.from({ length: atOnce }, worker));
}

process.chdir(CHECKOUT);
if (options.vm) {
  // The files share one server and may stop its services, so they take turns.
  const machine = await bootMachine(scratch);
  await runAll(nodeJobs('tests/vm', 'build', { JISR_VM: JSON.stringify(machine) }), 1);
} else {
  const jobs = options.build.flatMap((build) => [...unitJobs(build), ...nodeJobs('tests/e2e', build)]);
  await runAll(jobs, FILES_AT_ONCE);
}
await scratch.close();

for (const name of failedFiles) console.log(`Failed: ${name}`);
console.log(`${totals.passed} passed, ${totals.failed} failed, ${totals.skipped} skipped`);
process.exitCode = totals.failed > 0 || totals.passed === 0 ? 1 : 0;
