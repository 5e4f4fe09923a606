// A repository of 1,000 files and 20 commits, whose remote is a folder beside it.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { folderAnd, makeSources, sh } from './site.mjs';

const repoOf = (scale) => `${scale}/src`;
const git = async ({ world, scale }, script) => (await sh(world, `cd ${repoOf(scale)}; ${script}`)).trim();
const commit = (name) => `echo ${name} >version; git add version; git commit -qm ${name}`;

async function setup(it) {
  makeSources(it);
  if (existsSync(it.world.path(`${repoOf(it.scale)}/.git`))) return;
  await git(
    it,
    `git init -q -b main; git config user.name Bench; git config user.email bench@example.com; git config gc.auto 0
     git add .; for n in $(seq ${20 * it.scale}); do ${commit('$n')}; done
     git clone -q --bare . ../remote.git; git remote add origin "$PWD/../remote.git"; git push -qu origin main`,
  );
}

/** Changes 5 files at the usual size. */
function touch({ world, scale, serial }) {
  for (let n = 0; n < 5 * scale; n++) world.write(`${repoOf(scale)}/${n % 40}/${n}.php`, `<?php // ${serial}\n`);
}

const row = (tool, action, size, prepare, check) => ({
  tool,
  size: `${action}, ${size}`,
  setup,
  scope: tool === 'git_write' ? folderAnd('git:push') : undefined,
  args: async (it) => ({ action, repo: repoOf(it.scale), ...(await prepare(it)) }),
  check,
});

const headIs = (ref) => async (result, it) =>
  assert.equal(await git(it, `git log -1 --format=%s ${ref}`), `${it.serial}`);

export const GIT_ROWS = [
  row('git_read', 'status', '1,000 files', touch, (result) => assert.match(JSON.stringify(result), /0\/0\.php/)),
  row('git_read', 'diff', '5 of them', touch, ({ diff }) => assert.match(diff, /0\/0\.php/)),
  row(
    'git_read',
    'log',
    '20 commits',
    ({ scale }) => ({ limit: 20 * scale }),
    ({ commits }, { args }) => assert.equal(commits.length, args.limit),
  ),
  row('git_write', 'commit', '5 of 1,000 files', (it) => touch(it) ?? { message: `${it.serial}` }, headIs('HEAD')),
  row(
    'git_write',
    'checkout',
    'a new branch, 1,000 files',
    ({ serial }) => ({ ref: `branch-${serial}`, create: true }),
    async (result, it) => assert.equal(await git(it, 'git branch --show-current; git checkout -q main'), it.args.ref),
  ),
  row(
    'git_write',
    'push',
    'one commit, 1,000 files',
    (it) => git(it, commit(it.serial)).then(() => ({ again: true })),
    headIs('origin/main'),
  ),
  row(
    'git_write',
    'pull',
    'one commit, 1,000 files',
    (it) => git(it, `${commit(it.serial)}; git push -q; git reset -q --hard HEAD~`).then(() => ({ again: true })),
    headIs('HEAD'),
  ),
];
