// `jisr skills`, against a running gateway.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { needsPrograms } from '../support/needs.mjs';
import { startWorld } from '../support/world.mjs';

let world;
before(async () => {
  world = await startWorld({ local: true });
});
after(() => world.close());

function makeSkill(parent, name, body = 'Steps') {
  const folder = join(parent, name);
  world.write(`${folder}/SKILL.md`, `---\nname: ${name}\ndescription: Use when: asked\n---\n${body}`);
  world.write(`${folder}/scripts/run.sh`, 'echo one\n', { mode: 0o755 });
  world.write(`${folder}/empty`, '');
  return folder;
}

async function skills(...args) {
  const { status, stdout, stderr } = await world.jisr(['skills', ...args, '--json']);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

async function refusal(...args) {
  const { status, stderr } = await world.jisr(['skills', ...args]);
  assert.equal(status, 1);
  return stderr;
}

const trusted = async (name) => (await skills('list')).skills.find((row) => row.name === name).trusted;
const content = async (name) => (await world.call('bundle_read', { name })).content;

test('a skill is added, replaced and removed with no restart, and no version is lost', async () => {
  const source = makeSkill(world.dir, 'warm', 'First');
  await skills('add', source);
  assert.equal(await content('warm'), 'First');

  makeSkill(world.dir, 'warm', 'Second');
  assert.match(await refusal('add', source), /--replace/);
  await skills('add', source, '--replace');
  assert.equal(await content('warm'), 'Second');

  const { kept_in } = await skills('remove', 'warm');
  await world.refused('not_found', 'bundle_read', { name: 'warm' });
  assert.match(world.read(join(kept_in, 'SKILL.md')), /Second/);
  assert.equal(readdirSync(join(kept_in, '..')).length, 2);
});

test('one bad skill in a source does not keep the others out', async () => {
  const source = join(world.dir, 'mixed');
  makeSkill(join(source, '.claude/skills'), 'good');
  world.write(`${source}/bad/SKILL.md`, '---\nname: bad\n');
  assert.match(await refusal('add', source), /bad\/SKILL\.md:1: Not loaded/);
  assert.equal(await content('good'), 'Steps');
});

test('what cannot be done is refused with the reason', async () => {
  assert.match(await refusal('add', join(world.dir, 'missing')), /neither a folder nor a git URL/);
  assert.match(await refusal('add', world.home), /has no skills/);
  assert.match(await refusal('remove', 'site-down'), /not a skill that you added/);
  assert.match(await refusal('remove', '../..'), /added no skill/);
  assert.match(await refusal('trust', 'missing'), /no skill missing/);
});

test('a git URL is cloned without running a hook or following a link', needsPrograms('git'), async () => {
  const repo = join(world.dir, 'repo');
  symlinkSync(world.path('private.txt'), join(makeSkill(join(repo, 'skills'), 'cloned'), 'link.txt'));
  makeSkill(join(repo, 'skills'), 'unwanted');
  world.write('private.txt', 'Private');
  const git = (...args) =>
    execFileSync('git', ['-C', repo, '-c', 'user.name=T', '-c', 'user.email=t@example.org', ...args]);
  git('init', '--quiet');
  git('add', '.');
  git('commit', '--quiet', '-m', 'Add skills');
  world.write(`${world.home}/.gitconfig`, `[core]\nhooksPath = ${world.home}/hooks\n`);
  world.write(`${world.home}/hooks/post-checkout`, `#!/bin/sh\ntouch ${world.dir}/hooked\n`, { mode: 0o755 });

  const { added } = await skills('add', `file://${repo}`, '--skill', 'cloned');
  assert.deepEqual(
    added.map((row) => row.name),
    ['cloned'],
  );
  assert.notEqual((await world.call('bundle_read', { name: 'cloned', file: 'link.txt' })).content, 'Private');
  assert.ok(!existsSync(join(world.dir, 'hooked')));
  assert.match(await refusal('add', `file://${repo}-missing`), /could not clone/);
});

const CHANGES = {
  edited: (folder) => world.write(`${folder}/scripts/run.sh`, 'echo two\n'),
  added: (folder) => world.write(`${folder}/scripts/.helper`, ''),
  removed: (folder) => rmSync(`${folder}/empty`),
  renamed: (folder) => renameSync(`${folder}/empty`, `${folder}/empty2`),
  'made executable': (folder) => chmodSync(`${folder}/empty`, 0o755),
};

for (const [origin, shelf] of Object.entries({ owner: 'state/bundle/skills', project: 'site/.claude/skills' }))
  test(`trust in the ${origin}'s skill ends with any change to a file`, async () => {
    const name = `${origin}-script`;
    for (const [what, change] of Object.entries(CHANGES)) {
      rmSync(join(world.dir, shelf, name), { recursive: true, force: true });
      const folder = makeSkill(join(world.dir, shelf), name);
      assert.equal((await skills('trust', name)).origin, origin);
      assert.equal(await trusted(name), 'yes');
      change(folder);
      assert.equal(await trusted(name), 'changed', what);
    }
    await skills('trust', name, '--revoke');
    assert.equal(await trusted(name), 'no');
  });

test("a project's skill does not gain the trust meant for the owner's of the same name", async () => {
  await skills('add', makeSkill(world.dir, 'twin'));
  makeSkill(world.path('.claude/skills'), 'twin');
  assert.equal((await skills('trust', 'twin')).origin, 'owner');
  assert.equal(await trusted('twin'), 'no');
  await skills('trust', 'twin', '--host', 'main');
  await world.restart();
  assert.equal(await trusted('twin'), 'yes');
});
