// file_write and file_edit, on files as servers really have them.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { needsRoot, onlyIf } from '../support/needs.mjs';
import { describeTree } from '../support/tree.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ relay: true, files: { '.env': 'KEY=a-made-up-secret\n' } });
after(() => world.close());
const chain_id = await world.chain();

const write = (path, content, more) => world.call('file_write', { chain_id, path, content, ...more });
const edit = (path, old, replacement) =>
  world.call('file_edit', { chain_id, edits: [{ path, old, new: replacement }] });
const undo = ({ change_id }) => world.call('change_undo', { chain_id, change_id });
const refused = (code, tool, args) => world.refused(code, tool, { chain_id, ...args });
const run = (program, ...args) => execFileSync(program, args, { encoding: 'utf8', stdio: 'pipe' });
const metadataOf = (path) =>
  run('stat', '-c', '%a %u:%g', world.path(path)) + run('getfattr', '-d', '-m', '-', '-e', 'hex', world.path(path));

test('a write makes missing folders, and its undo removes them', async () => {
  const before = describeTree(world.root);
  const change = await write('new/deep/page.txt', 'hello\n');
  assert.deepEqual(
    change.files.map(({ path, action }) => [path, action]),
    ['new', 'new/deep', 'new/deep/page.txt'].map((path) => [world.path(path), 'created']),
  );
  assert.equal(change.diff, `--- /dev/null\n+++ ${world.path('new/deep/page.txt')}\n@@ -0,0 +1,1 @@\n+hello\n`);
  await undo(change);
  assert.deepEqual(describeTree(world.root), before);
});

test('a write takes any bytes, a mode and an expected hash', async () => {
  const bytes = Buffer.from([0, 255, 13, 10]);
  const first = await write('blob', bytes.toString('base64'), { encoding: 'base64', mode: '666' });
  assert.deepEqual(world.read('blob', null), bytes);
  assert.deepEqual(first.flags, [`${world.path('blob')} is world-writable`]);
  assert.match(first.diff, /not shown: binary/);
  await write('blob', '', { expected_sha256: first.sha256 });
  await refused('conflict', 'file_write', { path: 'blob', content: 'late', expected_sha256: first.sha256 });
  await refused('invalid', 'file_write', { path: 'blob', content: '*', encoding: 'base64' });
  await refused('invalid', 'file_write', { path: 'blob', content: 'x', mode: 'u+x' });
  assert.equal(world.read('blob'), '');
});

test('hidden, outside, out-of-scope and special files are refused', async () => {
  run('mkfifo', world.path('pipe'));
  fs.symlinkSync(world.dir, world.path('way-out'));
  const before = describeTree(world.root);
  await refused('hidden', 'file_write', { path: '.env', content: 'x' });
  await refused('hidden', 'file_edit', { edits: [{ path: '.env', old: 'KEY', new: 'x' }] });
  await refused('hidden', 'file_write', { path: '.jisrignore', content: 'x' });
  await refused('outside_roots', 'file_write', { path: 'way-out/escaped', content: 'x' });
  await refused('invalid', 'file_write', { path: 'pipe', content: 'x' });
  await refused('invalid', 'file_write', { path: '.', content: 'x' });
  const narrow = await world.chain({ scope: [`path:${world.path('only')}`] });
  await refused('out_of_scope', 'file_write', { chain_id: narrow, path: 'only-not', content: 'x' });
  assert.deepEqual(describeTree(world.root), before);
});

test('edits to several files apply together or not at all', async () => {
  for (const name of ['one', 'two']) world.write(name, `${name}\nport = 80\n`);
  const port = (path, old) => ({ path, old, new: 'port = 81' });
  const text = await refused('not_found', 'file_edit', { edits: [port('one', 'port = 80'), port('two', 'port=80')] });
  assert.match(text, /Edit 2 of 2[^]*2: port = 80/);
  assert.equal(world.read('one'), 'one\nport = 80\n');
  const edits = [port('one', 'port = 80'), port('two', 'port = 80'), { path: 'one', old: '81', new: '82' }];
  assert.equal((await world.call('file_edit', { chain_id, edits })).files.length, 2);
  assert.equal(world.read('one') + world.read('two'), 'one\nport = 82\ntwo\nport = 81\n');
});

test('an edit keeps a BOM, CRLF, a Latin-1 byte and the missing final newline', async () => {
  const bytes = (middle) => Buffer.from(`\xef\xbb\xbfcaf\xe9\r\n${middle}\r\nend`, 'latin1');
  world.write('legacy', bytes('a\r\nb'));
  await edit('legacy', 'a\nb', 'x\ny\nz');
  assert.deepEqual(world.read('legacy', null), bytes('x\r\ny\r\nz'));
  const { content } = await world.call('file_read', { path: 'legacy' });
  await refused('refused', 'file_write', { path: 'legacy', content });
});

test('mode, setuid, ACL and extended attributes survive an edit and its undo', async () => {
  world.write('tool', 'v1\n');
  run('setfacl', '-m', 'u:4242:r', world.path('tool'));
  run('setfattr', '-n', 'user.origin', '-v', 'deploy', world.path('tool'));
  fs.chmodSync(world.path('tool'), 0o4750);
  const before = metadataOf('tool');
  const change = await edit('tool', 'v1', 'v2');
  assert.equal(metadataOf('tool'), before);
  assert.deepEqual(change.flags, [`${world.path('tool')} is setuid`]);
  await undo(change);
  assert.equal(metadataOf('tool') + world.read('tool'), `${before}v1\n`);
});

test("a folder's default ACL reaches a new file, but not an edited one", async () => {
  world.write('shared/old', 'v1\n');
  run('setfacl', '-d', '-m', 'u:4242:r', world.path('shared'));
  const before = metadataOf('shared/old');
  await edit('shared/old', 'v1', 'v2');
  assert.equal(metadataOf('shared/old'), before);
  const change = await write('shared/new', 'x');
  assert.match(run('getfacl', '-n', world.path('shared/new')), /user:4242:r/);
  await undo(change);
});

test("root keeps a file's owner, and gives a new one its folder's", needsRoot, async () => {
  world.write('app/config', 'v1\n', { mode: 0o640 });
  fs.chownSync(world.path('app/config'), 4242, 4243);
  fs.chownSync(world.path('app'), 4244, 4245);
  await edit('app/config', 'v1', 'v2');
  await write('app/lib/new', 'x');
  const owners = ['app/config', 'app/lib', 'app/lib/new'].map((path) => metadataOf(path).trim());
  assert.deepEqual(owners, ['640 4242:4243', '755 4244:4245', '644 4244:4245']);
});

test('a link stays a link, and nothing that a wildcard matches appears beside its target', async () => {
  world.write('available/site', 'listen 80;\n');
  fs.symlinkSync('available/site', world.path('enabled'));
  const seen = [];
  const watcher = fs.watch(world.path('available'), (_, name) => seen.push(name));
  await edit('enabled', '80', '81');
  await waitFor('the rename', () => seen.includes('site')).finally(() => watcher.close());
  assert.equal(fs.readlinkSync(world.path('enabled')), 'available/site');
  assert.equal(world.read('available/site'), 'listen 81;\n');
  // Events for a file that has no name yet carry # and its inode number.
  for (const name of seen) assert.match(name, /^(site|\..*|#\d+)$/);
  assert.deepEqual(fs.readdirSync(world.path('available')), ['site']);
});

test('a file with another name keeps its inode', async () => {
  world.write('first-name', 'a long first version\n');
  fs.linkSync(world.path('first-name'), world.path('second-name'));
  const change = await edit('first-name', 'long first', 'short');
  assert.match(change.method, /^in place.*hard links/);
  assert.equal(world.read('second-name'), 'a short version\n');
  await undo(change);
  assert.equal(world.read('second-name'), 'a long first version\n');
});

const canMount = onlyIf(spawnSync('unshare', ['-rm', 'true']).status === 0, 'it needs a mount namespace');

test('a file that a container has bind-mounted keeps its inode', canMount, async () => {
  world.write('mounted conf', 'v1\n');
  assert.equal((await edit('mounted conf', 'v1', 'v2')).method, 'atomic rename');
  const inside = join(world.dir, 'inside');
  fs.writeFileSync(inside, '');
  const script = 'mount --bind "$1" "$2" && echo ready && read -r _ && cat "$2"';
  const container = world.scratch.start('unshare', [
    '-rm',
    'sh',
    '-c',
    script,
    'sh',
    world.path('mounted conf'),
    inside,
  ]);
  await container.ready(() => container.stdout);
  assert.match((await edit('mounted conf', 'v2', 'v3')).method, /^in place.*bind-mounted/);
  container.child.stdin.end('\n');
  await container.closed;
  assert.equal(container.stdout, 'ready\nv3\n');
});

test('an edit of a big file is one round trip, and only the changed lines travel', async () => {
  world.write('big', Array.from({ length: 200_000 }, (_, i) => `line ${i + 1}.\n`).join(''));
  const edits = [10, 199_990].map((line) => ({ path: 'big', old: `line ${line}.\n`, new: `one\ntwo\n` }));
  const { turns, bytes } = structuredClone({ turns: world.relay.turns, bytes: world.relay.bytes });
  const { diff } = await world.call('file_edit', { chain_id, edits });
  assert.ok(world.relay.turns - turns <= 2 && world.relay.bytes.down - bytes.down < 4000);
  assert.deepEqual(diff.match(/^@@.*/gm), ['@@ -7,7 +7,8 @@', '@@ -199987,7 +199988,8 @@']);
});

test('writes that arrive together all count', async () => {
  const names = Array.from({ length: 12 }, (_, i) => `<${i}>`);
  world.write('busy', names.join('\n'));
  await Promise.all(names.map((name) => edit('busy', name, `${name} done`)));
  assert.equal(world.read('busy'), names.map((name) => `${name} done`).join('\n'));
});

test('without a backup there is no write', async () => {
  world.write('precious', 'kept\n');
  const blobs = join(world.store, 'v1/blobs');
  assert.equal(fs.statSync(join(world.store, 'v1')).mode & 0o777, 0o700);
  fs.renameSync(blobs, `${blobs}~`);
  fs.writeFileSync(blobs, '');
  await refused('backup_failed', 'file_write', { path: 'precious', content: 'lost' });
  fs.rmSync(blobs);
  fs.renameSync(`${blobs}~`, blobs);
  assert.equal(world.read('precious'), 'kept\n');
});

test('a path that starts with ~ makes no folder of that name', async () => {
  const text = await world.refused('invalid', 'file_write', {
    chain_id: await world.chain(),
    path: '~/a',
    content: '',
  });
  assert.match(text, /not expanded/);
});
