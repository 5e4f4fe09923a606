// The tools that look at the host, and read, write and restore its files.
import assert from 'node:assert/strict';
import { existsSync, statSync } from 'node:fs';
import { times } from '../../../support/limits.mjs';
import { sourceText } from '../measure.mjs';
import { folderAnd, makeSources } from './site.mjs';

const file = (scale) => `${scale}/file.txt`;
const textOf = (scale) => `first\n${sourceText(20_000 * scale)}`;
const makeFile = ({ world, scale }) => world.write(file(scale), textOf(scale));

function editing(it) {
  makeFile(it);
  return { edits: [{ path: file(it.scale), old: 'first', new: `edit ${it.serial}` }] };
}

async function afterAnEdit(it) {
  const { change_id } = await it.call('file_edit', { chain_id: it.chain_id, ...editing(it) });
  return { change_id };
}

export const FILE_ROWS = [
  {
    tool: 'host_info',
    fixed: 'two sites and Redis',
    check: (result, { world }) => assert.ok(JSON.stringify(result).includes(world.root)),
  },
  {
    tool: 'file_list',
    size: 'a glob in 1,000 files',
    setup: makeSources,
    args: ({ scale }) => ({ path: `${scale}/src`, glob: '*77.php' }),
    check: ({ entries }, { scale }) => assert.equal(entries.length, 10 * scale),
  },
  {
    tool: 'file_read',
    size: '20 KB',
    setup: makeFile,
    args: ({ scale }) => ({ path: file(scale), max_bytes: 1 << 20 }),
    check: ({ content }, { scale }) => assert.equal(content, textOf(scale)),
  },
  {
    tool: 'file_search',
    size: '1,000 files',
    setup(it) {
      makeSources(it);
      it.world.write(`${it.scale}/src/9/last`, 'needle\n');
    },
    args: ({ scale }) => ({ path: `${scale}/src`, pattern: 'needle' }),
    check: ({ matches }) => assert.equal(matches.length, 1),
  },
  {
    tool: 'log_read',
    size: 'a pattern in 4 MB',
    setup: ({ world, scale }) =>
      world.write(
        `${scale}/app.log`,
        `ERROR once\n${'2027-01-01 12:00:00 INFO served a page\n'.repeat(100_000 * scale)}`,
      ),
    args: ({ scale }) => ({ path: `${scale}/app.log`, pattern: 'ERROR' }),
    check: ({ content }) => assert.equal(content, 'ERROR once\n'),
  },
  {
    tool: 'config_check',
    size: '6 KB of JSON',
    setup: ({ world, scale }) =>
      world.write(`${scale}/data.json`, JSON.stringify(times(500 * scale, (id) => ({ id })))),
    args: ({ scale }) => ({ kind: 'json', path: `${scale}/data.json` }),
    check: ({ ok }) => assert.ok(ok),
  },
  {
    tool: 'file_write',
    size: '20 KB, one line new',
    scope: folderAnd(),
    args: ({ scale, serial }) => ({ path: `${scale}/new.txt`, content: `${serial}\n${textOf(scale)}` }),
    check: (result, { world, args }) => assert.equal(world.read(args.path), args.content),
  },
  {
    tool: 'file_write',
    size: '20 KB, all lines new',
    scope: folderAnd(),
    args: ({ scale, serial }) => ({ path: `${scale}/new.txt`, content: sourceText(20_000 * scale, serial) }),
    check: (result, { world, args }) => assert.equal(world.read(args.path), args.content),
  },
  {
    tool: 'file_edit',
    size: '20 KB',
    scope: folderAnd(),
    args: editing,
    check: (result, { world, scale, serial }) => assert.ok(world.read(file(scale)).startsWith(`edit ${serial}\n`)),
  },
  {
    tool: 'change_read',
    size: 'that edit',
    scope: folderAnd(),
    args: afterAnEdit,
    check: ({ diff }, { serial }) => assert.ok(diff.includes(`+edit ${serial}\n`)),
  },
  {
    tool: 'change_undo',
    size: 'that edit',
    scope: folderAnd(),
    args: afterAnEdit,
    check: (result, { world, scale }) => assert.equal(world.read(file(scale)), textOf(scale)),
  },
  {
    tool: 'file_manage',
    size: 'chmod, 20 KB',
    scope: folderAnd(),
    setup: makeFile,
    args: ({ scale, serial }) => ({ action: 'chmod', path: file(scale), value: serial % 2 ? '640' : '604' }),
    check: (result, { world, args }) =>
      assert.equal(statSync(world.path(args.path)).mode.toString(8), `100${args.value}`),
  },
  {
    tool: 'file_manage',
    size: 'delete, 25 files',
    scope: folderAnd(),
    args({ world, scale, serial }) {
      times(25 * scale, (n) => world.write(`${scale}/${serial}/${n}`, sourceText(2000, 1000 * serial + n)));
      return { action: 'delete', path: `${scale}/${serial}`, confirm: `${serial}` };
    },
    check: (result, { world, args }) => assert.ok(!existsSync(world.path(args.path))),
  },
  {
    tool: 'backup_create',
    size: '25 files',
    scope: folderAnd(),
    setup: makeSources,
    args: ({ scale }) => ({ kind: 'files', target: `${scale}/src/1`, again: true }),
    check: ({ size }, { scale }) => assert.equal(size, 25 * scale * 2000),
  },
];
