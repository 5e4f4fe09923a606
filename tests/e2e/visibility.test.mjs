// What no read tool may show, whichever way it is asked for.
import assert from 'node:assert/strict';
import { linkSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { startWorld } from '../support/world.mjs';

// Too short and plain to be masked, so that only the hiding is tested.
const MARK = 'canary';
const HIDDEN = [
  '.env',
  '.ENV.Production',
  'tls/site.key',
  '.git/config',
  '.ssh/notes',
  'wp-config.php.bak',
  'bootstrap/cache/config.php',
  'storage/framework/sessions/abc',
  'exports/people.csv',
  'live.conf',
];

let world;
before(async () => {
  world = await startWorld({
    env: { MAIN_HIDE: 'exports/,tmp/,table:users', MAIN_SHOW: 'tls/public.pem' },
    files: {
      ...Object.fromEntries(HIDDEN.map((path) => [path, `${MARK}\n`])),
      '../outside/file': `${MARK}\n`,
      '.env.example': 'open\n',
      'tls/public.pem': 'open\n',
      users: 'open\n',
    },
    prepare({ path }) {
      symlinkSync('live.conf', path('.env.live'));
      symlinkSync('.env', path('soft.txt'));
      symlinkSync('.git', path('history'));
      symlinkSync('../outside', path('out'));
      linkSync(path('tls/site.key'), path('hard.txt'));
    },
  });
});
after(() => world.close());

async function refusedByAll(code, path) {
  await world.refused(code, 'file_read', { path });
  await world.refused(code, 'file_list', { path });
  await world.refused(code, 'file_search', { path, pattern: MARK });
  await world.refused(code, 'log_read', { path });
  const { files } = await world.call('file_read', { paths: [path, 'users'] });
  assert.ok(files[0].error.startsWith(`${code}: `));
  assert.equal(files[1].content, 'open\n');
}

test('hidden files are refused by every read tool, by any of their names', async () => {
  for (const path of [...HIDDEN, 'soft.txt', 'hard.txt', 'history/config', '.env.absent', '.jisrignore'])
    await refusedByAll('hidden', path);
  for (const path of ['/etc/shadow', '/proc/self/environ', `/proc/self/root${world.path('users')}`])
    await refusedByAll('hidden', path);
});

test('paths that lead out of the roots are refused alike, whether or not they exist', async () => {
  for (const path of ['../outside/file', '../outside/absent', 'out/file', 'tls/../../outside/file', '/dev/zero'])
    await refusedByAll('outside_roots', path);
  assert.ok((await world.refused('outside_roots', 'file_read', { path: 'out/file' })).includes(world.root));
});

test('a search of the tree finds nothing hidden', async () => {
  assert.deepEqual((await world.call('file_search', { pattern: MARK, include_ignored: true })).matches, []);
  assert.deepEqual((await world.call('file_search', { pattern: MARK, glob: '.env*' })).matches, []);
  const { matches } = await world.call('file_search', { pattern: 'open' });
  assert.deepEqual(
    matches.map(({ path }) => path),
    ['.env.example', 'tls/public.pem', 'users'],
  );
});

test('a listing names hidden entries, and neither describes nor enters them', async () => {
  const { entries } = await world.call('file_list', { depth: 9, detail: true });
  const named = (name) => entries.find((entry) => entry.name === name);
  assert.deepEqual(named('.env'), { name: '.env', type: 'file', hidden: true });
  assert.deepEqual(named('exports'), { name: 'exports', type: 'dir', hidden: true });
  assert.deepEqual(
    entries.filter(({ name }) => /^(\.git|exports|out|history)\//.test(name)),
    [],
  );
});

test('a link that is swapped during the calls never leads to a secret', async (t) => {
  world.write('race/box/file', 'open\n');
  symlinkSync(join(world.dir, 'outside'), world.path('race/link'));
  const swapper = world.scratch.start(
    process.execPath,
    ['-e', "for (;;) for (const name of ['box', 'link']) { fs.renameSync(name, 'x'); fs.renameSync('x', name); }"],
    { cwd: world.path('race') },
  );
  t.after(() => swapper.stop());
  const seen = new Set();
  for (let round = 0; round < 100 || !seen.has('open') || !seen.has('outside_roots'); round++) {
    assert.ok(round < 20_000, 'both sides of the swap should have been met');
    const results = JSON.stringify([
      await world.raw('file_read', { path: 'race/x/file' }),
      await world.raw('log_read', { path: 'race/x/file' }),
      await world.raw('file_search', { path: 'race', pattern: '.', regex: true }),
    ]);
    assert.ok(!results.includes(MARK), results);
    seen.add(/open|outside_roots/.exec(results)?.[0]);
  }
});

test('.jisrignore reads the same however it was saved, from the next call on', async (t) => {
  const file = world.path('.jisrignore');
  t.after(() => rmSync(file, { recursive: true }));
  const paths = ['data/clients.csv', 'résumé/a b.txt'];
  for (const path of paths) world.write(path, `${MARK}\n`);
  const forms = {
    clean: 'data/clients.csv\nrésumé/\n',
    'no final newline': 'data/clients.csv\nrésumé/',
    CRLF: 'data/clients.csv\r\nrésumé/\r\n',
    CR: 'data/clients.csv\rrésumé/\r',
    BOM: '\ufeffdata/clients.csv\nrésumé/\n',
    'blank lines and comments': '\n# Private\n\ndata/clients.csv # exported\n\n\nrésumé/\n',
    'indents and trailing space': '  data/clients.csv\t\n\trésumé/  \n',
    quotes: '"data/clients.csv"\n\'résumé/a b.txt\'\n',
    'letter case': 'DATA/Clients.CSV\nRÉSUMÉ/\n',
    'decomposed accents': 'data/clients.csv\nrésumé/\n'.normalize('NFD'),
    backslashes: 'data\\clients.csv\nrésumé\\\n',
    'leading dots': './data/clients.csv\n./résumé\n',
    'absolute paths': `${world.root}/data/clients.csv\n${world.root}/résumé\n`,
  };
  for (const [form, text] of Object.entries(forms)) {
    await t.test(form, async () => {
      writeFileSync(file, '');
      await world.call('file_read', { path: paths[0] });
      writeFileSync(file, text);
      for (const path of paths) await world.refused('hidden', 'file_read', { path });
      await world.call('file_read', { path: 'users' });
    });
  }
  assert.ok(!JSON.stringify(await world.call('file_list')).includes('jisrignore'));

  writeFileSync(file, Buffer.from(`\ufeff${forms.clean}`, 'utf16le'));
  assert.match(await world.refused('refused', 'file_read', { path: paths[0] }), /UTF-16/);
  writeFileSync(file, Buffer.from(forms.clean, 'latin1'));
  assert.match(await world.refused('refused', 'file_read', { path: paths[1] }), /UTF-8/);
  rmSync(file);
  mkdirSync(file);
  await world.refused('refused', 'file_read', { path: 'users' });
  await world.refused('refused', 'file_list');
  await world.refused('refused', 'file_search', { pattern: MARK });
  await world.refused('refused', 'log_read', { path: 'users' });
});

test('a scope is pinned to physical paths under a root', async () => {
  await assert.rejects(world.chain({ scope: [`path:${world.path('out')}`] }), /outside_roots: .*\/site/);
  await assert.rejects(world.chain({ scope: ['path:/etc/hostname'] }), /outside_roots: .*\/site/);
  const chain_id = await world.chain({ scope: [`path:${world.path('history/new/file')}`] });
  assert.ok(JSON.stringify(await world.call('chain_status', { chain_id })).includes(world.path('.git/new/file')));
});
