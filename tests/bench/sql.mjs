// Round trips of a warm query, and the first page of a large table: node tests/bench/sql.mjs [ROWS]
import { startDatabase } from '../support/databases.mjs';
import { startWorld } from '../support/world.mjs';
import { median, milliseconds, peakMiB } from './lib/measure.mjs';

const ROWS = Number(process.argv[2] ?? 10_000_000);
const RTT = 100;
const FILL = {
  mysql: `CREATE TABLE big ENGINE=MyISAM AS SELECT seq AS id, 'some text' AS note FROM seq_1_to_${ROWS};`,
  postgres: `CREATE UNLOGGED TABLE big AS SELECT id, 'some text' AS note FROM generate_series(1, ${ROWS}) id;`,
  sqlite: `CREATE TABLE big AS SELECT value AS id, 'some text' AS note FROM generate_series(1, ${ROWS});`,
};

async function medianOf(count, action) {
  const times = [];
  while (times.length < count) times.push(await milliseconds(action));
  return median(times);
}

const results = {};
for (const [engine, fill] of Object.entries(FILL)) {
  const world = await startWorld({ relay: true });
  try {
    const db = await startDatabase(world.scratch, engine);
    await db.sql(fill);
    world.write('.env', db.env());
    const small = () => world.call('db_query', { sql: 'SELECT id, upper(note) FROM big LIMIT 3' });
    await small();
    const warm = await medianOf(51, small);
    world.relay.rtt = RTT;
    const far = await medianOf(5, small);
    world.relay.rtt = 0;
    const page = await medianOf(5, () => world.call('db_query', { sql: 'SELECT * FROM big' }));
    results[engine] = {
      'warm ms': warm.toFixed(1),
      'round trips': ((far - warm) / RTT).toFixed(1),
      'first page ms': page.toFixed(0),
      'gateway peak MiB': peakMiB(world.gateway.pid).toFixed(1),
    };
  } finally {
    await world.close();
  }
}
console.table(results);
