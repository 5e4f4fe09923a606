// change_read, change_undo, backups, the owner's undo, and retention.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { textOf } from '../support/client.mjs';
import { seeded } from '../support/seeded.mjs';
import { describeTree } from '../support/tree.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true });
after(() => world.close());
const chain_id = await world.chain();

const call = (tool, args) => world.call(tool, { chain_id, again: true, ...args });
const write = async (path, content, more) => (await call('file_write', { path, content, ...more })).change_id;
const undo = (args) => call('change_undo', args);
const refused = (code, args) => world.refused(code, 'change_undo', { chain_id, again: true, ...args });
const stateOf = async (change_id) => (await world.call('change_read', { change_id })).state;
const blobOf = (content) => join(world.store, 'v1/blobs', createHash('sha256').update(content).digest('hex'));
const abort = (id, more) => world.call('chain_return', { chain_id: id, action: 'abort', reason: 'Enough.', ...more });

test('an undo can be previewed, is done once, and can itself be undone', async () => {
  world.write('page', 'v1\n');
  const change_id = await write('page', 'v2\n');
  const preview = await undo({ change_id, dry_run: true });
  assert.deepEqual(await undo({ change_id, dry_run: true }), preview);
  assert.equal(world.read('page'), 'v2\n');
  const undone = await undo({ change_id });
  assert.equal(undone.diff, preview.diff);
  assert.deepEqual([world.read('page'), await stateOf(change_id)], ['v1\n', 'undone']);
  await refused('conflict', { change_id });
  await undo({ change_id: undone.change_id });
  assert.deepEqual([world.read('page'), await stateOf(change_id)], ['v2\n', 'applied']);
  await refused('invalid', {});
  await refused('not_found', { change_id: 'chg_invented' });
});

test("an undo refuses to destroy someone else's work, and can skip it", async () => {
  for (const name of ['ours', 'theirs']) world.write(name, 'v1\n');
  const to = await write('ours', 'v2\n');
  await write('theirs', 'v2\n');
  world.write('theirs', 'by hand\n');
  await write('theirs', 'v3\n');
  await write('uploads/ours', 'x');
  world.write('uploads/a customer', 'photo');
  const skip = ['theirs', 'uploads/a customer'];
  const text = await refused('conflict', { to });
  assert.ok(text.includes(JSON.stringify(skip.map(world.path))), text);
  assert.equal(world.read('ours'), 'v2\n');
  await undo({ to, skip });
  assert.deepEqual([world.read('ours'), world.read('theirs')], ['v1\n', 'v3\n']);
  assert.deepEqual(fs.readdirSync(world.path('uploads')), ['a customer']);
});

test('a damaged backup is never installed', async () => {
  world.write('fragile', 'the original\n');
  const change_id = await write('fragile', 'new\n');
  fs.rmSync(blobOf('the original\n'));
  fs.writeFileSync(blobOf('the original\n'), 'the origami!\n');
  await refused('backup_failed', { change_id });
  assert.equal(world.read('fragile'), 'new\n');
});

test("a chain takes back its own work at any stage, and needs the scope for another's", async () => {
  const first = await world.chain();
  const change_id = await write('mine', 'x', { chain_id: first });
  await refused('out_of_scope', { chain_id: await world.chain({ scope: [`path:${world.path('other')}`] }), change_id });
  await refused('wrong_stage', { chain_id: await world.chain({ until: 'PLAN' }), change_id });
  await refused('denied', { chain: first });
  await write('not-mine', 'x');
  await world.call('chain_return', { chain_id: first, action: 'replan', reason: 'Think again.' });
  await abort(first, { undo: true });
  assert.deepEqual([fs.existsSync(world.path('mine')), world.read('not-mine')], [false, 'x']);
});

test('the owner undoes one change, or a whole chain that has ended', async () => {
  const before = describeTree(world.root);
  const ended = await world.chain();
  await write('owner/a', 'x', { chain_id: ended });
  const last = await write('owner/b', 'x', { chain_id: ended });
  await abort(ended);
  assert.match(await world.gateway.output(['changes', last]), /^\+x$/m);
  await world.gateway.output(['undo', last]);
  await world.gateway.output(['undo', '--dry-run', ended]);
  assert.deepEqual(fs.readdirSync(world.path('owner')), ['a']);
  await world.gateway.output(['undo', ended]);
  assert.deepEqual(describeTree(world.root), before);
});

test('a backup is a checkpoint to compare with, go back to, and restore', async () => {
  for (const name of ['a', 'b', '.env']) world.write(`site/${name}`, `${name} v1\n`);
  const backup = await call('backup_create', { kind: 'files', target: 'site', label: 'before the upgrade' });
  assert.deepEqual([backup.size, backup.entries, fs.existsSync(backup.location)], [18, 4, true]);
  await write('site/a', 'a v2\n');
  await write('site/a', 'a v3\n');
  fs.rmSync(world.path('site/b'));
  world.write('site/.env', 'KEY=private\n');
  world.write('site/upload', 'photo');

  const { diff } = await world.call('change_read', { since: backup.change_id });
  assert.deepEqual(diff.match(/^([+-]\w|\().*/gm), ['(content not shown: hidden)', '-a v1', '+a v3', '-b v1']);
  await undo({ to: backup.change_id });
  assert.deepEqual([world.read('site/a'), fs.existsSync(world.path('site/b'))], ['a v1\n', false]);
  await undo({ change_id: backup.change_id });
  assert.equal(['b', '.env', 'upload'].map((name) => world.read(`site/${name}`)).join(''), 'b v1\n.env v1\nphoto');
});

test('the net diff holds what commands have changed', async () => {
  const shell = await world.chain({ scope: [`path:${world.root}`, 'shell'] });
  const run = (command) => call('shell_run', { chain_id: shell, command });
  const since = await write('net/a', 'by a tool\n');
  await run('true');
  await run('echo by a command > net/b');
  const { diff } = await world.call('change_read', { since });
  assert.deepEqual(diff.match(/^\+\w.*/gm), ['+by a tool', '+by a command']);
});

test('an optional argument that is left blank counts as absent', async () => {
  const change_id = await write('blank', '', { mode: '', expected_sha256: '', host: '' });
  const shown = await world.call('change_read', { change_id, chain_id: '', since: '', before: '' });
  assert.equal(shown.state, 'applied');
  await undo({ change_id, to: '', chain: '', skip: '' });
  assert.ok(!fs.existsSync(world.path('blank')));

  world.write('settings/.env', 'PREFIX=old\n');
  await call('file_manage', { action: 'mkdir', path: 'blank-folder', key: '', value: '', to: '', confirm: '' });
  await call('file_manage', { action: 'set_env', path: 'settings/.env', key: 'PREFIX', value: '', to: '' });
  assert.match(world.read('settings/.env'), /^PREFIX=(""|'')?\n$/);
});

test('a diff outlives later edits, but not the hiding of its file', async () => {
  const change_id = await write('notes', 'private words\n');
  world.write('notes', 'by hand\n');
  assert.match((await world.call('change_read', { change_id })).diff, /\+private words/);
  world.write('.jisrignore', 'notes\n');
  for (const args of [{ change_id }, { since: change_id }])
    assert.doesNotMatch(JSON.stringify(await world.call('change_read', args)), /private words|by hand/);
});

test('any run of changes goes back to any point, and forward again', async () => {
  const random = seeded('undo');
  const path = () => ['walk', ...Array.from({ length: 1 + random.below(2) }, () => random.pick('abc'))].join('/');
  const history = [];
  const moves = [
    () => ['file_write', { path: path(), content: `${random.below(4)}\n` }],
    () => ['file_write', { path: path(), content: `${random.below(4)}\n` }],
    () => ['file_manage', { action: 'move', path: path(), to: path() }],
    (at = path()) => ['file_manage', { action: 'delete', path: at, confirm: at }],
    () => ['file_manage', { action: 'chmod', path: path(), value: random.pick(['700', '755']) }],
    () => ['file_manage', { action: 'symlink', path: path(), to: random.pick('abc') }],
    () => ['change_undo', { change_id: random.pick(history.slice(-3))?.change_id }],
  ];
  for (let round = 0; round < 8; round++) {
    fs.rmSync(world.path('walk'), { recursive: true, force: true });
    world.write('walk/a/b', 'seed\n');
    history.length = 0;
    while (history.length < 15) {
      const tree = describeTree(world.path('walk'));
      const [tool, args] = random.pick(moves)();
      const result = await world.raw(tool, { chain_id, again: true, ...args });
      if (result.isError) assert.deepEqual(describeTree(world.path('walk')), tree, textOf(result));
      else history.push({ tree, change_id: result.structuredContent.change_id });
    }
    const latest = describeTree(world.path('walk'));
    for (const { tree, change_id } of [random.pick(history), history[0]]) {
      const back = await undo({ to: change_id });
      assert.deepEqual(describeTree(world.path('walk')), tree);
      await undo({ change_id: back.change_id });
      assert.deepEqual(describeTree(world.path('walk')), latest);
    }
  }
});

test('a long ledger is read in pages', async () => {
  const { changes, more } = await world.call('change_read', { chain_id });
  assert.match(more, new RegExp(changes[0].change_id));
  const older = await world.call('change_read', { chain_id, before: changes[0].change_id });
  assert.ok(older.changes.length > 0 && !older.changes.some((change) => change.change_id === changes[0].change_id));
});

test("retention drops old and surplus backups, but no live chain's and no other gateway's", async () => {
  const ended = await world.chain();
  const overwrite = (content, id = ended) => {
    world.write('kept', content);
    return write('kept', 'next', { chain_id: id });
  };
  const [old, shared, live] = [await overwrite('old'), await overwrite('shared'), await overwrite('live', chain_id)];
  const big = ['a', 'b'].map((letter) => letter.repeat(700_000));
  for (const content of big) await overwrite(content);
  await abort(ended);

  const journals = join(world.store, 'v1/journals');
  const ours = join(journals, fs.readdirSync(journals)[0]);
  fs.cpSync(join(ours, shared), join(journals, 'another', shared));
  for (const id of [old, shared, live]) fs.utimesSync(join(ours, id), 1, 1);
  const survivors = async (env) => {
    await world.restart({ env });
    await write('tidy', JSON.stringify(env));
    return ['old', 'shared', 'live', ...big].map((content) => fs.existsSync(blobOf(content)));
  };
  assert.deepEqual(await survivors({}), [false, true, true, true, true]);
  assert.deepEqual(await survivors({ MAIN_BACKUP_MAX_MB: 1 }), [false, true, true, false, true]);
  assert.match(await refused('not_found', { change_id: old }), /BACKUP_DAYS/);
});
