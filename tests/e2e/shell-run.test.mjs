// shell_run: what a command may write, what its change lists, and that an undo brings all of it back.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { chownSync, existsSync, readdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { isRoot, needsPrograms, needsRoot } from '../support/needs.mjs';
import { describeTree } from '../support/tree.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

let world;
let sites = 0;

before(async () => (world = await startWorld({ env: { JISR_JOB_AFTER: 3, MAIN_PROTECTED: 'exports/' } })));
after(() => world.close());

/** A folder of its own with a chain for it. `more` are further scope entries, in which @ is that folder. */
async function site(files, more = []) {
  const root = world.scratch.folder(`site/s${++sites}`);
  const path = (name) => join(root, name);
  for (const [name, content] of Object.entries(files)) world.write(path(name), content);
  const scope = [`path:${root}`, 'shell', ...more.map((entry) => entry.replace('@', root))];
  const chain_id = await world.chain({ scope });
  const call = (tool, args) => world.call(tool, { chain_id, again: true, ...args });
  return {
    root,
    path,
    chain_id,
    call,
    run: (command, args) => call('shell_run', { command, cwd: root, ...args }),
    undo: ({ change_id }) => call('change_undo', { change_id }),
    read: (name) => world.read(path(name)),
    listed: ({ files }) => files.map((file) => `${file.action} ${file.path.slice(root.length + 1)}`),
  };
}

const recorded = ({ change_id }) =>
  waitFor('the record of the job', async () => {
    const change = await world.call('change_read', { change_id });
    return change.state === 'applied' && change;
  });

test('lists what a command created, changed and deleted, and undoes it', async () => {
  const { root, run, undo, listed } = await site({ 'a.txt': 'one\n', 'lib/b.txt': 'two\n', 'c.sh': 'true\n' });
  const tree = describeTree(root);
  const change = await run('cat > a.txt; rm -r lib; chmod 4777 c.sh; ln -s a.txt l; echo out; echo err >&2; exit 3', {
    stdin: 'uno\n',
  });
  assert.deepEqual([change.stdout, change.stderr, change.exit_code], ['out\n', 'err\n', 3]);
  assert.deepEqual(listed(change), ['changed a.txt', 'changed c.sh', 'created l', 'deleted lib', 'deleted lib/b.txt']);
  assert.match(change.flags.join(), /c\.sh is world-writable.*c\.sh is setuid/);
  assert.match((await world.call('change_read', { change_id: change.change_id })).diff, /-one\n\+uno/);
  await undo(change);
  assert.deepEqual(describeTree(root), tree);
});

test('random changes are undone to the same tree', async () => {
  let seed = 7;
  const pick = (items) => items[(seed = (seed * 48_271) % 2_147_483_647) % items.length];
  const names = ['a', 'b', "'c d'", "$'\\xff\\n'", 'é'];
  const name = () => pick([0, 1, 1, 2].map((depth) => Array.from({ length: depth + 1 }, () => pick(names)).join('/')));
  const steps = [
    () => `echo ${seed} > ${name()}`,
    () => `echo ${seed} >> ${name()}`,
    () => `mkdir -p ${name()}`,
    () => `mkdir -p ${name()}`,
    () => `rm -rf ${name()}`,
    () => `mv ${name()} ${name()}`,
    () => `cp -a ${name()} ${name()}`,
    () => `ln -sfn ${name()} ${name()}`,
    () => `truncate -s ${pick([0, 3, 5000])} ${name()}`,
    () => `chmod ${pick(['700', '755', '2775', '711', 'u+s', 'go-r'])} ${name()}`,
    () => `chown -h ${pick(['12:34', '0:0'])} ${name()}`,
  ];
  const script = () => Array.from({ length: 30 }, () => pick(steps)()).join('\n');
  const { root, run, undo, call } = await site({});
  const empty = describeTree(root);
  const first = await run(script());
  let changed = 0;
  for (let round = 0; round < 25; round++) {
    const [tree, command] = [describeTree(root), script()];
    const change = await run(command);
    changed += change.files.length;
    const changedTree = describeTree(root);
    const undone = await undo(change);
    assert.deepEqual(describeTree(root), tree, command);
    if (round % 2) continue;
    await undo(undone);
    assert.deepEqual(describeTree(root), changedTree, command);
  }
  assert.ok(changed > 100);
  await call('change_undo', { to: first.change_id });
  assert.deepEqual(describeTree(root), empty);
});

test('a change that keeps size and time is seen, and a store emptied by hand is filled again', async () => {
  const { run, undo, read, path, listed } = await site({ f: 'aaaa' });
  await waitFor('a settled file', () => Date.now() - statSync(path('f')).ctimeMs > 2300);
  await run('true');
  for (const blob of readdirSync(join(world.store, 'v1/blobs'))) rmSync(join(world.store, 'v1/blobs', blob));
  const change = await run('touch -r f $TMPDIR/t; printf bbbb > f; touch -r $TMPDIR/t f');
  assert.deepEqual(listed(change), ['changed f']);
  await undo(change);
  assert.equal(read('f'), 'aaaa');
});

test('nothing outside the scope or the chosen paths can be changed', async () => {
  const { run, root, path, chain_id } = await site({ 'in/f': '1', 'out/f': '2', 'uploads/x/f': '3' });
  const other = await site({ f: 'kept' });
  const tree = describeTree(other.root);
  const f = other.path('f');
  for (const command of [`echo x >${f}`, `chmod 777 ${f}`, `touch ${f}`, `rm ${f}`, `ln ${f} l`, `mv ${f} .`]) {
    const result = await run(`${command}; s=$?; rm -f f; exit $s`);
    assert.notEqual(result.exit_code, 0, command);
    assert.ok(result.sandbox.includes(root), command);
  }
  assert.deepEqual(describeTree(other.root), tree);
  const narrowed = await run('echo x > in/f; echo x > out/f', { paths: [path('in')] });
  assert.deepEqual([narrowed.files.length, world.read(path('out/f'))], [1, '2']);
  for (const outside of [f, path('uploads'), path('uploads/x')])
    await world.refused('out_of_scope', 'shell_run', { chain_id, command: 'true', paths: [outside] });
  await world.refused('out_of_scope', 'shell_run', { chain_id, command: 'true', unconfined: true });
  assert.equal((await run(`ls -A ${world.store}`)).stdout, '');
});

test('protected paths are read-only and cannot be carried off, unless the scope names them', async () => {
  const files = { 'storage/app/a.jpg': 'a', 'db/x.sqlite': 'x', 'exports/e': 'e', 'big/huge.bin': '' };
  const closed = await site(files);
  truncateSync(closed.path('big/huge.bin'), 2 ** 30);
  const attempts = 'mv storage s; mv db d; rm -rf storage db exports big; echo >> db/x.sqlite; chmod 0 storage/app';
  const result = await closed.run(attempts);
  assert.deepEqual(result.files, []);
  assert.match(result.sandbox, /x\.sqlite \(a database\)/);
  assert.deepEqual(['storage/app/a.jpg', 'db/x.sqlite', 'exports/e'].map(closed.read), ['a', 'x', 'e']);
  assert.equal(statSync(closed.path('big/huge.bin')).size, 2 ** 30);
  const inode = await closed.run('touch n; stat -c %i n; mv n storage/n; stat -c %i storage/n');
  assert.equal(new Set(inode.stdout.trim().split('\n')).size, 1);

  const open = await site({ ...files, 'storage/app/logo/l': 'l' }, ['path:@/db/x.sqlite', 'path:@/storage/app/logo']);
  const change = await open.run('echo y > db/x.sqlite; touch db/x.sqlite-wal; rm storage/app/logo/l storage/app/a.jpg');
  assert.deepEqual(open.listed(change), [
    'changed db/x.sqlite',
    'created db/x.sqlite-wal',
    'deleted storage/app/logo/l',
  ]);
  await open.undo(change);
  assert.deepEqual(['db/x.sqlite', 'storage/app/logo/l'].map(open.read), ['x', 'l']);
});

test('a live Laravel site in a release layout loses no upload to an undo', async () => {
  const { root, run, undo, path, read, listed } = await site({
    'releases/1/app/Kernel.php': 'old',
    'releases/1/composer.lock': '{}',
    'releases/1/vendor/autoload.php': 'old',
    'releases/1/resources/views/vendor/mail.php': 'old',
    'shared/storage/logs/laravel.log': '',
  });
  await run('ln -s releases/1 current; ln -s ../../shared/storage releases/1/storage');
  const folders = ['shared/storage/app/public', 'shared/customer-files'].map(path);
  for (let index = 0; index < 200; index++) {
    const file = join(folders[index % 2], `month${index % 24}/${index}.mp4`);
    world.write(file, '');
    truncateSync(file, 200 << 20);
  }
  let added = 0;
  const upload = () => folders.forEach((folder) => writeFileSync(join(folder, `new${added++}.jpg`), 'photo'));
  const uploader = setInterval(upload, 5);
  const change = await run(
    `cd current; for f in app/Kernel.php vendor/autoload.php resources/views/vendor/mail.php; do echo new > $f; done
     echo line >> storage/logs/laravel.log; sleep 0.2`,
  ).finally(() => clearInterval(uploader));
  assert.deepEqual(listed(change), [
    'changed releases/1/app/Kernel.php',
    'changed releases/1/resources/views/vendor/mail.php',
  ]);
  const { left } = await undo(change);
  assert.match(left.find((note) => note.path === `${root}/releases/1/vendor`).why, /composer install/);
  assert.deepEqual(['current/app/Kernel.php', 'shared/storage/logs/laravel.log'].map(read), ['old', 'line\n']);
  assert.equal(folders.flatMap((folder) => readdirSync(folder)).length, added + 24);
});

test('hidden files are restored but never shown, and a plain copy of one is hidden where it is', async () => {
  const { root, run, undo, path, read } = await site({ '.env': 'NOTE=some private words\n', 'page.txt': 'public\n' });
  const tree = describeTree(root);
  const seen = async (name) => {
    const calls = [
      ['file_read', { path: path(name) }],
      ['file_search', { path: root, pattern: 'private' }],
      ['shell_read', { command: `cat ${path(name)}` }],
    ];
    return JSON.stringify(await Promise.all(calls.map((call) => world.raw(...call))));
  };
  assert.match(await seen('page.txt'), /public/);

  const change = await run('cp .env env.bak; cp .env page.txt; echo OTHER=$((6*7)) > .env');
  assert.match(change.flags.join(), /env\.bak has the content of the hidden .*hidden too/);
  assert.equal(read('env.bak'), 'NOTE=some private words\n');
  await world.refused('hidden', 'file_read', { path: path('env.bak') });
  assert.doesNotMatch((await seen('env.bak')) + (await seen('page.txt')), /NOTE/);

  const undone = await undo(change);
  assert.deepEqual(describeTree(root), tree);
  assert.equal((await world.call('file_read', { path: path('page.txt') })).content, 'public\n');
  assert.equal((await world.call('shell_read', { command: `cat ${path('page.txt')}` })).stdout, 'public\n');
  const diff = await world.raw('change_read', { change_id: change.change_id });
  assert.doesNotMatch(JSON.stringify([undone, diff, await undo(undone)]), /NOTE|OTHER=42/);
  assert.doesNotMatch((await seen('env.bak')) + (await seen('page.txt')), /NOTE/);
  await run('mv env.bak renamed');
  assert.doesNotMatch(await seen('renamed'), /NOTE/);
});

test('a deploy that copies certificates and examples finds each file under the name that it gave', async () => {
  const example = 'APP_NAME=Example\n';
  const { run, listed, path } = await site({
    'a/.env.example': example,
    'a/.env': example,
    'a/site.pem': 'a certificate',
  });
  const change = await run('cp -r a b; cp a/site.pem b/site.crt');
  assert.deepEqual(
    listed(change),
    ['b', 'b/.env', 'b/.env.example', 'b/site.crt', 'b/site.pem'].map((name) => `created ${name}`),
  );
  assert.equal((await world.call('file_read', { path: path('b/.env.example') })).content, example);
  assert.match(await world.refused('hidden', 'file_read', { path: path('b/.env') }), /set_env/);
});

test("another gateway's retention leaves what a snapshot has saved", async (t) => {
  const { run, undo, read, path } = await site({ f: 'saved once, long before it changes' });
  await waitFor('a settled file', () => Date.now() - statSync(path('f')).ctimeMs > 2300);
  await run('true');
  const stray = join(world.store, 'v1/blobs', '0'.repeat(64));
  writeFileSync(stray, '');
  const blobs = () => readdirSync(join(world.store, 'v1/blobs'));
  const digest = createHash('sha256').update(read('f')).digest('hex');

  const other = await startWorld({ local: true, env: { MAIN_STORE: world.store, MAIN_BACKUP_MAX_MB: 1 } });
  t.after(() => other.close());
  await other.call('file_write', { chain_id: await other.chain(), path: 'x', content: 'x' });
  assert.deepEqual([existsSync(stray), blobs().includes(digest)], [false, true]);
  await undo(await run('echo new > f'));
  assert.match(read('f'), /^saved once/);
});

test('a change whose saved content was removed by hand says so', async () => {
  const content = 'saved, and then removed from the store';
  const { run } = await site({ f: content }, ['shell:unconfined']);
  const blob = join(world.store, 'v1/blobs', createHash('sha256').update(content).digest('hex'));
  assert.match((await run(`rm -f f ${blob}`, { unconfined: true })).flags.join(), /f cannot be restored/);
});

test('a link that a command has replaced with a file is reported as such', async () => {
  const { run } = await site({ real: 'a\n' });
  await run('ln -s real link');
  assert.match((await run('sed -i s/a/b/ link')).files[0].detail, /was a link to real/);
});

test('an unconfined command writes anywhere, and the scope is still saved', async () => {
  const { run, undo, read, path } = await site({ f: 'old', 'uploads/u': 'u' }, ['shell:unconfined']);
  const outside = join(world.dir, 'outside');
  await undo(await run(`echo new | tee f ${outside}; mv uploads moved`, { unconfined: true }));
  assert.deepEqual([read('f'), world.read(outside), world.read(path('moved/u'))], ['old', 'new\n', 'u']);
});

test('npm installs a package from the network and runs its tests', needsPrograms('npm'), async (t) => {
  world.write('package/package.json', '{"name":"two","version":"1.0.0","bin":{"two":"two.js"}}');
  world.write('package/two.js', '#!/usr/bin/env node\nconsole.log(1 + 1)');
  await world.scratch.output('tar', ['czf', 'two.tgz', 'package'], { cwd: world.root });
  const server = createServer((_, response) => response.end(world.read('two.tgz', null)));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  t.after(() => server.close());

  const { run, undo, read, listed } = await site({ 'package.json': '{"scripts":{"test":"two > result"}}' });
  const change = await run(
    `export PATH='${process.env.PATH}' npm_config_update_notifier=false
     npm install --no-audit --no-fund http://127.0.0.1:${server.address().port}/two.tgz && npm test`,
  );
  const files = listed(await recorded(change));
  assert.deepEqual(files, ['created package-lock.json', 'changed package.json', 'created result'], change.stderr);
  assert.equal(read('result'), '2\n');
  assert.match((await undo(change)).left[0].why, /npm ci/);
});

test('a job is recorded when it ends, with no gateway, and without what others did meanwhile', async () => {
  const { run, undo, call, read, path, listed } = await site({ a: '0', b: '0', c: '0', d: '0', 'dir/e': '0' });
  const go = join(world.dir, 'go');
  const job = await run(`until [ -e ${go} ]; do sleep 0.05; done; printf job | tee a c; touch ${path('done')}`, {
    background: true,
  });
  await call('file_write', { path: path('b'), content: 'tool' });
  await call('file_write', { path: path('c'), content: 'tool' });
  await call('file_manage', { action: 'move', path: path('dir'), to: path('moved') });
  const beside = await run('printf other > d');
  assert.deepEqual(listed(beside), ['changed d']);
  assert.ok(beside.flags[0].includes(job.change_id));

  await world.gateway.stop('SIGKILL');
  writeFileSync(go, '');
  await waitFor('the record', () => readdirSync(join(world.store, 'v1/running')).length === 0);
  world.write(path('later'), 'by the site');
  await world.gateway.start();
  assert.deepEqual(listed(await recorded(job)), ['changed a', 'changed c', 'created done']);
  await undo(job);
  assert.deepEqual(['a', 'b', 'c', 'd', 'moved/e'].map(read), ['0', 'tool', 'tool', 'other', '0']);
});

test('a file that a job and a tool both changed goes back through both, in either order', async () => {
  const { run, call, read, path } = await site({ f: 'first' });
  const turn = (name) => `until [ -e ${join(world.dir, name)} ]; do sleep 0.05; done`;
  for (const command of [`printf job > f; ${turn('one')}`, `${turn('two')}; printf job > f`]) {
    const job = await run(command, { background: true });
    if (command.startsWith('printf')) await waitFor('the write', () => read('f') === 'job');
    await call('file_write', { path: path('f'), content: 'tool' });
    writeFileSync(join(world.dir, command.startsWith('printf') ? 'one' : 'two'), '');
    await recorded(job);
    await call('change_undo', { to: job.change_id });
    assert.equal(read('f'), 'first');
  }
});

test('a file that a job changed both before and after others goes back through all of them', async () => {
  const { run, call, read, path } = await site({ f: 'first' });
  const go = join(world.dir, 'three');
  const job = await run(`printf job > f; until [ -e ${go} ]; do sleep 0.05; done; printf again > f`, {
    background: true,
  });
  await waitFor('the write', () => read('f') === 'job');
  await call('file_write', { path: path('f'), content: 'tool' });
  await run('printf other > f');
  writeFileSync(go, '');
  await recorded(job);
  await call('change_undo', { to: job.change_id });
  assert.equal(read('f'), 'first');
});

test('files that a job was replacing just as another command ended come back when the job is undone', async () => {
  const { root, run, undo, read, path, listed } = await site({ gone: 'old', emptied: 'old', 'dist/app.js': 'old' });
  const tree = describeTree(root);
  const until = (file) => `until [ -e ${file} ]; do sleep 0.05; done`;
  const go = join(world.dir, 'four');
  const replace = `rm -r gone dist; : > emptied; touch halfway; ${until(go)}; mkdir dist; echo new | tee gone emptied dist/app.js`;
  const job = await run(`${until('begun')}; ${replace}`, { background: true });
  const other = await run(`touch begun; ${until('halfway')}`);
  assert.ok(listed(other).includes('deleted gone'));
  writeFileSync(go, '');
  const change = await recorded(job);
  assert.deepEqual(listed(change), ['changed dist/app.js', 'changed emptied', 'changed gone']);
  assert.ok(change.flags[0].includes(other.change_id));

  await undo(job);
  assert.deepEqual(['gone', 'emptied', 'dist/app.js'].map(read), ['old', 'old', 'old']);
  assert.ok(existsSync(path('begun')));
  await undo(other);
  assert.deepEqual(describeTree(root), tree);
});

test('commands sent together take turns, and one history undoes them with the file tools', async () => {
  const { root, run, call, path, listed } = await site({ f: '0' });
  const tree = describeTree(root);
  const first = await call('file_write', { path: path('f'), content: '1' });
  const names = ['x', 'y', 'z'];
  const changes = await Promise.all(names.map((name) => run(`echo >> f; touch ${name}; sleep 0.1`)));
  assert.deepEqual(
    changes.map(listed),
    names.map((name) => ['changed f', `created ${name}`]),
  );
  await call('file_write', { path: path('f'), content: '2' });
  await call('change_undo', { to: first.change_id });
  assert.deepEqual(describeTree(root), tree);
});

test('skill_run runs a copy of a trusted script as a change', async () => {
  const { root, call, undo, read, chain_id } = await site({ f: 'old' });
  const skill = '.claude/skills/stamp';
  world.write(`${skill}/SKILL.md`, '---\nname: stamp\ndescription: Stamps a file.\n---\nRun scripts/stamp.sh.\n');
  world.write(`${skill}/text`, 'stamped');
  world.write(`${skill}/scripts/stamp.sh`, '#!/bin/sh -e\necho "$(cat "$SKILL_DIR/text") $2" > "$1/f"\n');
  const args = { chain_id, skill: 'stamp', script: 'scripts/stamp.sh', args: [root, '$(a) "b"'] };
  await world.refused('needs_approval', 'skill_run', args);
  await world.gateway.output(['skills', 'trust', 'stamp']);
  const change = await call('skill_run', args);
  assert.equal(read('f'), 'stamped $(a) "b"\n');
  await undo(change);
  assert.equal(read('f'), 'old');
  await world.refused('not_found', 'skill_run', { ...args, script: '../stamp/text' });
  world.write(`${skill}/text`, 'altered');
  await world.refused('needs_approval', 'skill_run', { ...args, again: true });
});

test('the owner is told how large the first snapshot is, and what it leaves out', async () => {
  const { root } = await site({ a: 'x'.repeat(2000), 'node_modules/m': 'm', 'uploads/u': 'u' });
  const chain_id = await world.chain({ scope: [`path:${root}`, 'shell'], approve: false });
  const { approval_url } = await world.call('chain_status', { chain_id });
  const shown = await world.gateway.output(['chains', approval_url.split('/').pop()]);
  assert.match(shown, /first command saves 1 file, 2\.0\skB.*unsaved: \S+node_modules.*read-only: \S+uploads/);
});

test('a slow command becomes a job, and what it wrote before it was stopped is undone', async () => {
  const { root, run, undo, chain_id } = await site({ f: 'old' });
  const tree = describeTree(root);
  const job = await run('echo new > f; sleep 600');
  await world.refused('conflict', 'change_undo', { chain_id, change_id: job.change_id });
  await world.call('job_stop', { chain_id, job_id: job.job_id });
  await undo(job);
  assert.deepEqual(describeTree(root), tree);
});

test('a git commit is undone with its repository', needsPrograms('git'), async () => {
  const { root, run, undo } = await site({ f: 'one' });
  const commit = 'git add . && git -c user.name=T -c user.email=t@example.org commit -qm text';
  await run(`git init -q && ${commit}`);
  const tree = describeTree(root);
  const change = await run(`echo two > f && ${commit} && git gc -q`);
  assert.equal(change.exit_code, 0, change.stderr);
  await undo(change);
  // New objects stay, and the repository is whole without them.
  assert.equal((await run('rm -f .git/objects/pack/pack-* && git fsck')).exit_code, 0);
  assert.deepEqual(describeTree(root), tree);
});

test('root runs a command as the owner of its folder, or as `user`', needsRoot, async () => {
  const { root, run, path } = await site({});
  assert.match((await run('mount -o remount,rw / || mknod n c 1 3 || echo held')).stdout, /held/);
  chownSync(root, 4321, 4322);
  await run('touch made "$HOME/x" "$TMPDIR/x" && touch all');
  assert.deepEqual([statSync(path('all')).uid, statSync(path('all')).gid], [4321, 4322]);
  assert.equal((await run('id -u', { user: 'root' })).stdout, '0\n');
  rmSync('/var/tmp/jisr-cache-4321', { recursive: true });
});

test("on the gateway's own machine, its state and sockets are out of a command's reach", async (t) => {
  const local = await startWorld({ local: true, files: { '.jisrignore': 'private/\n' } });
  t.after(() => local.close());
  const chain_id = await local.chain({ scope: [`path:${local.root}`, 'shell'] });
  assert.ok(existsSync(join(local.state, 'owner.sock')));
  const command = `test -e ${local.state}/owner.sock || echo masked; echo > .jisrignore; rm -f .jisrignore; id -u`;
  const { stdout } = await local.call('shell_run', { chain_id, command });
  assert.equal(stdout, `masked\n${isRoot ? 0 : process.getuid()}\n`);
  assert.equal(local.read('.jisrignore'), 'private/\n');
});
