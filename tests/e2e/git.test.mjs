// git_read and git_write, on the real git.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, copyFileSync, existsSync, mkdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname } from 'node:path';
import { after, before, test } from 'node:test';
import { needsRoot } from '../support/needs.mjs';
import { startWorld } from '../support/world.mjs';

// Masking knows nothing of this text, so only the rules can keep it back.
const CANARY = 'yellow bird';
const secret = (note = '') => `${Array.from({ length: 12 }, (_, line) => `${CANARY} ${line}\n`).join('')}${note}`;
const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1', HOME: '/nonexistent' };
const identity = ['user.name=Dana', 'user.email=dana@example.com', 'safe.directory=*', 'protocol.file.allow=always'];

let world, chain_id;
let made = 0;
before(async () => {
  world = await startWorld({ files: { 'index.html': 'site\n' }, env: { MAIN_HIDE: 'customers/' } });
  chain_id = await world.chain({ scope: [`path:${world.root}`, 'git:push'] });
});
after(() => world?.close());

function open(repo) {
  const git = (...args) =>
    execFileSync('git', [...identity.flatMap((setting) => ['-c', setting]), ...args], {
      cwd: repo,
      env,
      encoding: 'utf8',
      stdio: 'pipe',
    }).trim();
  const put = (files) => {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(`${repo}/${path}`), { recursive: true });
      if (content === null) rmSync(`${repo}/${path}`);
      else writeFileSync(`${repo}/${path}`, content);
    }
  };
  const commit = (message, files = {}) => {
    put(files);
    git('add', '--all', '--force');
    git('commit', '-m', message);
    return git('rev-parse', 'HEAD');
  };
  const read = async (action, args) => {
    const result = await world.call('git_read', { repo, action, ...args });
    assert.doesNotMatch(JSON.stringify(result), new RegExp(CANARY));
    return result;
  };
  const attempt = (action, args) => world.call('git_write', { chain_id, repo, action, again: true, ...args });
  const write = async (action, args) => {
    const result = await attempt(action, args);
    assert.equal(result.exit_code, 0, JSON.stringify(result));
    return result;
  };
  const refused = (code, action, args) => world.refused(code, 'git_read', { repo, action, ...args });
  const declined = (code, action, args) => world.refused(code, 'git_write', { chain_id, repo, action, ...args });
  return { repo, git, put, commit, read, write, attempt, refused, declined };
}

function create(files = { 'a.txt': 'one\n' }) {
  const site = open(world.path(`repo${++made}`));
  mkdirSync(site.repo);
  site.git('init', '--initial-branch=main');
  site.git('config', 'commit.gpgSign', 'false');
  if (files) site.commit('First', files);
  return site;
}

/** A developer's repository, a bare remote, and the site's clone. */
function cloned(files) {
  const developer = create(files);
  const remote = open(`${developer.repo}.git`);
  const site = open(`${developer.repo}-site`);
  developer.git('clone', '--bare', '.', remote.repo);
  developer.git('clone', '--no-hardlinks', '--config=commit.gpgSign=false', remote.repo, site.repo);
  const publish = (message, changes) => {
    const id = developer.commit(message, changes);
    developer.git('push', remote.repo, 'main');
    return id;
  };
  return { remote, site, publish };
}

const undo = ({ change_id }) => world.call('change_undo', { chain_id, change_id });

test('status, diff, log, show, branch and blame', async () => {
  const { repo, git, put, commit, read } = create();
  const second = commit('Second\n\nWith a body.', { 'a.txt': 'one\ntwo\n', 'sub/é b.txt': 'b\n' });
  git('branch', 'old', 'HEAD~');
  assert.equal((await read('status')).clean, true);
  put({ 'a.txt': 'one\ntwo\nthree\n', 'new.txt': 'new\n' });

  const status = await read('status', { repo: `${repo}/sub` });
  assert.deepEqual([status.repo, status.branch, status.commit], [repo, 'main', second]);
  assert.deepEqual(status.changes, [
    { path: 'a.txt', unstaged: 'modified' },
    { path: 'new.txt', unstaged: 'untracked' },
  ]);
  assert.match((await read('diff')).diff, /^ two\n\+three$/m);
  for (const ref of ['old..main', 'old...']) assert.match((await read('diff', { ref })).diff, /b\/sub\/é b\.txt/);

  const log = await read('log', { limit: 1 });
  assert.deepEqual([log.commits[0].message, log.commits[0].author, log.next_offset], ['Second', 'Dana', 1]);
  assert.equal((await read('log', { offset: 1 })).commits[0].message, 'First');
  const shown = await read('show', { paths: [`${repo}/a.txt`] });
  assert.equal(shown.message, 'Second\n\nWith a body.');
  assert.doesNotMatch(shown.diff, /b\.txt/);
  assert.match((await read('show', { ref: 'old' })).diff, /^\+one$/m);
  assert.equal((await read('show', { ref: 'main:a.txt', offset: 1 })).content, 'two\n');
  assert.deepEqual(
    (await read('branch')).branches.map(({ name, current }) => [name, current]),
    [
      ['main', true],
      ['old', undefined],
    ],
  );
  const blamed = (await read('blame', { paths: ['a.txt'] })).content;
  assert.match(blamed, new RegExp(`^${second.slice(0, 8)} [-0-9]+ Dana\\| two\n0{8} .*\\| three$`, 'm'));
});

test('a repository without commits can be read and committed to', async () => {
  const { git, put, read, write } = create(null);
  put({ 'a.txt': 'one\n' });
  assert.equal((await read('status')).changes.length, 1);
  assert.equal((await read('diff')).diff, '');
  await write('commit', { message: 'Start', paths: ['.'] });
  assert.equal(git('log', '--format=%s'), 'Start');
  await world.refused('not_found', 'git_read', { action: 'status' });
});

test('hidden files are left out of history, the work tree and stashes', async () => {
  const { git, put, commit, read, refused } = create({ '.env': secret(), 'customers/a': secret('a'), 'a.txt': '1\n' });
  assert.equal((await read('show')).hidden, 2);
  assert.equal((await read('status')).clean, true);
  put({ '.env': secret('changed'), 'a.txt': '2\n', 'new.pem': secret('new') });
  assert.deepEqual((await read('status')).changes, [{ path: 'a.txt', unstaged: 'modified' }]);
  assert.match((await read('diff')).diff, /^\+2$/m);
  git('stash', '--include-untracked');
  for (const ref of ['stash', 'stash^3']) assert.equal((await read('show', { ref })).hidden, 1);
  await read('diff', { ref: 'HEAD..stash', paths: ['.env'] });

  commit('Remove', { '.env': null, 'customers/a': null });
  assert.equal((await read('show')).diff, '');
  assert.equal((await read('log', { paths: ['.env'] })).commits.length, 2);
  for (const path of ['.env', './x/../.env', 'customers/a']) await refused('hidden', 'show', { ref: `HEAD~:${path}` });
  await refused('hidden', 'blame', { ref: 'HEAD~', paths: ['.env'] });
  git('tag', 'blob', 'HEAD~:.env');
  for (const ref of ['blob', git('rev-parse', 'HEAD~:.env'), git('rev-parse', 'HEAD~:customers'), ':0:.env'])
    for (const action of ['show', 'diff']) await refused('not_found', action, { ref });
});

test('a hidden file stays hidden under the names that it had, and in its copies', async () => {
  const { commit, read, refused } = create({ 'before.txt': secret('1'), 'a.txt': 'a\n' });
  const first = commit('Edit', { 'before.txt': secret('2') });
  commit('Hide', { 'before.txt': null, 'live.key': secret('3') });
  commit('Copy', { 'copy.txt': secret('3') });
  commit('Rename', { 'live.key': null, 'after.txt': secret('4') });
  commit('Edit', { 'after.txt': secret('5') });
  for (let back = 0; back < 6; back++) await read('show', { ref: `HEAD~${back}` });
  for (const ref of [`${first}~:before.txt`, 'HEAD:copy.txt', 'HEAD:after.txt'])
    await refused('hidden', 'show', { ref });
  await refused('hidden', 'blame', { paths: ['after.txt'] });
});

test('a file that became a folder does not bring a hidden one along', async () => {
  const { commit, read } = create();
  commit('Folder', { 'a.txt': null, 'a.txt/.env': secret() });
  assert.equal((await read('show')).hidden, 1);
});

test("neither a submodule's hidden files nor a remote's password are shown", async () => {
  const inner = create({ '.env': secret(), 'lib.txt': 'lib\n' });
  const { repo, git, commit, read } = create();
  git('submodule', 'add', inner.repo, 'lib');
  commit('Add');
  git('config', 'diff.submodule', 'diff');
  assert.match((await read('show')).diff, /Subproject commit/);
  assert.match((await read('show', { repo: `${repo}/lib` })).diff, /^\+lib$/m);
  open(`${repo}/lib`).commit('Move on', { '.env': secret('moved') });
  assert.deepEqual((await read('diff')).submodules, ['lib']);
  git('remote', 'add', 'origin', `https://dana:${CANARY}@example.com/site.git`);
  assert.deepEqual((await read('branch')).remotes, [{ name: 'origin', url: 'https://example.com/site.git' }]);
});

test('a value is never an option, a pattern or a forced update', async () => {
  const { site } = cloned({ '--stat': 'x\n', ':(top)b': 'y\n', 'c.txt': 'z\n' });
  await site.refused('invalid', 'log', { ref: '--patch' });
  await site.refused('not_found', 'diff', { ref: '--no-index' });
  await site.refused('invalid', 'diff', { paths: ['../index.html'] });
  assert.equal((await site.read('show', { paths: ['*.txt'] })).diff, '');
  assert.match((await site.read('show', { paths: ['--stat', ':(top)b'] })).diff, /2 files changed/);
  for (const ref of ['--force', '+main', 'main:other', 'origin/+main'])
    for (const action of ['push', 'pull']) await site.declined('invalid', action, { ref });
  await site.declined('invalid', 'checkout', { ref: '--force' });
  await site.declined('invalid', 'pull', { paths: ['c.txt'] });
});

test('reads run no program of the configuration, and writes no hook', async () => {
  const { site, publish } = cloned({ 'a.txt': 'one\n', '.gitattributes': '* filter=mark diff=mark\n' });
  const program = `${site.repo}/.git/program`;
  const hooks = ['pre-commit', 'post-commit', 'post-merge', 'post-checkout', 'pre-push', 'reference-transaction'];
  for (const path of [program, ...hooks.map((hook) => `${site.repo}/.git/hooks/${hook}`)]) {
    writeFileSync(path, `#!/bin/sh\necho ${CANARY}; touch ${site.repo}/.git/ran ${world.home}/ran\n`, { mode: 0o755 });
  }
  const settings = ['core.fsmonitor', 'core.pager', 'diff.external', 'diff.mark.textconv', 'filter.mark.clean'];
  for (const name of settings) site.git('config', name, program);
  site.git('config', 'filter.mark.required', 'true');
  site.put({ 'a.txt': 'two\n' });
  assert.match((await site.read('diff')).diff, /^\+two$/m);
  for (const action of ['status', 'show', 'log', 'blame']) await site.read(action, { paths: ['a.txt'] });

  site.git('config', '--remove-section', 'filter.mark');
  publish('Theirs', { 'b.txt': 'b\n' });
  await site.write('pull');
  await site.write('commit', { message: 'Ours' });
  await site.write('checkout', { ref: 'topic', create: true });
  await site.write('push');
  assert.equal(existsSync(`${site.repo}/.git/ran`), false);

  site.git('config', 'core.sshCommand', program);
  site.git('remote', 'set-url', 'origin', 'ssh://127.0.0.1/site.git');
  assert.notEqual((await site.attempt('pull')).exit_code, 0);
  assert.deepEqual([existsSync(`${site.repo}/.git/ran`), existsSync(`${world.home}/ran`)], [true, false]);
});

test('a program that is named in a file which the file tools can change needs the scope shell', async () => {
  const site = create({ 'a.txt': 'one\n', '.gitattributes': '* filter=mark\n' });
  const path = `${site.repo}/.gitconfig`;
  site.git('config', 'include.path', '../.gitconfig');
  await world.call('file_write', { chain_id, path, content: '[alias]\nst = status\n' });
  site.put({ 'a.txt': 'two\n' });
  await site.write('commit', { message: 'Settings that run nothing' });

  await world.call('file_write', { chain_id, path, content: '[filter "mark"]\nclean = "touch .git/ran; cat"\n' });
  site.put({ 'a.txt': 'three\n' });
  assert.match(await site.declined('out_of_scope', 'commit', { message: 'Filtered' }), /\.gitconfig.*"shell"/s);
  assert.equal(existsSync(`${site.repo}/.git/ran`), false);

  const wider = await world.chain({ scope: [`path:${site.repo}`, 'shell'] });
  await site.write('commit', { chain_id: wider, message: 'Filtered' });
  assert.equal(existsSync(`${site.repo}/.git/ran`), true);
});

test('a commit takes an edit of the same size, made in the second that the index was written', async () => {
  const site = create({ 'a.txt': 'one\n', 'b.txt': 'b\n' });
  const backdate = (path) => utimesSync(`${site.repo}/${path}`, 1e9, 1e9);
  site.git('config', 'core.trustCtime', 'false');
  backdate('a.txt');
  site.git('update-index', '--refresh');
  site.put({ 'a.txt': 'two\n', 'b.txt': 'longer\n' });
  ['a.txt', '.git/index'].forEach(backdate);
  await site.write('commit', { message: 'Both' });
  assert.equal(site.git('show', 'HEAD:a.txt'), 'two');
});

test("a deploy tool's bare repository gives away neither its history nor its remote's token", async () => {
  const site = create({ 'old.key': secret() });
  async function objectsOf(store) {
    const command = `cd $TMPDIR && mkdir refs && echo ref: refs/heads/main >HEAD && export HOME=$TMPDIR &&
      GIT_OBJECT_DIRECTORY=${world.path(store)}/objects git --git-dir=. cat-file --batch --batch-all-objects`;
    return (await world.call('shell_read', { command })).stdout;
  }
  create({ 'a.txt': 'plain words' }).git('clone', '--bare', '--no-hardlinks', '.', world.path('deploy/control'));
  assert.match(await objectsOf('deploy/control'), /plain words/);

  for (const bare of ['deploy/repo', 'deploy/site.git']) {
    site.git('clone', '--bare', '--no-hardlinks', '.', world.path(bare));
    assert.doesNotMatch(await objectsOf(bare), new RegExp(CANARY));
    open(world.path(bare)).git('repack', '-adq');
    assert.doesNotMatch(await objectsOf(bare), new RegExp(CANARY));
    await world.refused('hidden', 'file_read', { path: `${bare}/config` });
    await world.call('file_read', { path: `${bare}/HEAD` });
  }
  world.write('checkout/repo/config/app.php', '<?php\n');
  await world.call('file_read', { path: 'checkout/repo/config/app.php' });
});

test('a commit takes tracked changes and named files, never a hidden one, and can be undone', async () => {
  const { git, put, write, declined } = create({ 'a.txt': '1\n', 'gone.txt': 'x\n', 'old.key': secret() });
  const start = git('rev-parse', 'HEAD');
  const committed = () => git('show', '--format=', '--name-status').split('\n');
  put({
    'a.txt': '2\n',
    'gone.txt': null,
    '.env': secret('1'),
    'old.key': secret('2'),
    'new/b': 'b',
    'new/c.pem': 'c',
  });
  git('add', '.env');
  const first = await write('commit', { message: '--amend' });
  assert.deepEqual([committed(), first.hidden, first.untracked], [['M\ta.txt', 'D\tgone.txt'], 2, 1]);
  assert.equal(git('status', '--porcelain'), 'A  .env\n M old.key\n?? new/');
  const second = await write('commit', { message: 'New', paths: ['.'] });
  assert.deepEqual(committed(), ['A\tnew/b']);
  await declined('hidden', 'commit', { message: 'Secret', paths: ['.env'] });
  await undo(second);
  await undo(first);
  assert.equal(git('rev-parse', 'HEAD'), start);

  git('rm', '--cached', 'old.key');
  await write('commit', { message: 'Stop tracking the key', paths: ['old.key'] });
  assert.deepEqual(committed(), ['D\told.key']);
});

test('a pull only moves forward, spares ignored files, and can be undone', async () => {
  const { site, publish } = cloned({ 'a.txt': '1\n', '.gitignore': 'local.ini\n' });
  const start = site.git('rev-parse', 'HEAD');
  const next = publish('Next', { 'a.txt': '2\n' });
  const pulled = await site.write('pull');
  assert.match(pulled.stdout, /^Was \w+ First\nNow \w+ Next\n$/);
  assert.equal(site.git('rev-parse', 'HEAD'), next);
  await undo(pulled);
  assert.deepEqual([site.git('rev-parse', 'HEAD'), site.git('status', '--porcelain')], [start, '']);

  site.put({ 'local.ini': 'mine\n' });
  publish('Track it', { 'local.ini': 'theirs\n' });
  assert.match((await site.attempt('pull', { ref: 'origin/main' })).stderr, /would be overwritten/);
  site.commit('Diverge');
  assert.match((await site.attempt('pull')).stderr, /fast-forward/);
});

test('status tells how far the branch is from its upstream, and which files are in conflict', async () => {
  const { site, publish } = cloned();
  publish('Theirs', { 'both added.txt': 'theirs\n' });
  site.commit('Ours', { 'both added.txt': 'ours\n' });
  site.commit('More', { 'a.txt': 'two\n' });
  site.git('fetch');
  assert.throws(() => site.git('merge', '--squash', 'origin/main'));
  const { branch, upstream, ahead, behind, changes } = await site.read('status');
  assert.deepEqual([branch, upstream, ahead, behind], ['main', 'origin/main', 2, 1]);
  assert.deepEqual(changes, [{ path: 'both added.txt', unstaged: 'conflict' }]);
  assert.match(await site.declined('conflict', 'commit', { message: 'Markers' }), /unresolved conflicts/);
});

test("a switch that brings a hidden file's content back under an old name leaves it hidden", async () => {
  const { repo, git, commit, write } = create({ 'settings.txt': secret() });
  git('branch', 'old');
  git('mv', 'settings.txt', '.env');
  commit('Hide it');
  assert.match((await write('checkout', { ref: 'old' })).flags[0], /settings\.txt .* hidden too/);
  await world.refused('hidden', 'file_read', { path: `${repo}/settings.txt` });
});

test('checkout switches or restores, leaves hidden files alone, and can be undone', async () => {
  const { git, put, commit, write } = create({ 'a.txt': '1\n', '.env': secret() });
  git('branch', 'old');
  commit('Second', { 'a.txt': '2\n' });
  const switched = await write('checkout', { ref: 'old' });
  assert.equal(git('branch', '--show-current'), 'old');
  await undo(switched);
  assert.deepEqual([git('branch', '--show-current'), git('status', '--porcelain')], ['main', '']);

  put({ 'a.txt': 'hot fix\n', '.env': secret('live') });
  const restored = await write('checkout', { paths: ['.'] });
  assert.equal(git('diff', '--name-only'), '.env');
  await undo(restored);
  assert.equal(git('diff', '--name-only'), '.env\na.txt');
});

test('a push needs its scope, is never forced, and cannot be undone', async () => {
  const { site, remote, publish } = cloned();
  site.put({ 'a.txt': 'ours\n' });
  const committed = await site.write('commit', { message: 'Ours' });
  await site.declined('out_of_scope', 'push', { chain_id: await world.chain() });
  const pushed = await site.write('push', { ref: 'topic' });
  assert.equal(remote.git('rev-parse', 'topic'), site.git('rev-parse', 'HEAD'));
  await world.refused('unsupported', 'change_undo', { chain_id, change_id: pushed.change_id });

  const theirs = publish('Theirs', { 'b.txt': 'b\n' });
  site.git('config', 'remote.origin.push', '+refs/heads/*:refs/heads/*');
  assert.match((await site.attempt('push')).stderr, /rejected/);
  assert.equal(remote.git('rev-parse', 'main'), theirs);
  // origin/topic still needs the commit's objects.
  await undo(committed);
  site.git('fsck');
});

test('pull and push go over SSH, and a failure does not repeat a token', async () => {
  const { site, remote, publish } = cloned();
  // A command cannot read the gateway's own key, so the site gets a file of its own.
  const key = `${world.home}/deploy_key`;
  copyFileSync(world.sshd.key, key);
  const { port } = world.sshd;
  const ssh = `ssh -F none -i ${key} -p ${port} -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null`;
  site.git('config', 'core.sshCommand', ssh);
  site.git('remote', 'set-url', 'origin', `127.0.0.1:${remote.repo}`);
  publish('Theirs', { 'b.txt': 'b\n' });
  await site.write('pull');
  const ours = site.commit('Ours', { 'c.txt': 'c\n' });
  await site.write('push', { chain_id: await world.chain({ scope: ['git:push'] }) });
  assert.equal(remote.git('rev-parse', 'main'), ours);

  const asking = createServer((request, response) => response.writeHead(401, { 'www-authenticate': 'Basic' }).end());
  await once(asking.listen(0, '127.0.0.1').unref(), 'listening');
  site.git('config', 'credential.helper', '');
  site.git('remote', 'set-url', 'origin', `http://yellowbird@127.0.0.1:${asking.address().port}/site.git`);
  assert.match((await site.attempt('pull')).stderr, /Password for 'http:\/\/127/);
});

test("root works on another account's repository, and leaves nothing of its own", needsRoot, async () => {
  const { site, remote, publish } = cloned();
  publish('Next', { 'sub/b.txt': 'b\n' });
  chmodSync(world.dir, 0o755);
  execFileSync('chown', ['-R', '4321:4321', site.repo, remote.repo]);
  chmodSync(`${site.repo}/.git`, 0o700);
  await site.write('pull');
  site.put({ 'a.txt': 'two\n' });
  assert.match((await site.read('diff')).diff, /^\+two$/m);
  const committed = await site.write('commit', { message: 'Ours' });
  assert.equal(site.git('log', '-1', '--format=%an'), 'Jisr');
  await undo(committed);
  assert.equal(execFileSync('find', [site.repo, '!', '-uid', '4321'], { encoding: 'utf8' }), '');
});
