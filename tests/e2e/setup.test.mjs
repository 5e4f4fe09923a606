// `jisr init` and `jisr doctor`.
import assert from 'node:assert/strict';
import { appendFileSync, chmodSync, existsSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { JISR } from '../support/build.mjs';
import { freePort } from '../support/ports.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({
  files: { '.env': 'APP_ENV=production\n', 'customers.csv': `name,mail\n${'Ada,ada@example.com\n'.repeat(500)}` },
});
after(() => world.close());

const { sshd } = world;
const server = `${sshd.user}@127.0.0.1:${sshd.port}`;
const shop = join(world.home, 'sites/shop');
world.write(join(shop, 'releases/1/artisan'), '');
symlinkSync('releases/1', join(shop, 'current'));

const env = { ...world.faults.env, HOME: world.home };
const authorize = (output) => appendFileSync(sshd.authorizedKeys, `\n${/^restrict .*jisr/m.exec(output)[0]}\n`);

test('init asks its questions on a terminal, and ends with a gateway that works', async () => {
  const cwd = world.scratch.folder('asked');
  const command = `${JISR} init --state-dir state`;
  const init = world.scratch.start('script', ['-qec', command, '/dev/null'], { cwd, env });
  let seen = 0;
  async function answer(prompt, text) {
    await init.ready(() => init.stdout.includes(prompt, seen));
    seen = init.stdout.length;
    init.child.stdin.write(`${typeof text === 'function' ? text() : text}\n`);
  }

  await answer('The server, as', server);
  await answer('Is it the same?', 'yes');
  await answer('Press Enter', '');
  await answer('Press Enter', () => authorize(init.stdout) ?? '');
  await answer('may change', '');
  await answer('public URL', '');
  for (const password of ['short', 'long enough now']) {
    await answer('New password', password);
    await answer('Again', password);
  }
  await init.closed;

  assert.equal(init.outcome.status, 0, init.stdout);
  assert.ok(init.stdout.includes(sshd.fingerprint) && !init.stdout.includes('long enough now'));
  assert.match(init.stdout, /did not accept[^]*Laravel, in a release layout[^]*ok +main sandbox[^]*claude mcp add/);
  assert.equal(statSync(join(cwd, '.env')).mode & 0o777, 0o600);
  assert.match(await world.scratch.output(JISR, ['call', 'file_list'], { cwd, env }), /artisan/);
});

test('with options it asks nothing, trusts no host key unseen, and overwrites no file', async () => {
  const cwd = world.scratch.folder('told');
  const options = ['init', '--host', server, '--state-dir', 'state', '--roots', shop];
  const init = (...more) => world.scratch.run(JISR, [...options, ...more], { cwd, env, input: 'long enough now\n' });

  const unconfirmed = await init();
  assert.ok(unconfirmed.stdout.includes(sshd.fingerprint));
  assert.match(unconfirmed.stderr, /Give --host-key/);
  assert.match((await init('--host-key', `SHA256:${'A'.repeat(43)}`)).stderr, /not the expected one/);
  const unauthorized = await init('--host-key', sshd.fingerprint);
  assert.equal(unauthorized.status, 1);
  assert.ok(!existsSync(join(cwd, '.env')));

  authorize(unauthorized.stdout);
  const done = await init('--host-key', sshd.fingerprint);
  assert.equal(done.status, 0, done.stdout + done.stderr);
  const written = readFileSync(join(cwd, '.env'), 'utf8');
  assert.match(written, /^MAIN_CWD=current$/m);

  assert.match((await init('--host-key', sshd.fingerprint)).stderr, /already exists/);
  assert.equal(readFileSync(join(cwd, '.env'), 'utf8'), written);
});

test('init stops if the environment would override the server', async () => {
  const cwd = world.scratch.folder('overridden');
  for (const more of [{ JISR_HOSTS: 'shop' }, { MAIN_SSH_HOST: '' }]) {
    const { stderr } = await world.scratch.run(JISR, ['init', '--host', 'local'], { cwd, env: { ...env, ...more } });
    assert.match(stderr, /The environment sets/);
  }
});

async function failures(settings) {
  const before = Object.fromEntries(Object.keys(settings).map((key) => [key, world.gateway.settings[key]]));
  await world.restart({ env: settings });
  const { status, stdout } = await world.jisr(['doctor', '--json']);
  world.gateway.configure(before);
  const failed = JSON.parse(stdout).findings.filter((finding) => finding.state === 'failed');
  assert.equal(status, failed.length ? 1 : 0);
  return failed.map(({ subject, text }) => `${subject}: ${text}`).join('\n');
}

test('doctor passes a sound gateway, and lists readable data', async () => {
  assert.match(await failures({}), /^password: .*jisr password/);
  assert.ok(world.password);
  assert.equal(await failures({}), '');
  assert.match(await world.gateway.output(['doctor']), /customers\.csv[^]*redis .* name none[^]*ok +public URL/);
});

test('doctor names the fix for each fault', async () => {
  world.write(join(world.dir, 'bundle/skills/broken/SKILL.md'), '---\nname: broken\n');
  const cases = [
    [{ MAIN_SSH_PORT: await freePort() }, /^main link: .*Cannot connect.*MAIN_SSH_HOST/],
    [{ MAIN_ROOTS: join(world.dir, 'nowhere') }, /^main roots: .*nowhere.*ROOTS/],
    [{ JISR_BUNDLE: join(world.dir, 'bundle') }, /^bundle: .*broken\/SKILL\.md:\d+: /],
  ];
  for (const [settings, expected] of cases) assert.match(await failures(settings), expected);

  chmodSync(sshd.key, 0o644);
  assert.ok((await failures({})).includes(`chmod 600 ${sshd.key}`));
  chmodSync(sshd.key, 0o600);
});

test('doctor does not take a database that it cannot find for none at all', async () => {
  world.write('lost.env', 'DATABASE_URL=sqlite:///lost.sqlite\n');
  assert.match(await failures({ MAIN_APP_ENV: world.path('lost.env') }), /^main database: .*lost\.sqlite/);
  assert.match(await failures({ MAIN_APP_ENV: world.path('mistyped.env') }), /^main database: .*mistyped\.env/);
});

test('doctor sees a proxy that redirects', async (t) => {
  const proxy = createServer((request, response) => response.writeHead(301, { location: '/elsewhere' }).end());
  const port = await freePort();
  await new Promise((resolve) => proxy.listen(port, '127.0.0.1', resolve));
  t.after(() => proxy.close());
  assert.match(await failures({ JISR_PUBLIC_MCP_URL: `http://127.0.0.1:${port}/mcp` }), /^public URL: .*redirects/);
});

test('every verb has its help', async () => {
  const verbs = [...(await world.gateway.output(['--help'])).matchAll(/^ {2}([a-z]+(?: [a-z]+)?)\b/gm)];
  assert.ok(verbs.length > 20);
  for (const [, verb] of verbs) assert.ok((await world.gateway.output([...verb.split(' '), '--help'])).includes(verb));
});
