// Jisr against its peers, through MCP on stdio, in one run and taking turns. Every reply's content is checked.
import assert from 'node:assert/strict';
import { startWorld } from '../support/world.mjs';
import { CONTENDERS } from './lib/contenders.mjs';
import { figure, inFlight, median, milliseconds, printTable, residentMiB, sourceText } from './lib/measure.mjs';

const TURNS = 5;
/** A turn ends after this many calls, or this long. */
const [TURN_CALLS, TURN_MS] = [100, 250];
const [SMALL, LARGE] = [sourceText(4 << 10), sourceText(256 << 10, 2)];
const NAMES = Object.keys(CONTENDERS).filter((name) => new RegExp(process.env.CONTENDERS ?? '').test(name));

/** A terminal turns line feeds into CRLF, and one peer trims the end. */
const holds = (reply, text) => assert.ok(reply.replaceAll('\r', '').includes(text.trim()));

let serial = 0;
const WORK = {
  'a small program': () => async (one) => holds(await one.run('uname'), 'Linux'),
  'read 4 KiB': (world) => async (one) => holds(await one.read(world.path('small.php')), SMALL),
  'read 256 KiB': (world) => async (one) => holds(await one.read(world.path('large.php')), LARGE),
  'write 4 KiB': (world) => async (one) => {
    const text = `${String(++serial).padStart(8)}${SMALL.slice(8)}`;
    await one.write(world.path('written.txt'), text);
    assert.equal(world.read('written.txt'), text);
  },
};

/** The median for each contender, of all the samples that `turn` gives in its turns. */
async function takeTurns(turns, turn) {
  const samples = NAMES.map(() => []);
  for (let round = 0; round < turns; round++)
    for (const index of NAMES.keys()) samples[index].push(...(await turn(index)));
  return samples.map(median);
}

async function timeCalls(work) {
  const times = [];
  await work();
  for (let spent = 0; times.length < TURN_CALLS && spent < TURN_MS; spent += times.at(-1))
    times.push(await milliseconds(work));
  return times;
}

function row(name, values, higherIsBetter = false) {
  const ratio = higherIsBetter ? values[0] / values[1] : values[1] / values[0];
  return [name, ...values.map(figure), `${ratio.toFixed(1)}×`];
}

async function startToFirstResult(world, name) {
  const times = await takeTurns(TURNS, async (index) => {
    let one;
    const time = await milliseconds(async () => WORK[name](world)((one = await CONTENDERS[NAMES[index]](world))));
    await one.stop();
    return [time];
  });
  return row(`start, then ${name}, ms`, times);
}

async function underLoad(world, all) {
  const read = WORK['read 4 KiB'](world);
  const rates = await takeTurns(TURNS, async (index) => {
    if (!all[index].write) return [];
    const total = /Jisr/.test(NAMES[index]) ? 4000 : /tuned/.test(NAMES[index]) ? 400 : 24;
    return [(await inFlight(8, total, () => read(all[index]))).perSecond];
  });
  const { failures } = await inFlight(256, 10_000, () => read(all[0]));
  return [row('reads a second, 8 in flight', rates, true), ['failures of 10,000, 256 in flight', failures]];
}

async function compare(rtt) {
  const files = { 'small.php': SMALL, 'large.php': LARGE, '.env': 'DB_PASSWORD=made-up-for-masking\n' };
  const world = await startWorld({ files, rtt, sshd: ['Subsystem sftp internal-sftp'], serve: false });
  const rows = rtt
    ? []
    : [await startToFirstResult(world, 'read 4 KiB'), await startToFirstResult(world, 'a small program')];
  const all = [];
  for (const name of NAMES) all.push(await CONTENDERS[name](world));
  for (const one of all) await one.run('uname');
  const memory = (when) =>
    row(
      `memory ${when}, MiB`,
      all.map((one) => one.pid && residentMiB(one.pid)),
    );
  if (!rtt) rows.push(memory('idle'));

  await all[0].prepareWrites();
  for (const [name, make] of Object.entries(WORK)) {
    const able = (one) => one.write || !name.startsWith('write');
    const turn = (index) => (able(all[index]) ? timeCalls(() => make(world)(all[index])) : []);
    rows.push(row(`${name}, ms`, await takeTurns(rtt ? 2 : TURNS, turn)));
  }
  if (!rtt) rows.push(...(await underLoad(world, all)), memory('after load'));

  printTable([rtt ? `${rtt} ms round trip` : 'Loopback', ...NAMES, 'Jisr against tuned'], rows);
  for (const one of all) await one.stop();
  await world.close();
}

for (const rtt of (process.env.RTT ?? '0,40').split(',')) await compare(Number(rtt));
