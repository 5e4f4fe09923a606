// How long each page of the console takes with a million audit entries and 10,000 chains, and what a search or a
// verification costs the tool calls that share its database connection.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { withoutServices } from '../support/docker.mjs';
import { Owner } from '../support/oauth.mjs';
import { startWorld } from '../support/world.mjs';
import { median, milliseconds, randomFrom } from './lib/measure.mjs';

const ENTRIES = 1_000_000;
const CHAINS = 10_000;
const ROUNDS = Number(process.env.ROUNDS ?? 21);
const TOOLS = 'file_read file_read file_read file_search file_list shell_read file_edit chain_advance'.split(' ');

const random = randomFrom(1);

/** Copies of a real, delivered chain, with its steps, its approval and its change. */
function copyChains(db, id) {
  const keys = { chains: 'id', chain_steps: 'chain_id', approvals: 'chain_id', changes: 'chain_id' };
  for (const [table, key] of Object.entries(keys)) {
    const columns = db.prepare(`SELECT name FROM pragma_table_info('${table}') WHERE name != 'seq'`).all();
    const names = columns.map(({ name }) => name);
    const values = names.map((name) =>
      /^(chain_|change_|approval_)?id$/.test(name) ? `${name} || '-' || n || '-'` : name,
    );
    db.exec(`WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ${CHAINS})
      INSERT INTO ${table} (${names}) SELECT ${values} FROM copies, ${table} WHERE ${key} = '${id}'`);
  }
}

/** Paths are drawn from 50,000, so hardly any repeats within a span. One early entry is unlike all others. */
function addEntries(db, id) {
  const insert = db.prepare(
    'INSERT INTO audit VALUES (:seq, :at, :kind, :name, :outcome, :client, :host, :chain_id, :path, :detail, :hash)',
  );
  let { head_seq: seq, head_hash: hash } = db.prepare('SELECT * FROM audit_ends').get();
  while (seq++ < ENTRIES) {
    const name = TOOLS[random(TOOLS.length)];
    const path = `app/Http/Controllers/File${random(50_000)}.php`;
    const entry = {
      at: Date.now() - (ENTRIES - seq) * 1000,
      chain_id: `${id}-${Math.ceil((seq / ENTRIES) * CHAINS)}-`,
      client: name === 'shell_read' ? 'Codex' : 'ChatGPT',
      detail: JSON.stringify({ arguments: { path, start_line: 1, end_line: 200 } }),
      host: 'main',
      kind: 'call',
      name,
      outcome: random(10_000) ? 'ok' : 'hidden',
      path,
      seq,
      ...(seq === 1000 && { name: 'db_write', outcome: 'timeout', client: 'cron', path: 'rare/once.txt' }),
    };
    hash = createHash('sha256')
      .update(hash + JSON.stringify(entry))
      .digest('hex');
    insert.run({ ...entry, hash });
  }
  db.prepare('UPDATE audit_ends SET head_seq = ?, head_hash = ?').run(ENTRIES, hash);
}

function summary(times) {
  times.sort((a, b) => a - b);
  return { 'median ms': +median(times).toFixed(1), 'worst ms': +times.at(-1).toFixed(1) };
}

const world = await startWorld(withoutServices({ files: { 'index.html': 'old\n' } }));
try {
  const id = await world.chain();
  const { change_id } = await world.call('file_write', { chain_id: id, path: 'index.html', content: 'new\n' });
  await world.chain({ chain_id: id, until: 'DONE' });
  const waiting = await world.chain({ approve: false });
  await world.gateway.stop();
  const db = new DatabaseSync(join(world.state, 'jisr.db'));
  db.exec('BEGIN');
  copyChains(db, id);
  addEntries(db, id);
  db.exec('COMMIT');
  db.close();
  await world.gateway.start();

  const owner = new Owner(world);
  await owner.open(`/files?path=${world.root}`);
  const pages = `/ /hosts/main /doctor /approvals /approve/${waiting}
    /chains /chains?live=true /chains?before=${id}-100- /chains/${id}-5000-
    /changes/${change_id} /undo/${change_id} /files /files?path=${world.root} /files/exposed /clients
    /audit /audit?before=5000 /audit?chain_id=${id}-7- /audit?tool=file_edit /audit?tool=db_write /audit?client=cron
    /audit?outcome=hidden /audit?outcome=timeout /audit?kind=login /audit?path=File123.php /audit?path=once.txt
    /audit?tool=file_edit&client=Codex`.split(/\s+/);
  const rows = {};
  for (const path of pages) {
    const times = [];
    let page;
    for (let round = 0; round < ROUNDS; round++)
      times.push(await milliseconds(async () => (page = await owner.get(path))));
    assert.equal(page.status, 200, path);
    rows[path.replace(/(chain|chg)_[\w-]{12,}|\/tmp.*/, '…')] = {
      ...summary(times),
      whole: !page.text.includes('searched yet'),
    };
  }
  console.table(rows);

  const calls = {};
  const besides = {
    nothing: () => new Promise((resolve) => setTimeout(resolve, 1000)),
    searches: async () => {
      for (let round = 0; round < ROUNDS; round++) await owner.get('/audit?path=once.txt');
    },
    verification: async () => assert.equal((await owner.get('/audit/verify')).status, 200),
  };
  for (const [name, work] of Object.entries(besides)) {
    const times = [];
    let took;
    const beside = milliseconds(work).then((ms) => (took = ms));
    while (!took) times.push(await milliseconds(() => world.call('file_read', { path: 'index.html' })));
    calls[`file_read beside ${name}`] = { ...summary(times), 'for s': +((await beside) / 1000).toFixed(1) };
  }
  console.table(calls);
} finally {
  await world.close();
}
