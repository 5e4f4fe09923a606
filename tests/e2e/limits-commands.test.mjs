// The limits on commands and git.
import assert from 'node:assert/strict';
import { truncateSync } from 'node:fs';
import { after, describe } from 'node:test';
import { GIB, KIB, letters, MIB, refusalOf, testLimits, times } from '../support/limits.mjs';
import { needsPrograms } from '../support/needs.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true });
after(() => world.close());

const run = (command, more) => refusalOf(world, 'shell_read', { command, ...more });

const output = (stream, redirect) => async (size) => {
  const { [stream]: text } = await world.call('shell_read', { command: `yes | head -c ${size} ${redirect}` });
  assert.ok(text.length < 17_000);
  return text === 'y\n'.repeat(8000) ? null : text.replaceAll('y\n', '');
};

async function scratchFile(size) {
  const result = await world.call('shell_read', { command: `truncate -s ${size} "$TMPDIR/file"` });
  return result.exit_code === 0 ? null : JSON.stringify(result);
}

async function logged(size) {
  const { log_id } = await world.call('shell_read', { command: `yes | head -c ${size}` });
  const { omitted } = await world.call('job_read', { job_id: log_id, offset: MIB });
  return omitted ? `${size - omitted} bytes are kept` : null;
}

testLimits(world, [
  ["a command's log", 16 * MIB, 64 * MIB, /^16777216 bytes/, logged],
  ['a command', 128 * KIB - 1, 4 * MIB, /128 KiB/, (n) => run(`: ${letters(n - 2)}`)],
  ['output', 16_000, 200 * MIB, /bytes/, output('stdout', ''), { mib: 8 }],
  ['error output', 16_000, 20 * MIB, /bytes/, output('stderr', '>&2'), { mib: 8 }],
  ['a file in scratch', GIB, 64 * GIB, /1 GiB.*shell_run/, scratchFile],
  ['timeout_s', 86_400, 2 ** 40, /^invalid: .*86400/, (n) => run('true', { timeout_s: n })],
]);

describe('git', needsPrograms('git'), () => {
  const git = (repo, script) =>
    world.scratch.output('sh', ['-ec', `git init -q; ${script}`], { cwd: world.path(repo) });
  const COMMIT = 'git -c core.compression=1 add .; git -c user.name=T -c user.email=t@example.org commit -qm text';

  async function shown(size) {
    const repo = `file-${size}`;
    world.write(`${repo}/file`, 'a line of text\n'.repeat(1000));
    truncateSync(world.path(`${repo}/file`), size);
    await git(repo, COMMIT);
    return refusalOf(world, 'git_read', { action: 'show', repo, ref: 'HEAD:file' });
  }

  async function diffed(count) {
    const repo = `files-${count}`;
    times(count, (n) => world.write(`${repo}/${n}`, 'text\n'));
    await git(repo, 'git add .');
    const { files_omitted } = await world.call('git_read', { action: 'diff', repo });
    return files_omitted ? `${count - files_omitted} shown` : null;
  }

  testLimits(world, [
    ['a file', 24 * MIB, 100 * MIB, /^too_large: .*24 MiB.*Name fewer/, shown, { mib: 128 }],
    ['files in a diff', 1000, 4000, /^1000 shown/, diffed],
  ]);
});
