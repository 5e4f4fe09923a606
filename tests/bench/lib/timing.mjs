// Times rows of tool calls through HTTP, stdio and `jisr call`, at a usual size and at ten times that.
// ROWS='redis git_write' picks the rows whose tool or size holds one of those words.
//
// A row has `tool`, and:
//   size    what the usual size is; `fixed` instead names a call that has no size, and is timed once
//   scope   the scope of the row's own chain; without it there is no chain
//   setup   runs once for each scale, before any chain
//   args    gives the arguments of one call; what it does first is not timed
//   check   throws unless the result is right
//   waits   the time includes the job that the call may become
//   bare    shell text that does the same without Jisr
// The functions are given the fixtures, and { world, scale, serial, call, chain, chain_id }: `serial` differs for each
// call, and `call` and `chain` act for the grant that is being timed.
import assert from 'node:assert/strict';
import { walkChain } from '../../support/chain.mjs';
import { figure, finished, median, milliseconds, printTable, stdioClient } from './measure.mjs';
import { ALL_ROWS } from './rows/all.mjs';

const MOST_ROUNDS = 9;
/** A cell takes no further pair of rounds once it has had this long. */
const CELL_MS = 600;

let serial = 0;

async function openInterfaces(world) {
  const stdio = await stdioClient(world.gateway.spawn(['stdio']));
  const piped = async (tool, args) => (await stdio(tool, args)).structuredContent;
  const verb = async (tool, args) =>
    JSON.parse(await world.gateway.output(['call', tool, '-'], { input: JSON.stringify(args) }));
  return [
    { name: 'HTTP', timed: world.call, call: world.call },
    { name: 'stdio', timed: piped, call: piped },
    { name: 'jisr call', timed: verb, call: piped },
  ];
}

async function medianOf(sample) {
  const began = performance.now();
  const samples = [await sample()];
  while (samples.length < MOST_ROUNDS && performance.now() - began < CELL_MS)
    samples.push(await sample(), await sample());
  return median(samples);
}

async function timeCall(row, { timed, call }, context) {
  const it = { ...context, serial: ++serial };
  const { chain_id } = it;
  const args = { chain_id, ...(await row.args?.(it)) };
  let result;
  const elapsed = await milliseconds(async () => {
    result = await timed(row.tool, args);
    if (row.waits) result = await finished(call, result);
  });
  try {
    assert.ok(!result.repeated && (!result.exit_code || result.state === 'stopped'));
    await row.check(result, { ...it, args });
  } catch (cause) {
    throw new Error(`${row.tool} gave a wrong result: ${JSON.stringify(result).slice(0, 2000)}`, { cause });
  }
  return elapsed;
}

async function timeCell(row, way, context, warmsUp) {
  const { call } = way;
  const approve = (id) => context.world.gateway.output(['approve', id]);
  const chain = (options) => walkChain(call, approve, { task: `Be timed, time ${++serial}`, ...options });
  const chain_id = row.scope && (await chain({ scope: row.scope(context) }));
  const sample = () => timeCall(row, way, { ...context, call, chain, chain_id });
  if (warmsUp) await sample();
  const elapsed = await medianOf(sample);
  if (chain_id) await call('chain_return', { chain_id, action: 'abort', reason: 'It has been timed.' });
  return elapsed;
}

async function assertEveryToolHasARow(world) {
  const { tools } = await world.rpc('tools/list');
  const missing = tools.map(({ name }) => name).filter((name) => !ALL_ROWS.some(({ tool }) => tool === name));
  assert.deepEqual(missing, [], 'These tools need a row in tests/bench/lib/rows.');
}

/** Prints the table. `timeBare` gives the milliseconds of a row's `bare` text, which then has columns of its own. */
export async function timeRows(world, rows, { fixtures, timeBare } = {}) {
  await assertEveryToolHasARow(world);
  const ways = await openInterfaces(world);
  const words = process.env.ROWS?.match(/\S+/g) ?? [''];
  const table = [];
  for (const row of rows) {
    const size = row.size ?? row.fixed;
    if (!words.some((word) => `${row.tool} ${size}`.includes(word))) continue;
    const columns = [];
    for (const scale of row.size ? [1, 10] : [1]) {
      const context = { ...fixtures, world, scale };
      await row.setup?.(context);
      const bare = timeBare ? [await medianOf(() => timeBare(row.bare(context)))] : [];
      const cells = [];
      for (const way of ways) cells.push(await timeCell(row, way, context, !timeBare && way === ways[0]));
      columns.push([...cells, ...bare]);
    }
    const [usual, tenfold] = columns;
    table.push([`\`${row.tool}\``, size, ...usual.flatMap((ms, index) => [ms, tenfold?.[index]].map(figure))]);
  }
  const names = [...ways.map(({ name }) => name), ...(timeBare ? ['Bare command'] : [])];
  printTable(['Median ms', 'Usual size', ...names.flatMap((name) => [name, '×10'])], table);
}
