// file_manage: each action, its undo, and what it must not reveal.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { after, test } from 'node:test';
import { needsRoot } from '../support/needs.mjs';
import { describeTree } from '../support/tree.mjs';
import { startWorld } from '../support/world.mjs';

const SECRET = 'hunter';
const world = await startWorld({
  local: true,
  files: {
    '.env': `APP_DEBUG=true\r\nDB_PASSWORD=${SECRET}\r\n`,
    '.jisrignore': '/data/customers.csv\n',
    'data/customers.csv': `${SECRET}\n`,
    'blog/wp-config.php': `<?php\ndefine( 'DB_PASSWORD', '${SECRET}' );\ndefine( 'WP_DEBUG', true );\n`,
    'app/bootstrap/cache/config.php': `${SECRET}\n`,
    [`blog/storage/framework/sessions/${SECRET}`]: 'the name is the secret',
    'app/index.php': 'home\n',
    'tls.key': `${SECRET}\n`,
  },
});
after(() => world.close());
const chain_id = await world.chain();

const manage = (action, path, more) => world.call('file_manage', { chain_id, action, path, ...more });
const refused = (code, action, path, more) => world.refused(code, 'file_manage', { chain_id, action, path, ...more });
const undo = ({ change_id }) => world.call('change_undo', { chain_id, change_id });
const modeOf = (path) => fs.statSync(world.path(path)).mode & 0o7777;

/** Does, checks, undoes, redoes and undoes again. No reply on the way may hold the secret. */
async function roundTrip(action, path, more, check) {
  const before = describeTree(world.root);
  const change = await manage(action, path, more);
  check(change);
  const done = describeTree(world.root);
  const shown = await world.call('change_read', { change_id: change.change_id });
  const undone = await undo(change);
  assert.deepEqual(describeTree(world.root), before);
  const redone = await undo(undone);
  assert.deepEqual(describeTree(world.root), done);
  await undo(redone);
  assert.doesNotMatch(JSON.stringify([change, shown, undone, redone]), new RegExp(SECRET));
}

test('move renames a file or a whole folder, and overwrites nothing', async () => {
  const inode = fs.statSync(world.path('app/index.php')).ino;
  await roundTrip('move', 'app', { to: 'old/app' }, () => {
    assert.equal(fs.statSync(world.path('old/app/index.php')).ino, inode);
  });
  await roundTrip('move', 'app/index.php', { to: 'home.php' }, () => assert.equal(world.read('home.php'), 'home\n'));
  await refused('conflict', 'move', 'app/index.php', { to: 'blog' });
  await refused('invalid', 'move', 'app', { to: 'app/inside' });
  await refused('invalid', 'move', 'app');
  await refused('outside_roots', 'move', 'app', { to: '../app' });
});

test('no move, link or chmod brings a hidden file into view', async () => {
  const before = describeTree(world.root);
  await refused('hidden', 'move', '.env', { to: 'env.txt' });
  await refused('hidden', 'move', 'data', { to: 'open' });
  await refused('hidden', 'move', 'app/bootstrap', { to: 'app/boot' });
  await refused('hidden', 'move', 'app/index.php', { to: '.jisrignore' });
  await refused('hidden', 'symlink', 'app/env.txt', { to: '../.env' });
  await refused('outside_roots', 'symlink', 'app/out', { to: world.home });
  await refused('hidden', 'delete', '.jisrignore');
  assert.deepEqual(describeTree(world.root), before);
  await manage('chmod', 'tls.key', { value: '600' });
  await refused('hidden', 'chmod', 'tls.key', { value: '644' });
});

test('a folder is deleted only by name, and comes back whole, odd names too', async () => {
  const odd = Buffer.from(world.path('blog/caf\xe9\t%41\n.txt'), 'latin1');
  fs.symlinkSync('../nowhere at all', world.path('blog/link'));
  execFileSync('mkfifo', [world.path('blog/pipe')]);
  world.write('blog/sealed/file', 'x', { mode: 0o400 });
  fs.chmodSync(world.path('blog/sealed'), 0o555);
  assert.match(await refused('refused', 'delete', 'blog'), /confirm "blog"/);
  await refused('refused', 'delete', '.', { confirm: 'site' });
  await roundTrip('delete', 'blog', { confirm: 'blog' }, () => assert.ok(!fs.existsSync(world.path('blog'))));
  fs.chmodSync(world.path('blog/sealed'), 0o755);

  fs.writeFileSync(odd, 'odd');
  await undo(await manage('delete', 'blog', { confirm: 'blog' }));
  assert.equal(fs.readFileSync(odd, 'utf8'), 'odd');
  fs.rmSync(odd);
});

test('mkdir, chmod and symlink', async () => {
  await roundTrip('mkdir', 'a/b', { value: '750' }, () => assert.equal(modeOf('a/b'), 0o750));
  await roundTrip('chmod', 'app', { value: '0777' }, ({ flags }) => {
    assert.deepEqual(flags, [`${world.path('app')} is world-writable`]);
  });
  await manage('symlink', 'current', { to: 'app' });
  await roundTrip('symlink', 'current', { to: 'blog' }, () => {
    assert.equal(fs.readlinkSync(world.path('current')), 'blog');
  });
  await roundTrip('delete', 'current', {}, () => assert.equal(world.read('app/index.php'), 'home\n'));
  await refused('conflict', 'symlink', 'app/index.php', { to: '../blog' });
});

test('chown takes names and numbers, and drops setuid', needsRoot, async () => {
  fs.chmodSync(world.path('app/index.php'), 0o4755);
  await roundTrip('chown', 'app/index.php', { value: 'daemon:4242' }, () => {
    const { uid, gid } = fs.statSync(world.path('app/index.php'));
    assert.deepEqual([uid, gid, modeOf('app/index.php')], [1, 4242, 0o755]);
  });
  await refused('not_found', 'chown', 'app/index.php', { value: 'no-such-account' });
});

test('set_env changes one key and shows no other', async () => {
  await roundTrip('set_env', '.env', { key: 'APP_DEBUG', value: 'false' }, () => {
    assert.equal(world.read('.env'), `APP_DEBUG=false\r\nDB_PASSWORD=${SECRET}\r\n`);
  });
  await roundTrip('set_env', 'blog/wp-config.php', { key: 'WP_DEBUG', value: 'false' }, () => {
    assert.match(world.read('blog/wp-config.php'), /'WP_DEBUG', false /);
  });
  await roundTrip('set_env', 'app/.env', { key: 'TOKEN', value: SECRET }, () =>
    assert.equal(modeOf('app/.env'), 0o640),
  );
  await refused('hidden', 'set_env', 'tls.key', { key: 'A', value: 'b' });
  for (const name of fs.readdirSync(world.state).filter((file) => file.includes('.db')))
    assert.ok(!fs.readFileSync(`${world.state}/${name}`).includes(SECRET));
});

test('discard needs its own scope entry, and cannot be undone', async () => {
  for (const name of ['a', 'b']) world.write(`logs/${name}.log`, 'noise\n');
  await refused('out_of_scope', 'discard', 'logs/a.log');
  const allowed = await world.chain({ scope: [`discard:${world.path('logs')}`] });
  const change = await manage('discard', 'logs/a.log', { chain_id: allowed });
  await manage('discard', 'logs/b.log', { chain_id: allowed, value: 'empty' });
  assert.deepEqual([fs.readdirSync(world.path('logs')), world.read('logs/b.log')], [['b.log'], '']);
  await refused('invalid', 'discard', 'logs', { chain_id: allowed });
  await world.refused('unsupported', 'change_undo', { chain_id: allowed, change_id: change.change_id });
});
