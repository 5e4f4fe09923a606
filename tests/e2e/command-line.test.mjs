// Usage, settings and `jisr call`.
import assert from 'node:assert/strict';
import { chmodSync, copyFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { JISR } from '../support/build.mjs';
import { needsRoot } from '../support/needs.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true, files: { 'a.txt': 'one\n', 'private.csv': 'x' }, serve: false });
after(() => world.close());

const clean = readFileSync(world.gateway.envFile, 'utf8');
const read = (path, options) => world.jisr(['call', 'file_read', JSON.stringify({ path })], options);

async function withSettings(text, use) {
  writeFileSync(world.gateway.envFile, text);
  try {
    return await use();
  } finally {
    writeFileSync(world.gateway.envFile, clean);
  }
}

test('help and version end with 0, and wrong usage with 2', async () => {
  assert.match(await world.gateway.output(['--version']), /^jisr \d+\.\d+\.\d+\n$/);
  assert.match(await world.gateway.output(['--help']), /^ {2}serve /m);
  assert.match(await world.gateway.output(['token', '--help']), /token create NAME[^]*--read-only[^]*token revoke/);
  for (const words of [[], ['frobnicate'], ['token'], ['call'], ['call', 'a', '{}', 'b'], ['serve', '--fast']]) {
    const { status, stdout, stderr } = await world.jisr(words);
    assert.deepEqual([status, stdout], [2, ''], words.join(' '));
    assert.match(stderr, /Usage: /);
  }
});

test('settings read the same however the file was saved', async () => {
  const text = `${clean}MAIN_HIDE=*.sql,*.csv\n`;
  const forms = {
    'CRLF with a BOM': `\ufeff${text.replaceAll('\n', '\r\n')}`,
    CR: text.replaceAll('\n', '\r'),
    'no final newline': text.trimEnd(),
    'double quotes': text.replace(/=(.*)/g, '="$1"'),
    'single quotes and comments': text.replace(/=(.*)/g, "='$1' # note\n\n# more"),
    'export and blanks': text.replace(/^(\w+)=(.*)/gm, '  export $1 = $2\t'),
    'lower case': text.replace(/^\w+/gm, (key) => key.toLowerCase()),
    'a host in capitals': text.replace('=local', '=LOCAL'),
    'a loose list': text.replace(',', ' , ').replace('csv', 'csv,'),
    'a final slash': text.replace(world.root, `${world.root}/`),
  };
  for (const [name, form] of Object.entries(forms)) {
    await withSettings(form, async () => {
      assert.equal(JSON.parse((await read('a.txt')).stdout).content, 'one\n', name);
      assert.match((await read('private.csv')).stderr, /^hidden: /, name);
    });
  }
});

test('a bad setting is named with its file and line', async () => {
  const line = clean.split('\n').length;
  const cases = {
    'MAIN_SSH_PORT=22x': /MAIN_SSH_PORT has "22x" where it needs a whole number from 1 to 65535/,
    'JISR_APPROVAL=never': /one of plan, writes, all, none, read-only/,
    'MAIN_ROOTS=var/www': /an absolute path/,
    'MAIN_HIDES=*.csv': /is not a setting. Did you mean MAIN_HIDE\?/,
    'MAIN_HIDE=“*.csv”': /curly quote/,
    'MAIN_HIDE=*.csv;*.sql': /commas between its items/,
    'MAIN_HIDE="*.csv': /never closed/,
    'MAIN_SSH_HOST_KEY=SHA256:short': /fingerprint/,
    'JISR_PUBLIC_MCP_URL=example.com/mcp': /http or https URL/,
    'JISR_HOSTS=main,MAIN': /names main twice/,
    'just words': /NAME=value/,
  };
  for (const [text, expected] of Object.entries(cases)) {
    const { status, stderr } = await withSettings(clean + text, () => read('a.txt'));
    assert.equal(status, 1, text);
    assert.ok(stderr.includes(`${world.gateway.envFile}:${line}: `), stderr);
    assert.match(stderr, expected);
  }
  const wide = await withSettings(Buffer.from(clean, 'utf16le'), () => read('a.txt'));
  assert.match(wide.stderr, /UTF-16.*Save it as UTF-8/);
});

test('the environment wins over the file', async () => {
  assert.match((await read('a.txt', { env: { MAIN_HIDE: '*.txt' } })).stderr, /^hidden: /);
  assert.match((await read('a.txt', { env: { JISR_CHAIN_TTL: 'soon' } })).stderr, /In the environment: JISR_CHAIN_TTL/);
});

test("an application's .env in the working folder is not taken for Jisr's", async () => {
  const cwd = world.scratch.folder('application');
  const statusWith = async (text) => {
    writeFileSync(join(cwd, '.env'), text);
    const env = { ...world.faults.env, JISR_STATE_DIR: join(cwd, 'state') };
    return world.scratch.run(JISR, ['status'], { cwd, env });
  };
  assert.equal((await statusWith('APP_ENV=production\nnot an assignment\n')).stderr, '');
  assert.match((await statusWith('APP_ENV=production\njisr_approval=never\n')).stderr, /application\/\.env:2: /);
});

test('settings in a folder whose name is not UTF-8 are refused', async () => {
  const script = `d=$(printf 'caf\\351') && mkdir "$d" && cp .env "$d" && cd "$d" && exec "$0" call file_list`;
  const { stderr } = await world.scratch.run('sh', ['-c', script, JISR], { cwd: world.dir, env: world.faults.env });
  assert.match(stderr, /is not UTF-8. Rename/);
});

test('a pause that reaches no running gateway says so', async () => {
  assert.match((await world.jisr(['pause'])).stderr, /No gateway is running on .*--env-file/);
  await world.gateway.output(['resume']);
});

test('an error cannot move the cursor, and output that is lost is a failure', async () => {
  assert.match((await world.jisr(['token', 'revoke', 'a\x1b[2Jb'])).stderr, /a<U\+001B>\[2Jb/);
  const script = '"$0" --env-file .env token create lost >/dev/full';
  const full = await world.scratch.run('sh', ['-c', script, JISR], { cwd: world.dir, env: world.faults.env });
  assert.equal(full.status, 1);
  assert.match(full.stderr, /output could not be written/);
});

test('an undo leaves every path that it is told to skip, or does nothing', async () => {
  const edits = ['x', 'y', 'z'].map((path) => ({ path, old: 'old', new: 'new' }));
  for (const { path } of edits) world.write(path, 'old');
  await world.gateway.start();
  const chain_id = await world.chain();
  const { change_id } = await world.call('file_edit', { chain_id, edits });
  await world.gateway.stop();

  assert.match((await world.jisr(['undo', change_id, '--skip', 'x', '--skip', 'y'])).stderr, /--skip was given twice/);
  assert.match((await world.jisr(['undo', chain_id, '--and-later'])).stderr, /not a chain/);
  await world.gateway.output(['undo', change_id, '--skip', 'x, y,']);
  assert.deepEqual(
    edits.map(({ path }) => world.read(path)),
    ['new', 'new', 'old'],
  );
});

test('every line of .env.example is a valid setting, and every setting has its line', async () => {
  const source = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
  const example = source('.env.example').replace(/^#(?=[A-Z_]+=)/gm, '');
  const { stderr } = await withSettings(`${example}${clean}JISR_BUNDLE=`, () => world.jisr(['token', 'list']));
  assert.equal(stderr, '');
  for (const [, key] of source('gateway/settings.c').matchAll(/^ +\{ "([A-Z_]+)",/gm))
    assert.match(example, new RegExp(`^${key.replace(/^_/, 'MAIN_')}=`, 'm'));
});

test('calls work with no gateway running, several at once, and then through one', async () => {
  const results = await Promise.all([read('a.txt'), read('a.txt'), read('a.txt')]);
  assert.deepEqual(
    results.map((result) => result.status),
    [0, 0, 0],
  );
  const { chain_id } = JSON.parse(await world.gateway.output(['call', 'chain_start', '{"task":"Say two in a.txt"}']));

  await world.gateway.start();
  assert.match(await world.gateway.output(['call', 'chain_status', '--text']), new RegExp(chain_id));
  const piped = await world.gateway.output(['call', 'file_read', '-'], { input: '\ufeff{"path":"a.txt"}\r\n' });
  assert.equal(JSON.parse(piped).content, 'one\n');
});

test('a refusal or bad JSON ends with 1 and says why', async () => {
  const cases = [
    [['file_write', '{"path":"a.txt","content":""}'], /^no_chain: .*chain_start/],
    [['file_read', '{path}'], /Malformed JSON at line 1/],
    [['nothing'], /no tool "nothing"/],
  ];
  for (const [words, expected] of cases) {
    const { status, stderr } = await world.jisr(['call', ...words]);
    assert.equal(status, 1);
    assert.match(stderr, expected);
  }
});

test('a job is stopped with the options that listed it', async () => {
  const chain_id = await world.chain({ scope: ['shell', `path:${world.root}`] });
  const { job_id } = await world.call('shell_run', { chain_id, command: 'sleep 600', background: true });
  assert.ok((await world.gateway.output(['jobs', '--host', 'main'])).includes(job_id));
  assert.match(await world.gateway.output(['jobs', '--host', 'main', job_id, '--stop']), /state: stopped/);
});

test('a second gateway on the same state is refused, and the state is private', async () => {
  const { status, stderr } = await world.jisr(['serve']);
  assert.equal(status, 1);
  assert.match(stderr, /already running/);
  for (const name of ['', 'jisr.db', 'owner.sock', 'assistants.sock'])
    assert.equal(statSync(join(world.state, name)).mode & 0o077, 0, name);
});

test('a member of the socket group can call tools, and cannot approve or read the state', needsRoot, async () => {
  const [group, , gid] = (await world.scratch.output('getent', ['group', '65534'])).trim().split(':');
  await world.restart({ env: { JISR_SOCKET_GROUP: group } });
  // The checkout may be closed to other accounts.
  const program = join(world.dir, 'jisr');
  copyFileSync(JISR, program);
  chmodSync(program, 0o755);
  const options = { uid: 65534, env: { JISR_STATE_DIR: world.state }, cwd: world.home };
  const as = (id, ...words) => world.scratch.run(words.shift(), words, { ...options, gid: Number(id) });

  assert.match((await as(gid, program, 'call', 'file_read', '{"path":"a.txt"}')).stdout, /"one\\n"/);
  assert.match((await as(gid, program, 'approve', 'any')).stderr, /may not use .*owner\.sock/);
  assert.match((await as(gid, 'cat', join(world.state, 'jisr.db'))).stderr, /Permission denied/);
  assert.match((await as(65533, program, 'call', 'file_list')).stderr, /may not use .*assistants\.sock/);
});
