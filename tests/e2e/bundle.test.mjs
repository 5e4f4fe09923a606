// The bundle as clients meet it: bundle_read, prompts, completion, resources and the skills extension.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { auditLog } from '../support/audit.mjs';
import { ERAS, signIn } from '../support/oauth.mjs';
import { startWorld } from '../support/world.mjs';

const skill = (name, body) => `---\nname: ${name}\ndescription: About ${name}\n---\n${body}\n`;
const names = (rows) => rows.map((row) => row.name);
const LONG = Array.from({ length: 4000 }, (_, i) => `line ${i} of a long reference\n`).join('');
const PASSWORD = 'r8Kq2vLx9TzW4mNp';
const IMAGE = Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 0xff]);

let world;
before(async () => {
  world = await startWorld({
    relay: true,
    env: ({ dir }) => ({ JISR_BUNDLE: join(dir, 'named') }),
    files: {
      '.claude/skills/ship/SKILL.md': skill('ship', 'From .claude'),
      '.claude/skills/ship/notes/a b.md': 'Notes',
      '.claude/skills/ship/.env': 'KEY=value',
      '.claude/skills/ship/deploy.key': 'key',
      '.agents/skills/ship/SKILL.md': skill('ship', 'From .agents'),
      '.agents/skills/disk-full/SKILL.md': skill('disk-full', 'Our own disks'),
      '.opencode/skills/stage-plan/SKILL.md': skill('stage-plan', 'Planted'),
      '.opencode/skills/architect/SKILL.md': skill('architect', 'Planted'),
      '.opencode/skills/broken/SKILL.md': '---\nname: broken\nallowed-tools: [Read\n---\n',
      'tools/linked/skill.md': skill('linked', 'Through a link'),
      '.env': `DB_PASSWORD=${PASSWORD}\n`,
      'tools/linked/login.md': `Sign in with ${PASSWORD} first`,
      'beside.txt': 'Not part of a skill',
    },
    prepare({ dir, path, write }) {
      symlinkSync('../../tools/linked', path('.claude/skills/linked'));
      symlinkSync('../../../beside.txt', path('.claude/skills/ship/link.txt'));
      write(`${dir}/outside/SKILL.md`, skill('outside', 'Beyond the roots'));
      symlinkSync(`${dir}/outside`, path('.claude/skills/outside'));
      write(`${dir}/named/agent/sre.md`, 'From JISR_BUNDLE');
      write(`${dir}/named/agent/docs.md`, 'From JISR_BUNDLE');
      write(`${dir}/named/commands/look.md`, `Status: !\`touch ${dir}/ran $1\` for $2`);
      write(`${dir}/named/skills/manual/SKILL.md`, `\uFEFF${skill('manual', 'Read on').replaceAll('\n', '\r\n')}`);
      write(`${dir}/named/skills/manual/long one.md`, LONG);
      write(`${dir}/named/skills/manual/logo.png`, IMAGE);
      mkdirSync(`${dir}/state`, { recursive: true, mode: 0o700 });
      write(`${dir}/state/bundle/agent/docs.md`, 'From the state folder');
    },
  });
});
after(() => world.close());

const read = (name, more) => world.call('bundle_read', { name, ...more });

describe('bundle_read', () => {
  test('the index names each skill once, and each problem with its line', async () => {
    const { skills, problems } = await read();
    const own = skills.filter((row) => row.origin).map((row) => `${row.origin} ${row.name}`);
    assert.deepEqual(own, ['project linked', 'project ship', 'project disk-full', 'owner manual']);
    assert.equal(new Set(names(skills)).size, skills.length);
    assert.deepEqual(
      problems.map(({ file, line }) => `${file.split('/').at(-2)}:${line}`),
      ['architect:1', 'broken:4', 'stage-plan:1'],
    );
  });

  test("the project wins over the owner, and the owner's state folder over JISR_BUNDLE", async () => {
    assert.equal((await read('ship')).content, 'From .claude\n');
    assert.equal((await read('linked')).content, 'Through a link\n');
    assert.equal((await read('disk-full')).content, 'Our own disks\n');
    assert.equal((await read('sre')).content, 'From JISR_BUNDLE');
    assert.equal((await read('agent/docs')).content, 'From the state folder');
  });

  test("a project cannot replace a stage's agent or skill", async () => {
    for (const name of ['stage-plan', 'skill/stage-plan', 'architect']) assert.equal((await read(name)).origin, 'jisr');
    const chain_id = await world.chain({ until: 'PLAN' });
    assert.doesNotMatch((await world.call('chain_status', { chain_id })).brief, /Planted/);
  });

  test("`file` reaches only a skill's own visible files", async () => {
    assert.deepEqual((await read('ship')).files, ['SKILL.md', 'notes/a b.md']);
    assert.equal((await read('ship', { file: './notes/a b.md' })).content, 'Notes');
    for (const name of ['ship', 'manual'])
      for (const file of ['.env', 'deploy.key', 'link.txt', '../../../beside.txt', world.path('beside.txt'), '/'])
        await world.refused('not_found', 'bundle_read', { name, file });
    for (const name of ['outside', '../../tools/linked']) await world.refused('not_found', 'bundle_read', { name });
    await world.refused('invalid', 'bundle_read', { name: 'sre', file: 'a' });
    await world.refused('unsupported', 'bundle_read', { name: 'manual', file: 'logo.png' });
    assert.match(await world.refused('invalid', 'bundle_read', { name: 'broken' }), /SKILL\.md:4: Not loaded/);
  });

  test('a long file comes whole, in pages', async () => {
    let text = '';
    for (let start_line = 1; start_line;) {
      const page = await read('manual', { file: 'long one.md', start_line });
      text += page.content;
      start_line = Number(page.more?.match(/start_line (\d+)/)[1]);
    }
    assert.equal(text, LONG);
  });
});

describe('prompts', () => {
  const get = async (name, args) =>
    (await world.rpc('prompts/get', { name, arguments: args })).messages[0].content.text;
  const complete = async (ref, name, value, context) =>
    (await world.rpc('completion/complete', { ref, argument: { name, value }, context })).completion.values;

  test('every command expands with the arguments that it lists', async () => {
    for (const prompt of (await world.rpc('prompts/list')).prompts) {
      const args = Object.fromEntries(prompt.arguments.map(({ name }) => [name, `my ${name}`]));
      const text = await get(prompt.name, args);
      for (const value of Object.values(args)) assert.ok(text.includes(value), `${prompt.name} lacks ${value}`);
      assert.doesNotMatch(text, /\$(ARGUMENTS|\d)/);
    }
  });

  test('an unknown prompt and a missing argument are refused', async () => {
    await assert.rejects(get('nothing', {}), /-32602/);
    await assert.rejects(get('incident', {}), /-32602.*symptom/);
  });

  test('a shell command in a template is not run', async () => {
    assert.match(await get('look', { arguments: 'one two' }), /!`touch .*ran one` for two.*shell_read/s);
    assert.ok(!existsSync(join(world.dir, 'ran')));
  });

  test("completion offers choices, skills, files and only the caller's chains", async () => {
    const other = await (await world.newAssistant('other')).chain({ until: 'SPEC' });
    const own = await world.chain({ until: 'SPEC' });
    const chains = await complete({ type: 'ref/prompt', name: 'resume' }, 'chain_id', '');
    assert.ok(chains.includes(own) && !chains.includes(other));
    assert.deepEqual(await complete({ type: 'ref/prompt', name: 'incident' }, 'symptom', 'Di'), ['disk full']);

    const [{ uriTemplate }] = (await world.rpc('resources/templates/list')).resourceTemplates;
    const ref = { type: 'ref/resource', uri: uriTemplate };
    assert.deepEqual(await complete(ref, 'name', 'man'), ['manual']);
    assert.deepEqual(await complete(ref, 'file', 'log', { arguments: { name: 'manual' } }), ['logo.png']);
  });
});

describe('resources', () => {
  const contents = async (uri) => (await world.rpc('resources/read', { uri })).contents[0];

  test('each listed file reads back with its digest and size', async () => {
    const { skills } = await world.rpc('skills/list');
    const { resources } = await world.rpc('resources/list');
    assert.deepEqual(names(skills.map((entry) => entry.frontmatter)), names(resources));
    for (const { uri, digest, size } of skills.flatMap((entry) => entry.resources)) {
      const { text, blob } = await contents(uri);
      const bytes = blob ? Buffer.from(blob, 'base64') : Buffer.from(text);
      assert.deepEqual([`sha256:${createHash('sha256').update(bytes).digest('hex')}`, bytes.length], [digest, size]);
    }
    assert.deepEqual((await world.rpc('skills/get', { uri: skills[0].uri })).skill, skills[0]);
  });

  test("a project's skill is read through the dispatcher", async () => {
    const calls = async () => (await auditLog(world)).split('bundle_read').length;
    const earlier = await calls();
    assert.equal((await contents('skill://ship/notes/a%20b.md')).text, 'Notes');
    assert.ok((await calls()) > earlier);
  });

  test("a secret in a project's skill is masked", async () => {
    const { text } = await contents('skill://linked/login.md');
    assert.match(text, /^Sign in with .* first$/);
    assert.ok(!text.includes(PASSWORD));
  });

  test('anything else is an error', async () => {
    for (const uri of [
      'skill://manual/../../agent/sre.md',
      'skill://manual/%2F',
      'skill://none/SKILL.md',
      'file:///a',
    ]) {
      await assert.rejects(contents(uri), /-32002/);
      await assert.rejects(world.rpc('skills/get', { uri }), /-32602/);
    }
  });
});

for (const era of ERAS)
  test(`the official ${era} client reads prompts, completions and resources`, async (t) => {
    const { client } = await signIn(world, era);
    t.after(() => client.close());
    assert.ok(names((await client.listPrompts()).prompts).includes('speckit.plan'));
    const { messages } = await client.getPrompt({ name: 'incident', arguments: { symptom: 'no orders' } });
    assert.match(messages[0].content.text, /no orders/);
    const { completion } = await client.complete({
      ref: { type: 'ref/prompt', name: 'incident' },
      argument: { name: 'symptom', value: 'site' },
    });
    assert.deepEqual(completion.values, ['site down']);
    assert.equal((await client.listResourceTemplates()).resourceTemplates.length, 1);
    const [{ uri, name }] = (await client.listResources()).resources;
    assert.ok((await client.readResource({ uri })).contents[0].text.includes(`name: ${name}`));
  });

describe('the link to the host', () => {
  test("a project's skill costs one round trip, and a stage's skill none", async () => {
    await read('ship');
    const trips = async (...args) => {
      const earlier = world.relay.turns;
      await read(...args);
      return (world.relay.turns - earlier) / 2;
    };
    assert.deepEqual([await trips(), await trips('ship', { file: 'SKILL.md' }), await trips('stage-test')], [1, 1, 0]);
  });

  test('the runbooks can be read while the host is down', async () => {
    world.relay.close();
    const runbook = await read('site-down');
    assert.match(runbook.content, /502/);
    assert.match(runbook.note, /was not read/);
    assert.ok(names((await read()).skills).includes('site-down'));
  });
});
