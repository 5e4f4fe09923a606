// The tools through each interface, at a usual size and at ten times that. The tools that need systemd, Docker or a
// model run only in the tests, and the databases and the console have benchmarks of their own.
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { walkChain } from '../support/chain.mjs';
import { withoutServices } from '../support/docker.mjs';
import { freePort } from '../support/ports.mjs';
import { startWorld } from '../support/world.mjs';
import { figure, median, milliseconds, printTable, sourceText, stdioClient } from './lib/measure.mjs';

const ROUNDS = 9;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const port = await freePort();
const site = createServer((request, response) => {
  response.setHeader('content-type', 'text/html');
  response.end(times(200 * request.url.slice(1), (index) => `<p>Item <a href="/i">${index}</a></p>`).join(''));
}).listen(port, '127.0.0.1');

const world = await startWorld(withoutServices({ env: { MAIN_SITES: `http://127.0.0.1:${port}` } }));
const sh = (script) => world.scratch.output('sh', ['-ec', script], { cwd: world.root });
const git = 'git -c user.name=Bench -c user.email=bench@example.com';
for (const scale of [1, 10]) {
  times(1000 * scale, (index) => world.write(`${scale}/src/${index % 40}/${index}.php`, sourceText(2000, index + 1)));
  world.write(`${scale}/file.php`, `<?php // 0\n${sourceText(20_000 * scale)}`);
  world.write(`${scale}/data.json`, JSON.stringify(times(500 * scale, (id) => ({ id }))));
  world.write(`${scale}/app.log`, `ERROR once\n${'2027-01-01 12:00:00 INFO served a page\n'.repeat(100_000 * scale)}`);
  // Git reads again every file that is as new as its index.
  await sh(`cd ${scale}; touch -d yesterday src/*/*; git init -q; git add src; ${git} commit -qm first`);
  await sh(
    `sqlite3 ${scale}.sqlite 'CREATE TABLE t (id INTEGER PRIMARY KEY, n)' 'INSERT INTO t SELECT value, 0 FROM generate_series(1, ${1000 * scale})'`,
  );
}

let serial = 0;
const file = (scale) => `${scale}/file.php`;
const textual = (scale) => `<?php // ${++serial}\n${sourceText(20_000 * scale)}`;

/** Each gives the arguments for a scale; `last` is the latest change of the interface's chain. */
const CALLS = [
  ['host_info', '', () => ({})],
  ['chain_status', '', (scale, { chain_id }) => ({ chain_id })],
  [
    'chain_note',
    '300 bytes',
    (scale, { chain_id }) => ({ chain_id, action: 'remember', key: 'k', text: sourceText(300 * scale) }),
  ],
  ['bundle_read', '', () => ({ name: 'disk-full' })],
  ['file_list', '1,000 files', (scale) => ({ path: `${scale}/src`, glob: '*77.php' })],
  ['file_read', '20 KB', (scale) => ({ path: file(scale), max_bytes: 1 << 20 })],
  ['file_search', '1,000 files', (scale) => ({ path: `${scale}/src`, pattern: 'absent' })],
  ['log_read', 'a pattern in 4 MB', (scale) => ({ path: `${scale}/app.log`, pattern: 'ERROR' })],
  ['config_check', '6 KB of JSON', (scale) => ({ kind: 'json', path: `${scale}/data.json` })],
  ['file_write', '20 KB', (scale, { chain_id }) => ({ chain_id, path: `${scale}/new.txt`, content: textual(scale) })],
  [
    'file_edit',
    '20 KB',
    (scale, { chain_id }) => ({
      chain_id,
      edits: [{ path: `${scale}/new.txt`, old: '<?php', new: `<?php ${++serial}` }],
    }),
  ],
  ['change_read', 'that edit', (scale, { chain_id, last }) => ({ chain_id, change_id: last })],
  ['change_undo', 'that edit', (scale, { chain_id, last }) => ({ chain_id, change_id: last })],
  [
    'file_manage',
    'chmod',
    (scale, { chain_id }) => ({ chain_id, action: 'chmod', path: file(scale), value: ++serial % 2 ? '640' : '644' }),
  ],
  [
    'backup_create',
    '25 files',
    (scale, { chain_id }) => ({ chain_id, kind: 'files', target: `${scale}/src/1`, again: true }),
  ],
  ['shell_read', '100 KB of output', (scale) => ({ command: `head -c ${100_000 * scale} ${scale}/app.log` })],
  [
    'shell_run',
    '1,000 files',
    (scale, { chain_id }) => ({ chain_id, command: `echo ${++serial} >${scale}/src/x`, paths: [`${scale}/src`] }),
  ],
  ['git_read', 'status, 1,000 files', (scale) => ({ action: 'status', repo: `${scale}` })],
  ['db_schema', '', () => ({})],
  ['db_query', 'a sum of 1,000 rows', () => ({ sql: 'SELECT sum(n) FROM t' })],
  [
    'db_write',
    '10 rows',
    (scale, { chain_id }) => ({ chain_id, sql: `UPDATE t SET n = ${++serial} WHERE id <= ${10 * scale}` }),
  ],
  ['http_read', '7 KB of HTML', (scale) => ({ url: `http://127.0.0.1:${port}/${scale}` })],
];

const stdio = await stdioClient(world.gateway.spawn(['stdio']));
const interfaces = [
  { name: 'HTTP', call: world.call },
  { name: 'stdio', call: async (tool, args) => (await stdio(tool, args)).structuredContent },
  {
    name: 'jisr call',
    call: async (tool, args) =>
      JSON.parse(await world.gateway.output(['call', tool, '-'], { input: JSON.stringify(args) })),
  },
];

const rows = CALLS.map(([tool, size]) => [`\`${tool}\``, size]);
for (const way of interfaces) {
  const scope = [`path:${world.root}`, 'shell', 'table:t', 'db:skip-backup'];
  const state = { chain_id: await walkChain(way.call, (id) => world.gateway.output(['approve', id]), { scope }) };
  for (const scale of [1, 10]) {
    world.write('.env', `DB_CONNECTION=sqlite\nDB_DATABASE=${world.path(`${scale}.sqlite`)}\n`);
    for (const [index, [tool, , make]] of CALLS.entries()) {
      const samples = [];
      for (let round = 0; round < ROUNDS; round++) {
        const args = make(scale, state);
        samples.push(
          await milliseconds(async () => {
            const result = await way.call(tool, args);
            assert.ok(!result.exit_code && !result.repeated, tool);
            state.last = result.change_id ?? state.last;
          }),
        );
      }
      rows[index].push(figure(median(samples)));
    }
  }
}

printTable(['Median ms', 'Usual size', ...interfaces.flatMap(({ name }) => [name, '×10'])], rows);
site.close();
await world.close();
