// Some clients send every call twice.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true });
after(() => world.close());
const chain_id = await world.chain();

const grow = (path, more) => world.call('file_edit', { chain_id, edits: [{ path, old: 'a', new: 'ab' }], ...more });

test('a write that is sent twice runs once', async () => {
  world.write('twice.txt', 'a');
  const first = await grow('twice.txt');
  assert.deepEqual(await grow('twice.txt'), { ...first, repeated: true });
  assert.equal(world.read('twice.txt'), 'ab');
});

test('so does one that is sent many times at once', async () => {
  world.write('many.txt', 'a');
  const results = await Promise.all(Array.from({ length: 8 }, () => grow('many.txt')));
  assert.equal(new Set(results.map((result) => result.change_id)).size, 1);
  assert.equal(world.read('many.txt'), 'ab');
});

test('it runs again when asked to, and after another write', async () => {
  world.write('again.txt', 'a');
  await grow('again.txt');
  await grow('again.txt', { again: true });
  await world.call('file_write', { chain_id, path: 'other.txt', content: '' });
  await grow('again.txt');
  assert.equal(world.read('again.txt'), 'abbb');
});

test('a failure is not remembered', async () => {
  await assert.rejects(grow('late.txt'), /not_found/);
  world.write('late.txt', 'a');
  await grow('late.txt');
  assert.equal(world.read('late.txt'), 'ab');
});
