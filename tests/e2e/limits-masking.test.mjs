// The limits on what is masked. Beyond each a copy of a value shows, but its own file stays hidden.
import assert from 'node:assert/strict';
import { rmSync, truncateSync } from 'node:fs';
import { test } from 'node:test';
import { GIB, KIB, MIB, PATIENCE, times, within } from '../support/limits.mjs';
import { startWorld } from '../support/world.mjs';

const secret = (n, size = 24) => `${n}-hunter-`.padEnd(size, 'z');
const setting = (n, size) => `PASSWORD_${n}=${secret(n, size)}\n`;
const row = (n) => `${n},Ada Example,`.padEnd(127, 'x');
const name = (n) => String(n).padStart(5, '0');
const filesOf = (count, make) => Object.fromEntries(times(count, make));

// What; the hidden files; the values that are masked; those that are not; and files to stretch with a hole.
for (const [what, files, masked, shown, stretched = {}] of [
  [
    'the length of a value',
    { '.env': `PASSWORD_A=hunter2\n${setting(1, 8)}${setting(2, 4096)}${setting(3, 4097)}${setting(4, 20_000)}` },
    [secret(1, 8), secret(2, 4096)],
    ['hunter2', secret(3, 4097), secret(4, 20_000)],
  ],
  [
    'hidden files',
    filesOf(5000, (n) => [`${name(Math.floor(n / 1000))}/.env.${name(n)}`, setting(n)]),
    [secret(0), secret(1999)],
    [secret(2000), secret(4999)],
  ],
  [
    'entries of one folder',
    { ...filesOf(1999, (n) => [`app/${name(n)}`, '']), 'app/a.secret': setting(1), 'app/b.secret': setting(2) },
    [secret(1)],
    [secret(2)],
  ],
  [
    'folders',
    {
      ...filesOf(4095, (n) => [`${name(Math.floor(n / 1000))}/${name(n)}/empty`, '']),
      '00004/04090/.env': setting(1),
      '00004/04091/.env': setting(2),
    },
    [secret(1)],
    [secret(2)],
  ],
  [
    'one settings file',
    {
      '.env.under': setting(1).padEnd(256 * KIB - 1, '#'),
      '.env.over': setting(2).padEnd(256 * KIB + 1, '#'),
      '.env.far': setting(3).padEnd(MIB, '#'),
    },
    [secret(1)],
    [secret(2), secret(3)],
    { '.env.far': 64 * GIB },
  ],
  [
    'values of all settings files',
    filesOf(100, (file) => [`.env.${name(file)}`, times(1000, (n) => setting(1000 * file + n)).join('')]),
    [secret(0), secret(19_999)],
    [secret(20_000), secret(99_999)],
  ],
  [
    'hidden data',
    { 'exports/people.csv': times((4 * MIB) / 128, row).join('\n') },
    [row(0), row(16_000)],
    [row(17_000), row(32_000)],
    { 'exports/people.csv': 64 * GIB },
  ],
])
  test(what, PATIENCE, async (t) => {
    const world = await startWorld({ local: true, env: { MAIN_HIDE: 'exports/' }, files: { small: '' } });
    t.after(() => world.close());
    await world.call('file_read', { path: 'small' });
    rmSync(world.path('small'));
    for (const [path, content] of Object.entries(files)) world.write(path, content);
    for (const [path, size] of Object.entries(stretched)) truncateSync(world.path(path), size);
    world.write('copies', [...masked, ...shown].join('\n'));

    const { content } = await within(world, 64, () => world.call('file_read', { path: 'copies', max_bytes: MIB }));
    assert.deepEqual(content.split('\n'), [...masked.map(() => '[jisr:masked]'), ...shown]);
    await world.refused('hidden', 'file_read', { path: Object.keys(files).at(-1) });
  });
