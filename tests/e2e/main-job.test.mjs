// The main job, with nothing stood in for: an official client signs in, walks a chain, and changes a file over SSH.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { STAGES, walkChain } from '../support/chain.mjs';
import { textOf } from '../support/client.mjs';
import { ERAS, signIn } from '../support/oauth.mjs';
import { startWorld } from '../support/world.mjs';

const PAGE = '<h1>Bakery</h1>\n<p>Sunday: closed</p>\n';
const NEW_PAGE = PAGE.replace('closed', 'open');

let world;
before(async () => (world = await startWorld()));
after(() => world?.close());

/** Signs in, and returns the means to call tools and to approve as the owner does, on the web page. */
async function connect(t, era) {
  const { client, owner } = await signIn(world, era);
  t.after(() => client.close());
  // With the list in hand, the client checks each result against its tool's schema.
  await client.listTools();
  const raw = (name, args) => client.callTool({ name, arguments: args });
  const call = async (name, args) => {
    const result = await raw(name, args);
    assert.ok(!result.isError, `${name}: ${textOf(result)}`);
    return result.structuredContent;
  };
  const refusal = async (name, args) => {
    const result = await raw(name, args);
    assert.ok(result.isError, `${name} was not refused: ${textOf(result)}`);
    return textOf(result);
  };
  return { client, call, refusal, approve: (url) => owner.decide(url, 'approve') };
}

for (const era of ERAS) {
  test(`a ${era} client signs in, walks all ten stages, and changes and restores a file`, async (t) => {
    const path = `${era}.html`;
    const edits = [{ path, old: 'closed', new: 'open' }];
    world.write(path, PAGE);
    const { client, call, refusal, approve } = await connect(t, era);
    assert.equal(client.getProtocolEra?.() ?? 'legacy', era);

    assert.equal((await call('file_read', { path })).content, PAGE);
    assert.match(await refusal('file_edit', { edits }), /^no_chain: .*chain_start/s);

    let reply = await call('chain_start', { task: 'Say that the bakery is open on Sundays.' });
    const { chain_id } = reply;
    const walked = [reply.stage];
    const finish = async (stage, extra) => {
      assert.ok(reply.brief, `${stage} came with no brief`);
      reply = await call('chain_advance', {
        chain_id,
        stage,
        output: `What was found and done at ${stage}.`,
        ...extra,
      });
      walked.push(reply.stage);
    };

    await finish('SPEC');
    await finish('CLARIFY');
    assert.match(await refusal('file_edit', { chain_id, edits }), /^wrong_stage: /);
    await finish('PLAN', {
      scope: [`path:${world.path(path)}`],
      checks: [{ command: `cat ${path}`, expect: 'Sunday: open' }],
    });
    await finish('TASKS', { tasks: ['Edit the page'] });
    assert.match(await refusal('file_edit', { chain_id, edits }), /^needs_approval: /);
    assert.equal(world.read(path), PAGE);
    await approve(reply.approval_url);

    const edit = await call('file_edit', { chain_id, edits });
    assert.equal(world.read(path), NEW_PAGE);
    assert.match(edit.diff, /^-<p>Sunday: closed<\/p>\n\+<p>Sunday: open<\/p>$/m);
    assert.match(await refusal('file_write', { chain_id, path: 'other.html', content: '' }), /^out_of_scope: /);

    const undo = await call('change_undo', { chain_id, change_id: edit.change_id });
    assert.equal(world.read(path), PAGE);
    await call('change_undo', { chain_id, change_id: undo.change_id });
    assert.equal(world.read(path), NEW_PAGE);

    await call('chain_tasks', { chain_id, done: [1] });
    for (const stage of ['BUILD', 'TEST', 'SECURITY', 'QUALITY', 'REVIEW', 'DELIVER']) await finish(stage);
    assert.deepEqual(walked, STAGES);
    assert.match(await refusal('file_write', { chain_id, path, content: '' }), /^no_chain: /);
    assert.equal(world.read(path), NEW_PAGE);
    assert.match(world.sshd.log, /Accepted publickey/);
  });
}

test('a gateway killed in mid-chain loses neither the sign-in, nor the chain, nor the backup', async (t) => {
  world.write('killed.html', PAGE);
  const { call, approve } = await connect(t, 'modern');
  const grant = (_, reply) => approve(reply.approval_url);
  const chain_id = await walkChain(call, grant, { scope: [`path:${world.root}`] });
  const { change_id } = await call('file_write', { chain_id, path: 'killed.html', content: NEW_PAGE });

  await world.restart({ signal: 'SIGKILL' });

  await call('change_undo', { chain_id, change_id });
  assert.equal(world.read('killed.html'), PAGE);
  await walkChain(call, grant, { chain_id, until: 'DONE' });
  assert.equal((await call('chain_status', { chain_id })).state, 'delivered');
});

test('malformed JSON gets a clear error, and the gateway keeps serving', async () => {
  world.write('still-here.html', PAGE);
  const bodies = [
    '{"jsonrpc": "2.0", "id": 1, "method":',
    'hello',
    Buffer.from('{"method": "\xff"}', 'latin1'),
    '['.repeat(100_000),
  ];
  for (const body of bodies) {
    const { status, json } = await world.post(body);
    assert.equal(status, 400);
    assert.equal(json.error.code, -32700);
    assert.match(json.error.message, /JSON/);
    assert.equal((await world.call('file_read', { path: 'still-here.html' })).content, PAGE);
  }
});
