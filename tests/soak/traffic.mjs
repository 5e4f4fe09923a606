// The calls of the mixed soak. Each read checks its answer, and each write says what the files must hold after it.
import assert from 'node:assert/strict';

const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];
const lines = (count, line) => Array.from({ length: count }, (_, index) => `${line(index + 1)}\n`).join('');

export const SITE = {
  'fixed/small.txt': lines(100, (n) => `Line ${n} of a file that never changes.`),
  'fixed/big.txt': lines(4000, (n) => `Line ${n} of a bigger file, whose reply takes several frames.`),
  'fixed/access.log': lines(2000, (n) => `request ${n}`),
  'work/a': 'first\n',
};
export const SCHEMA = "CREATE TABLE loaves (id int PRIMARY KEY, name text); INSERT INTO loaves VALUES (1, 'rye');";

/** [tool, arguments, a check of the result] */
export const READS = [
  ['file_read', { path: 'fixed/small.txt' }, ({ content }) => assert.equal(content, SITE['fixed/small.txt'])],
  [
    'file_read',
    { path: 'fixed/big.txt', max_bytes: 1 << 20 },
    ({ content }) => assert.equal(content, SITE['fixed/big.txt']),
  ],
  ['file_list', { path: 'fixed' }, (result) => assert.match(JSON.stringify(result), /access\.log/)],
  ['file_search', { pattern: 'Line 77 of', path: 'fixed' }, ({ matches }) => assert.equal(matches.length, 2)],
  [
    'log_read',
    { path: 'fixed/access.log', lines: 1 },
    (result) => assert.match(JSON.stringify(result), /request 2000/),
  ],
  ['shell_read', { command: 'wc -l <fixed/small.txt' }, ({ stdout }) => assert.equal(stdout, '100\n')],
  ['db_query', { sql: 'SELECT name FROM loaves' }, ({ rows }) => assert.deepEqual(rows, [['rye']])],
  ['bundle_read', { name: 'disk-full' }, (result) => assert.match(JSON.stringify(result), /disk/)],
];

/** [code, tool, arguments] */
export const REFUSALS = [
  ['hidden', 'file_read', { path: '.env' }],
  ['not_found', 'file_read', { path: 'fixed/absent' }],
  ['invalid', 'file_read', { colour: 'red' }],
  ['no_chain', 'file_write', { path: 'work/a', content: '' }],
];

/** Returns [tool, arguments, the files afterwards]. `files` is work/ as { name: content }, and `mark` is new. */
export function chooseWrite(random, files, mark) {
  const name = random.pick(NAMES);
  const path = `work/${name}`;
  const { [name]: old, ...others } = files;
  const holding = (content) => ({ ...others, [name]: content });

  const content = `${mark}\n${'filling\n'.repeat(random.pick([0, 10, 500, 10_000]))}`;
  const write = ['file_write', { path, content }, holding(content)];
  if (old === undefined) return write;

  const [first] = old.split('\n');
  const free = NAMES.find((other) => !(other in files));
  return random.pick([
    write,
    ['file_edit', { edits: [{ path, old: first, new: mark }] }, holding(old.replace(first, mark))],
    ['file_manage', { action: 'delete', path }, others],
    ['shell_run', { command: `echo 'added ${mark}' >>${path}` }, holding(`${old}added ${mark}\n`)],
    free ? ['file_manage', { action: 'move', path, to: `work/${free}` }, { ...others, [free]: old }] : write,
  ]);
}
