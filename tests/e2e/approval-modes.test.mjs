// What each value of JISR_APPROVAL asks of the owner, and the pause switch.
import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { test } from 'node:test';
import { startWorld } from '../support/world.mjs';

const files = { 'index.html': 'old\n', 'docs/a.txt': 'a\n', 'docs/b.txt': 'b\n' };

async function worldIn(mode, t) {
  const world = await startWorld({ files, env: { JISR_APPROVAL: mode }, local: true });
  t.after(() => world.close());
  const owner = async (...args) => JSON.parse(await world.gateway.output([...args, '--json']));
  /** The id in the link of a call that must wait for the owner. */
  const asks = async (tool, args, assistant = world) =>
    (await assistant.refused('needs_approval', tool, args)).match(/http\S+\/(ask_\w+)/)[1];
  return { world, owner, asks };
}

test('none: a chain is still needed, and nobody is asked', async (t) => {
  const { world, owner } = await worldIn('none', t);
  const write = { path: 'index.html', content: 'new\n' };
  await world.refused('no_chain', 'file_write', write);
  const chain_id = await world.chain({ approve: false });
  await world.call('file_write', { chain_id, ...write });
  assert.deepEqual((await owner('chains')).approvals, []);

  await owner('revoke', chain_id);
  await world.refused('denied', 'file_write', { chain_id, ...write });
});

test('read-only: an approval from before does not open writes', async (t) => {
  const { world } = await worldIn('plan', t);
  const chain_id = await world.chain();
  await world.restart({ env: { JISR_APPROVAL: 'read-only' } });
  await world.refused('refused', 'file_write', { chain_id, path: 'index.html', content: 'new\n' });
  assert.equal((await world.call('file_read', { path: 'index.html' })).content, 'old\n');
  assert.match((await world.call('chain_start', { task: 'Change it' })).warning, /read-only/);
});

test('pause stops writes but not reads, across a restart, until resume', async (t) => {
  const { world, owner } = await worldIn('plan', t);
  const write = { chain_id: await world.chain(), path: 'index.html', content: 'new\n' };
  assert.equal((await owner('pause')).paused, true);
  await world.restart({ signal: 'SIGKILL' });
  assert.match(await world.refused('refused', 'file_write', write), /jisr resume/);
  assert.equal((await world.call('file_read', { path: 'index.html' })).content, 'old\n');
  await owner('resume');
  await world.call('file_write', write);
});

test('writes: an approval is for one call, with the diff that the owner saw', async (t) => {
  const { world, owner, asks } = await worldIn('writes', t);
  const chain_id = await world.chain();
  const write = { chain_id, path: 'index.html', content: 'new\n' };
  await world.call('file_read', { path: 'index.html' });

  const id = await asks('file_write', write);
  assert.match((await owner('chains', id)).preview.diff, /^-old\n\+new$/m);
  assert.match(await world.gateway.output(['chains', id]), /\| -old\n +\| \+new/);
  await owner('approve', id);

  await t.test('not for other arguments', async () => {
    const other = { ...write, content: 'other\n' };
    await owner('deny', await asks('file_write', other), 'Wrong page');
    assert.match(await world.refused('denied', 'file_write', other), /Wrong page/);
    assert.equal(world.read('index.html'), 'old\n');
  });
  await t.test('not once the file has changed', async () => {
    world.write('index.html', 'edited by hand\n');
    assert.notEqual(await asks('file_write', write), id);
    world.write('index.html', 'old\n');
  });
  await t.test('once, though the call is doubled', async () => {
    const results = await Promise.all([world.call('file_write', write), world.call('file_write', write)]);
    assert.equal(results[0].change_id, results[1].change_id);
    assert.equal(world.read('index.html'), 'new\n');
    world.write('index.html', 'old\n');
    assert.notEqual(await asks('file_write', { ...write, again: true }), id);
  });
  await t.test('a call made again waits for the decision', async () => {
    const create = { chain_id, path: 'page.html', content: 'page\n' };
    const request = await asks('file_write', create);
    await Promise.all([world.call('file_write', create), owner('approve', request)]);
    assert.equal(world.read('page.html'), 'page\n');
  });
  await t.test('and stops if the chain is aborted meanwhile', async () => {
    const create = { chain_id, path: 'late.html', content: 'late\n' };
    await asks('file_write', create);
    await Promise.all([world.refused('no_chain', 'file_write', create), owner('abort', chain_id)]);
    assert.deepEqual((await owner('chains')).approvals, []);
  });
});

test('all: a read asks too, and the owner can open one folder to one grant for a time', async (t) => {
  const { world, owner, asks } = await worldIn('all', t);
  await world.call('chain_status');
  await owner('approve', await asks('file_read', { path: 'docs/a.txt' }));
  assert.equal((await world.call('file_read', { path: 'docs/a.txt' })).content, 'a\n');

  const id = await asks('file_read', { path: 'docs/a.txt' });
  assert.equal((await world.jisr(['approve', id, '--path', world.path('elsewhere')])).status, 1);
  await owner('approve', id, '--path', world.path('docs'), '--minutes', '5');
  await world.call('file_read', { paths: ['docs/a.txt', 'docs/b.txt'] });
  await world.call('file_list', { path: 'docs' });

  symlinkSync('../index.html', world.path('docs/link'));
  for (const path of ['index.html', 'docs/../index.html', 'docs/link']) await asks('file_read', { path });
  await asks('file_read', { paths: ['docs/a.txt', 'index.html'] });
  await asks('file_list', {});
  await asks('file_read', { path: 'docs/b.txt' }, await world.newAssistant('second'));

  await owner('revoke', id);
  await asks('file_read', { path: 'docs/b.txt' });
});
