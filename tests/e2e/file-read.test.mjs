import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { appendFileSync, chmodSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { after, before, describe, test } from 'node:test';
import { textOf } from '../support/client.mjs';
import { needsOrdinaryUser } from '../support/needs.mjs';
import { startWorld } from '../support/world.mjs';

const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==',
  'base64',
);
const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const numbered = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}\n`).join('');

let world;
before(async () => (world = await startWorld()));
after(() => world.close());

describe('file_read', () => {
  const read = (path, args) => world.call('file_read', { path, ...args });

  /** Follows each cut, as the result says to. */
  async function readPages(path, args) {
    const pages = [await read(path, args)];
    for (let page; (page = pages.at(-1)).truncated;) {
      assert.match(page.more, new RegExp(`: ${page.next_line ?? page.next_offset}\\.`));
      pages.push(await read(path, { ...args, start_line: page.next_line, offset: page.next_offset }));
    }
    return pages;
  }

  test('returns the exact text, with its hash', async () => {
    for (const text of ['', 'a', '\n', '\ufeffone\r\ntwo\nthree\r', 'tab\t"quote"\\ \x1b[0m 😀\n\n']) {
      world.write('exact', text);
      const result = await read('exact');
      assert.deepEqual([result.content, result.sha256, result.truncated], [text, sha256(text), false]);
      assert.equal(result.lossy, undefined);
    }
  });

  test('a range of lines is numbered, and carries the hash of the whole file', async () => {
    world.write('long', numbered(100_000));
    const raw = await world.raw('file_read', { path: 'long', start_line: 70_000, end_line: 70_001 });
    const { content, sha256: hash, total_lines, end_line, truncated } = raw.structuredContent;
    assert.deepEqual([content, total_lines, end_line, truncated], ['line 70000\nline 70001\n', 100_000, 70_001, false]);
    assert.equal(hash, sha256(numbered(100_000)));
    assert.match(textOf(raw), /^70001\tline 70001$/m);
    assert.match((await read('long', { start_line: 100_001 })).note, /ends before/);
  });

  test('cuts fall between lines, and both forms of a page stay small', async () => {
    world.write('paged', numbered(12_000));
    const pages = await readPages('paged');
    assert.equal(pages.map((page) => page.content).join(''), numbered(12_000));
    assert.ok(pages.length > 1 && pages.every((page) => page.content.endsWith('\n')));
    const raw = await world.raw('file_read', { path: 'paged' });
    assert.ok(textOf(raw).length < 40_000 && JSON.stringify(raw.structuredContent).length < 40_000);
  });

  test('a line too long for a page is cut between characters', async () => {
    const text = `first\n${'€'.repeat(100_000)}\nlast`;
    world.write('euros', text);
    for (const args of [{}, { max_bytes: 100_000 }, { max_bytes: 1 << 20 }]) {
      const pages = await readPages('euros', args);
      assert.equal(pages.map((page) => page.content).join(''), text);
      assert.ok(pages.every((page) => !page.lossy));
    }
  });

  test('max_bytes reaches 1 MiB', async () => {
    world.write('mebibyte', `${'x'.repeat(63)}\n`.repeat(16_384));
    assert.equal((await read('mebibyte', { max_bytes: 1 << 20 })).content, world.read('mebibyte'));
  });

  test('bytes that are not UTF-8 mark the read as lossy', async () => {
    const bytes = Buffer.from('café\nplain\n', 'latin1');
    world.write('latin', bytes);
    const result = await read('latin');
    assert.deepEqual([result.content, result.lossy, result.sha256], ['caf\ufffd\nplain\n', true, sha256(bytes)]);
    assert.equal((await read('latin', { start_line: 2 })).lossy, undefined);
  });

  test('a huge file is read in part, and not hashed', async () => {
    world.write('huge', numbered(5000));
    truncateSync(world.path('huge'), 10 * 2 ** 30);
    appendFileSync(world.path('huge'), 'the end\n');
    const result = await read('huge', { start_line: 7, end_line: 7 });
    assert.deepEqual([result.content, result.sha256, result.size], ['line 7\n', undefined, 10 * 2 ** 30 + 8]);
    assert.equal((await read('huge', { offset: 10 * 2 ** 30 })).content, 'the end\n');
  });

  test('an image comes as an image, and another binary is only described', async () => {
    world.write('dot.dat', PNG);
    const { content } = await world.raw('file_read', { path: 'dot.dat' });
    const image = content.find((block) => block.type === 'image');
    assert.deepEqual([image.mimeType, image.data], ['image/png', PNG.toString('base64')]);
    truncateSync(world.path('dot.dat'), 4 << 20);
    assert.match((await read('dot.dat')).note, /3\.5 MiB/);
    world.write('program', 'ELF\0\0');
    const result = await read('program');
    assert.deepEqual([result.binary, result.content, result.sha256], [true, undefined, sha256('ELF\0\0')]);
  });

  test("the kernel's files are read though they have no size", async () => {
    assert.match((await read('/proc/meminfo')).content, /^MemTotal:/);
    assert.match((await read('/proc/mounts')).content, / proc /);
    assert.match((await read('/proc/self/cmdline')).content, /runner/);
  });

  test('several files share a page, and one failure spoils no other', async () => {
    world.write('big', numbered(20_000));
    world.write('small', 'whole\n');
    const { files } = await world.call('file_read', { paths: ['big', 'absent', 'small', 'big'] });
    assert.match(files[1].error, /^not_found: /);
    assert.equal(files[2].content, 'whole\n');
    assert.ok([0, 3].every((index) => files[index].truncated && files[index].content.length > 4000));
  });

  test('what is not a file, or not a sensible request, is refused', async () => {
    await world.scratch.output('mkfifo', [world.path('pipe')]);
    for (const tool of ['file_read', 'log_read'])
      assert.match(await world.refused('invalid', tool, { path: 'pipe' }), /named pipe/);
    await world.refused('invalid', 'file_search', { path: 'pipe', pattern: 'x' });
    assert.match(await world.refused('invalid', 'file_read', { path: '.' }), /file_list/);
    await world.refused('not_found', 'file_read', { path: 'absent' });
    for (const args of [
      {},
      { path: '' },
      { path: 'a', paths: ['b'] },
      { path: 'a', start_line: 5, end_line: 4 },
      { path: 'a/'.repeat(3000) },
    ])
      await world.refused('invalid', 'file_read', args);
    await world.refused('too_large', 'file_read', { paths: Array(51).fill('a') });
  });
});

describe('file_list', () => {
  const names = async (args) => (await world.call('file_list', args)).entries.map(({ name }) => name);
  before(() => {
    for (const path of ['a/x.php', 'a/deep/y.js', 'a.txt', 'z.php']) world.write(`tree/${path}`, 'four');
    symlinkSync('a', world.path('tree/link'));
  });

  test('is brief, and one level deep', async () => {
    assert.deepEqual((await world.call('file_list', { path: 'tree' })).entries, [
      { name: 'a', type: 'dir' },
      { name: 'a.txt', type: 'file' },
      { name: 'link', type: 'link', target: 'a' },
      { name: 'z.php', type: 'file' },
    ]);
  });

  test('goes deeper with depth or glob, but not through links', async () => {
    assert.deepEqual(await names({ path: 'tree', depth: 2 }), ['a', 'a/deep', 'a/x.php', 'a.txt', 'link', 'z.php']);
    assert.deepEqual(await names({ path: 'tree', glob: '*.{php,js}' }), ['a/deep/y.js', 'a/x.php', 'z.php']);
    assert.deepEqual(await names({ path: 'tree', glob: '**/*.php', depth: 1 }), ['z.php']);
    assert.deepEqual(await names({ path: 'tree', glob: '!a' }), ['a.txt', 'link', 'z.php']);
    await world.refused('too_large', 'file_list', { glob: '{a,b}'.repeat(40) });
  });

  test('detail adds size, mode, owner and time', async () => {
    chmodSync(world.path('tree/a.txt'), 0o640);
    const [entry] = (await world.call('file_list', { path: 'tree/a.txt', detail: true })).entries;
    assert.deepEqual([entry.size, entry.mode, entry.owner.split(':')[0]], [4, '0640', userInfo().username]);
    assert.ok(Date.parse(entry.modified) <= Date.now());
  });

  test('a folder that cannot be entered is reported, not taken for empty', needsOrdinaryUser, async (t) => {
    world.write('locked/inner/file', 'text');
    chmodSync(world.path('locked/inner'), 0);
    t.after(() => chmodSync(world.path('locked/inner'), 0o755));
    assert.deepEqual((await world.call('file_list', { path: 'locked', depth: 2 })).entries, [
      { name: 'inner', type: 'dir', error: 'Permission denied' },
    ]);
    assert.equal((await world.call('file_search', { path: 'locked', pattern: 'text' })).skipped_unreadable, 1);
    await world.refused('refused', 'file_read', { path: 'locked/inner/file' });
  });

  test('pages hold each entry once', async () => {
    for (let index = 0; index < 2500; index++) world.write(`many/${index % 3}/file-${index}`, '');
    const seen = [];
    let page = {};
    do {
      page = await world.call('file_list', { path: 'many', depth: 2, cursor: page.cursor });
      assert.ok(JSON.stringify(page).length < 40_000);
      seen.push(...page.entries.map(({ name }) => name));
    } while (page.truncated);
    assert.deepEqual([seen.length, new Set(seen).size], [2503, 2503]);
  });

  test('a name that is not UTF-8 is spelled so that it can be read', async () => {
    world.write('odd/a\\x2db', 'literal\n');
    writeFileSync(Buffer.from(`${world.root}/odd/café`, 'latin1'), 'bytes\n');
    assert.deepEqual(await names({ path: 'odd' }), ['a\\x2db', 'caf\\xE9']);
    const { files } = await world.call('file_read', { paths: ['odd/a\\x2db', 'odd/caf\\xE9'] });
    assert.deepEqual([files[0].content, files[1].content], ['literal\n', 'bytes\n']);
    assert.equal((await world.call('file_search', { path: 'odd', pattern: 'bytes' })).matches[0].path, 'odd/caf\\xE9');
  });
});
