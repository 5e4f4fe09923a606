import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { textOf } from '../support/client.mjs';
import { startWorld } from '../support/world.mjs';

let world;
before(async () => (world = await startWorld()));
after(() => world.close());

const search = (args) => world.call('file_search', args);
const places = async (args) => (await search(args)).matches.map(({ path, line }) => `${path}:${line}`);

test('plain text, regular expressions and case', async () => {
  world.write(
    'text',
    Buffer.concat([Buffer.from('a.c\nabc\r\nÉTÉ\n\nend a\nb start\n'), Buffer.from('é x', 'latin1')]),
  );
  const regex = true;
  for (const [args, expected] of [
    [{ pattern: 'a.c' }, [1]],
    [{ pattern: 'a.c', regex }, [1, 2]],
    [{ pattern: 'ABC' }, []],
    [{ pattern: 'ABC', ignore_case: true }, [2]],
    [{ pattern: 'été', ignore_case: true }, [3]],
    [{ pattern: '^\\w{3}$', regex }, [2, 3]],
    [{ pattern: '^$', regex }, [4]],
    [{ pattern: 'a\\s+b', regex }, []],
    [{ pattern: 'a(?!\\s*b)$', regex }, [5]],
    [{ pattern: '[^z]*start', regex }, [6]],
    [{ pattern: 'x$', regex }, [7]],
    [{ pattern: '^', regex }, [1, 2, 3, 4, 5, 6, 7]],
  ]) {
    const lines = (await search({ path: 'text', ...args })).matches.map(({ line }) => line);
    assert.deepEqual(lines, expected, args.pattern);
  }
  assert.deepEqual((await search({ path: 'text', pattern: 'abc' })).matches, [{ path: 'text', line: 2, text: 'abc' }]);
  assert.match((await search({ path: 'text', pattern: 'abc|end' })).note, /regex: true/);
  for (const pattern of ['(', '', 'a\nb']) await world.refused('invalid', 'file_search', { pattern, regex });
});

test('context shows no line twice', async () => {
  world.write('context', '1\n2\nhit\nhit\n5\n6\n7\nhit\n9\n');
  const text = textOf(await world.raw('file_search', { path: 'context', pattern: 'hit', context: 2 }));
  assert.deepEqual(text.match(/(?<=^context:).*/gm), [
    '1- 1',
    '2- 2',
    '3: hit',
    '4: hit',
    '5- 5',
    '6- 6',
    '7- 7',
    '8: hit',
    '9- 9',
  ]);
});

test('honours .gitignore at every level, and skips binaries', async () => {
  const files = {
    '.gitignore': '/vendor\r\n*.min.js\r\n',
    'src/.gitignore': '!keep.min.js\n',
    '.htaccess': 'needle',
    'vendor/lib.php': 'needle',
    'src/a.min.js': 'needle',
    'src/keep.min.js': 'needle',
    'src/vendor/own.php': 'needle',
    'src/image.bin': 'needle\0',
  };
  for (const [path, data] of Object.entries(files)) world.write(`app/${path}`, data);
  const pattern = 'needle';
  const inSource = ['app/src/keep.min.js:1', 'app/src/vendor/own.php:1'];
  assert.deepEqual(await places({ path: 'app', pattern }), ['app/.htaccess:1', ...inSource]);
  assert.deepEqual(await places({ path: 'app/src', pattern }), inSource);
  assert.deepEqual(await places({ path: 'app/vendor', pattern }), ['app/vendor/lib.php:1']);
  assert.deepEqual(await places({ path: 'app', pattern, glob: 'src/**/*.php' }), [inSource[1]]);
  assert.equal((await places({ path: 'app', pattern, include_ignored: true })).length, 5);
  const { skipped_ignored, skipped_binary, note } = await search({ path: 'app', pattern: 'absent' });
  assert.deepEqual([skipped_ignored, skipped_binary], [2, 1]);
  assert.match(note, /include_ignored/);
});

test('pages give the first matches in path order, every time', async () => {
  const expected = [];
  for (let folder = 10; folder < 30; folder++)
    for (let file = 10; file < 40; file++) {
      world.write(`many/${folder}/${file}`, 'hit\nmiss\nhit\n');
      expected.push(`many/${folder}/${file}:1`, `many/${folder}/${file}:3`);
    }
  const args = { path: 'many', pattern: 'hit' };
  assert.deepEqual(await places({ ...args, max_results: 1200 }), expected);
  const seen = [];
  let page = {};
  do {
    page = await search({ ...args, max_results: 75, cursor: page.cursor });
    seen.push(...page.matches.map(({ path, line }) => `${path}:${line}`));
  } while (page.truncated);
  assert.deepEqual(seen, expected);
  await world.refused('invalid', 'file_search', { ...args, cursor: 'made up' });
});

test('line numbers hold across a large file with giant lines', async () => {
  const giant = `${'x '.repeat(131_070)}needle${' y'.repeat(2_000_000)}needle`;
  world.write('giant', `${'filler\n'.repeat(50_000)}${giant}\nneedle\n`);
  for (const regex of [false, true]) {
    const { matches } = await search({ path: 'giant', pattern: 'needle', regex, context: 1 });
    assert.deepEqual(
      matches.map(({ line }) => line),
      [50_001, 50_002],
    );
    assert.match(matches[0].text, /^….{0,400}needle.{0,400}…$/);
  }
  assert.deepEqual(await places({ path: 'giant', pattern: '^ ?y|y ?$', regex: true }), []);
});

test('a page of long lines with context stays small', async () => {
  world.write('wide', `${'hit '.repeat(200)}\n${'other '.repeat(200)}\n`.repeat(300));
  const raw = await world.raw('file_search', { path: 'wide', pattern: 'hit', context: 3 });
  assert.ok(raw.structuredContent.truncated && textOf(raw).length < 40_000);
});

test('a catastrophic pattern is stopped, and named as the cause', async () => {
  world.write('trap', `${'a'.repeat(60)}!b\n`);
  const text = await world.refused('too_large', 'file_search', { path: 'trap', pattern: '^(a|aa)+b', regex: true });
  assert.match(text, /too many steps/);
});
