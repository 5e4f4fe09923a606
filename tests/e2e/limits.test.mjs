// The main limits of docs/limits.md, each just under and far over. No refusal may cost the gateway much memory.
import assert from 'node:assert/strict';
import { truncateSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { auditLog } from '../support/audit.mjs';
import { SANITIZED } from '../support/build.mjs';
import { http, textOf } from '../support/client.mjs';
import { forgetPeak, usageOf } from '../support/usage.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const MIB = 1 << 20;
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const ping = (padding) => `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"padding":${padding}}}`;

/** Runs `action`, during which the gateway may grow by at most `mib`. A sanitizer's own memory would hide the answer. */
async function within(world, mib, action) {
  const { pid } = world.gateway;
  forgetPeak(pid);
  const start = usageOf(pid).peak;
  const outcome = await action();
  const growth = usageOf(pid).peak - start;
  assert.ok(SANITIZED || growth <= mib, `the gateway grew by ${growth.toFixed(0)} MiB, which is more than ${mib}`);
  return outcome;
}

describe('limits', { timeout: 300_000 }, () => {
  let world, chain_id;
  before(async () => {
    world = await startWorld({
      files: { small: 'text\n' },
      async prepare({ scratch, path, write }) {
        await scratch.output('sqlite3', [path('shop.sqlite'), 'CREATE TABLE loaves (id int)']);
        write('.env', `DB_CONNECTION=sqlite\nDB_DATABASE=${path('shop.sqlite')}\n`);
      },
      env: ({ path }) => ({ MAIN_APP_ENV: path('.env') }),
    });
    chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell'] });
  });
  after(() => world.close());

  const status = async (body) => (await world.post(body)).status;
  const refusal = async (mib, body) => (await within(world, mib, () => world.post(body))).json.error.message;

  test('a body', async () => {
    const padded = (size) => ping(`"${'a'.repeat(size - ping('""').length)}"`);
    const { status: tooLarge, text } = await within(world, 4, () => world.post(padded(63 * MIB)));
    assert.equal(tooLarge, 413);
    assert.match(text, /32 MiB|32768 KiB|33554432/);
    assert.equal(await within(world, 160, () => status(padded(32 * MIB))), 200);
  });

  test('nesting', async () => {
    const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
    assert.equal(await status(ping(nested(2040))), 200);
    await world.refused('invalid', 'file_read', { path: JSON.parse(nested(2040)) });
    assert.match(await refusal(8, ping(nested(400_000))), /depth/);
  });

  test('values in a message, also when a text stands for a list', async () => {
    const objects = (count) => `[${'{},'.repeat(count)}0]`;
    assert.match(await refusal(80, ping(objects(10_000_000))), /500000 values/);
    const asText = () => world.raw('file_edit', { chain_id, edits: objects(3_000_000) });
    assert.ok((await within(world, 80, asText)).isError);
    assert.equal(await within(world, 160, () => status(ping(objects(249_000)))), 200);
    assert.equal(await status(ping(`"\\\\\\"${',['.repeat(600_000)}"`)), 200);
  });

  test('a batch', async () => {
    const batch = (count) => `[${times(count, () => ping(0))}]`;
    assert.equal((await world.post(batch(64))).json.length, 64);
    assert.match(await refusal(32, batch(10_000)), /at most 64/);
  });

  const edits = (count) => {
    world.write('edited', times(count, (n) => `<${n}>\n`).join(''));
    return { chain_id, edits: times(count, (n) => ({ path: 'edited', old: `<${n}>`, new: `${n}` })) };
  };
  const brackets = (depth) => ({ sql: `SELECT ${'('.repeat(depth)}1${')'.repeat(depth)}` });

  // What, the tool, its arguments for an amount, an amount that is taken, one that is not, and the refusal.
  for (const [what, tool, argumentsFor, under, over, expected] of [
    ['files in a read', 'file_read', (n) => ({ paths: times(n, () => 'small') }), 50, 5000, /^too_large: .* 50 files/],
    ['items in a list', 'file_read', (n) => ({ paths: times(n, () => 'small') }), 1, 100_000, /^too_large: .* 10000/],
    ['a page', 'file_read', (n) => ({ path: 'small', max_bytes: n }), MIB, 2 ** 40, /^invalid: .*1048576/],
    ['a pattern', 'file_search', (n) => ({ pattern: 'a'.repeat(n) }), 8192, MIB, /8192/],
    ['edits', 'file_edit', edits, 500, 9000, /500/],
    ['a command', 'shell_read', (n) => ({ command: `: ${'a'.repeat(n)}` }), 127 << 10, 4 * MIB, /128 KiB/],
    ['a task', 'chain_start', (n) => ({ task: 'a'.repeat(n) }), 16_384, 4 * MIB, /^too_large: .*16384/],
    ['a statement', 'db_query', (n) => ({ sql: `SELECT 1${' '.repeat(n - 8)}` }), MIB, 4 * MIB, /^too_large: .*1 MiB/],
    ['brackets in SQL', 'db_query', brackets, 50, 100_000, /^refused: .*200 deep/],
  ])
    test(what, async () => {
      await world.call(tool, argumentsFor(under));
      const result = await within(world, 48, () => world.raw(tool, argumentsFor(over)));
      assert.ok(result.isError);
      assert.match(textOf(result), expected);
      assert.ok(textOf(result).length < 1000, 'a refusal does not repeat its input');
    });

  test('a file', async () => {
    const edit = () => ({ chain_id, edits: [{ path: 'huge', old: 'first', new: 'other' }] });
    world.write('huge', `first\n${'a line of text\n'.repeat(100_000)}`);
    truncateSync(world.path('huge'), 8192 * MIB);
    const text = await within(world, 8, () => world.refused('too_large', 'file_edit', edit()));
    assert.match(text, /64 MiB/);
    const page = await within(world, 8, () => world.call('file_read', { path: 'huge' }));
    assert.ok(page.content.startsWith('first\n') && page.more);
    truncateSync(world.path('huge'), 64 * MIB);
    await within(world, 16, () => world.call('file_edit', edit()));
    assert.equal(world.read('huge', 'latin1').slice(0, 6), 'other\n');
    truncateSync(world.path('huge'));
  });

  test('output', async () => {
    const print = (size) => world.call('shell_read', { command: `yes | head -c ${size}` });
    assert.equal((await print(16_000)).stdout.length, 16_000);
    const flood = await within(world, 8, () => print(200 * MIB));
    assert.ok(flood.stdout.length < 17_000);
    assert.match(flood.stdout, /bytes/);
  });

  test('registrations', async () => {
    const register = (count) =>
      http(`${world.url}/register`, {
        method: 'POST',
        body: JSON.stringify({ redirect_uris: times(count, (n) => `https://client.example/${n}`) }),
      });
    assert.equal((await register(20)).status, 201);
    assert.match((await register(2000)).json.error_description, /20/);
    assert.equal((await register(200_000)).status, 413);
    await within(world, 16, async () => {
      for (let n = 0; n < 1100; n++) assert.equal((await register(1)).status, 201);
    });
    const count = await world.scratch.output('sqlite3', [`${world.state}/jisr.db`, 'SELECT count(*) FROM clients']);
    assert.equal(Number(count), 1000);
  });

  test('live chains, for each grant', async () => {
    const busy = await world.newAssistant('busy');
    const start = (assistant) => assistant.raw('chain_start', { task: 'One task among many others' });
    const results = [];
    await within(world, 16, async () => {
      for (let n = 0; n < 600; n++) results.push(await start(busy));
    });
    assert.equal(results.filter(({ isError }) => !isError).length, 500);
    assert.match(textOf(results.at(-1)), /500/);
    assert.ok(!(await start(world)).isError);
  });

  test('running jobs', async () => {
    const job = { chain_id, command: 'sleep 600', background: true, again: true, paths: ['jobs'] };
    world.write('jobs/kept', '');
    await within(world, 16, async () => {
      for (let n = 0; n < 64; n++) await world.call('shell_run', job);
      assert.match(textOf(await world.raw('shell_run', job)), /64 jobs.*job_stop/);
    });
  });
});

test('a grant that calls too fast is refused for a moment, alone, and its own steps are not counted', async (t) => {
  const world = await startWorld({ local: true, files: { small: 'text\n' } });
  t.after(() => world.close());
  const chain_id = await world.chain();
  await world.call('file_write', { chain_id, path: 'small', content: 'changed\n' });
  const other = await world.newAssistant('other');
  await world.restart({ env: { JISR_CALL_RATE: 1 } });
  await world.call('chain_return', { chain_id, action: 'abort', reason: 'No longer needed.', undo: true });
  assert.equal(world.read('small'), 'text\n');

  const read = (assistant) => assistant.raw('file_read', { path: 'small' });
  const began = Date.now();
  const refused = (await Promise.all(times(200, () => read(world)))).filter(({ isError }) => isError);
  assert.ok(200 - refused.length <= 1 + (Date.now() - began) / 1000);
  for (const result of refused) assert.match(textOf(result), /^refused: .*JISR_CALL_RATE.*Wait a second/);
  assert.ok(!(await read(other)).isError);
  await waitFor('the allowance to return', async () => !(await read(world)).isError);
  assert.equal((await auditLog(world)).match(/JISR_CALL_RATE/g).length, 1);
});
