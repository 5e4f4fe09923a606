// Secrets of hidden files, when they turn up in files that are not hidden.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { startSite } from '../support/web.mjs';
import { startWorld } from '../support/world.mjs';

const MARKER = '[jisr:masked]';
const PASSWORD = 'correcthorsebattery';
const TOKEN = `ghp_${'a1'.repeat(18)}`;
const ROW = '7,Ada Example,555-0100';
const KEY_LINE = 'MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7made0up0text';
const KEY_KIND = 'PRIVATE KEY';

let page = '';
const site = await startSite({ '/': (request, response) => response.end(page) });
const world = await startWorld({
  env: { MAIN_HIDE: 'exports/', MAIN_SITES: site.url },
  files: {
    '.env': `APP_ENV=production\nDB_PASSWORD=${PASSWORD}\nDB_CONNECTION=sqlite\nDB_DATABASE=shop.sqlite\n`,
    'shop.sqlite': '',
    'wp-config.php': "<?php\ndefine('DB_NAME', 'shop');\n",
    'exports/people.csv': `${ROW}\n`,
    'app.log': `<?php in production: login with ${PASSWORD} failed\nimported ${ROW}\n`,
    'app.conf': `port = 80\ntoken = ${TOKEN}\n`,
    'deploy.txt': `-----BEGIN ${KEY_KIND}-----\n${KEY_LINE}\n${KEY_LINE}\n-----END ${KEY_KIND}-----\n`,
  },
});
after(() => world.close().finally(site.close));
const chain_id = await world.chain();

const search = async (args) => (await world.call('file_search', args)).matches;

test('known values and hidden rows are masked in both forms, and ordinary text stays', async () => {
  const expected = `<?php in production: login with ${MARKER} failed\nimported ${MARKER}\n`;
  for (const tool of ['file_read', 'log_read']) {
    const result = await world.raw(tool, { path: 'app.log' });
    assert.equal(result.structuredContent.content, expected);
    assert.ok(!JSON.stringify(result).includes(PASSWORD));
  }
});

test('a translation of the login page is neither hidden nor a source of secrets', async () => {
  const content = '{ "password": "Passwort" }';
  world.write('lang/de/auth.json', content);
  assert.equal((await world.call('file_read', { path: 'lang/de/auth.json' })).content, content);
});

test('a secret is masked from the moment that it is saved, and after it has been replaced', async () => {
  world.write('copy.txt', 'first-made-up-value second-made-up-value third-made-up-value');
  const copy = async () => (await world.call('file_read', { path: 'copy.txt' })).content;
  world.write('services/mail/.env', 'MAIL_PASSWORD=first-made-up-value\n');
  assert.equal(await copy(), `${MARKER} second-made-up-value third-made-up-value`);
  world.write('services/mail/.env', 'MAIL_PASSWORD=second-made-up-value\n');
  assert.equal(await copy(), `${MARKER} ${MARKER} third-made-up-value`);
  world.write(join(world.home, 'kept'), 'API_KEY=third-made-up-value\n');
  symlinkSync(join(world.home, 'kept'), world.path('services/.env'));
  assert.equal(await copy(), `${MARKER} ${MARKER} ${MARKER}`);
});

const places = {
  'a web page': (secret) => {
    page = secret;
    return world.call('http_read', { url: site.url, from: 'gateway' });
  },
  "a project's skill": (secret) => {
    world.write('.claude/skills/login/SKILL.md', `---\nname: login\ndescription: Logs in.\n---\n${secret}`);
    return world.call('bundle_read', { name: 'login' });
  },
  "a query's rows": async (secret) => ({
    content: (await world.call('db_query', { sql: `SELECT '${secret}'` })).rows[0][0],
  }),
};
for (const [place, show] of Object.entries(places))
  test(`a secret that was saved just before is masked in ${place}`, async () => {
    const secret = `made-up-for-${place.replace(/\W/g, '-')}`;
    await world.call('file_list', {});
    world.write('services/shop/.env', `SHOP_PASSWORD=${secret}\n`);
    assert.equal((await show(secret)).content, MARKER);
  });

test('a search gives the same answer to a right guess as to a wrong one', async () => {
  const probes = ['GUESS', 'with GUESS', 'GUESS|jisr:masked', 'with (?!GUESS)', 'with (?=GUESS)', '(?<=GUESS)horse'];
  for (const probe of probes) {
    const answer = (guess) => search({ pattern: probe.replace('GUESS', guess), regex: true, path: 'app.log' });
    assert.deepEqual(await answer('correct'), await answer('mistook'), probe);
  }
  assert.deepEqual(await search({ pattern: PASSWORD }), []);
  assert.match((await search({ pattern: 'login with' }))[0].text, /with \[jisr:masked\] failed/);
  assert.equal((await world.call('log_read', { path: 'app.log', pattern: 'correcth' })).content, '');
});

test('a private key is masked in a read, a match and its context', async () => {
  const results = [
    await world.raw('file_read', { path: 'deploy.txt' }),
    await world.raw('file_search', { pattern: '.', regex: true, path: 'deploy.txt' }),
    await world.raw('file_search', { pattern: 'BEGIN', context: 3 }),
  ];
  for (const result of results) assert.ok(!JSON.stringify(result).includes(KEY_LINE.slice(8, 24)));
});

test('a window that cuts a secret shows neither half', async () => {
  const start = world.read('app.log').indexOf(PASSWORD);
  const window = async (args) => (await world.call('file_read', args)).content;
  assert.ok((await window({ path: 'app.log', max_bytes: start + 7 })).endsWith(`with ${MARKER}`));
  assert.ok((await window({ path: 'app.log', offset: start + 7 })).startsWith(`${MARKER} failed`));
  assert.equal(await window({ path: 'deploy.txt', start_line: 3, end_line: 3 }), `${MARKER}\n`);
});

test('masked content cannot be written back, and an edit beside it leaves the secret alone', async () => {
  const { content } = await world.call('file_read', { path: 'app.conf' });
  const changed = content.replace('80', '81');
  const writes = [
    ['file_write', { path: 'app.conf', content: changed }],
    ['file_write', { path: 'app.conf', content: btoa(changed), encoding: 'base64' }],
    ['file_edit', { edits: [{ path: 'app.conf', old: 'port = 80', new: MARKER }] }],
  ];
  for (const [tool, args] of writes)
    assert.match(await world.refused('refused', tool, { chain_id, ...args }), /file_edit/);

  const { diff } = await world.call('file_edit', { chain_id, edits: [{ path: 'app.conf', old: '80', new: '81' }] });
  assert.ok(diff.includes(`token = ${MARKER}`));
  assert.equal(world.read('app.conf'), `port = 81\ntoken = ${TOKEN}\n`);
});

test('an error that quotes a file is masked', async () => {
  const edits = [{ path: 'app.log', old: '<?php in production: login with nothing failed', new: '' }];
  const result = await world.raw('file_edit', { chain_id, edits });
  assert.ok(result.isError && !JSON.stringify(result).includes(PASSWORD));
});

test('no secret reaches the state folder', async () => {
  await world.call('chain_note', { chain_id, action: 'remember', key: 'login', text: `It is ${PASSWORD}.` });
  const other = await world.chain({ until: 'SPEC' });
  const output = `The site logs in with ${PASSWORD}.`;
  await world.refused('wrong_stage', 'chain_advance', { chain_id: other, stage: 'PLAN', output });
  await world.refused('no_chain', 'file_write', { path: 'new.txt', content: output });
  await world.refused('invalid', 'file_write', { chain_id, content: output });
  await world.call('chain_advance', { chain_id: other, stage: 'SPEC', output });
  await world.call('chain_return', { chain_id: other, action: 'abort', reason: output });
  await world.call('file_write', { chain_id, path: 'new.txt', content: `${PASSWORD} ${TOKEN}\n` });
  await world.gateway.stop();
  for (const name of readdirSync(world.state).filter((file) => file.startsWith('jisr.db'))) {
    const stored = readFileSync(join(world.state, name));
    for (const secret of [PASSWORD, TOKEN, ROW]) assert.ok(!stored.includes(secret), `${secret} in ${name}`);
  }
});
