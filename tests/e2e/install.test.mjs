// `make install` from a copy of the checkout, which is then deleted.
import assert from 'node:assert/strict';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { CHECKOUT, JISR } from '../support/build.mjs';
import { walkChain } from '../support/chain.mjs';
import { onlyIf } from '../support/needs.mjs';
import { startWorld } from '../support/world.mjs';

const plainBuild = onlyIf(JISR === join(CHECKOUT, 'build/jisr'), 'only the plain build is ever installed');
const world = await startWorld({ files: { 'a.txt': 'one\n' }, serve: false });
after(() => world.close());

const stage = join(world.dir, 'stage');
const prefix = join(stage, 'opt/jisr');

test('the installed program runs the main job with its checkout gone', plainBuild, async () => {
  // With its build products and their times, so that nothing is compiled again.
  const copy = world.scratch.folder('checkout');
  const leaveOut = ['./.git', 'node_modules', './build/address', './build/thread', './build/tests', './build/lint'];
  const pack = `tar -c --format=posix ${leaveOut.map((path) => `--exclude=${path}`).join(' ')} . | tar -x -C ${copy}`;
  await world.scratch.output('sh', ['-c', pack], { cwd: CHECKOUT });
  await world.scratch.output('make', ['install-files', `DESTDIR=${stage}`, 'PREFIX=/opt/jisr'], { cwd: copy });
  rmSync(copy, { recursive: true });

  const jisr = (...args) =>
    world.scratch.output(join(prefix, 'bin/jisr'), ['--env-file', world.gateway.envFile, ...args]);
  const call = async (tool, args) => JSON.parse(await jisr('call', tool, JSON.stringify(args)));
  const chain_id = await walkChain(call, (id) => jisr('approve', id), { scope: [`path:${world.root}`] });
  const { change_id } = await call('file_edit', { chain_id, edits: [{ path: 'a.txt', old: 'one', new: 'two' }] });
  assert.equal(world.read('a.txt'), 'two\n');
  await call('change_undo', { chain_id, change_id });
  assert.equal(world.read('a.txt'), 'one\n');
  assert.match((await call('chain_status', { chain_id })).brief, /BUILD\./);
  assert.deepEqual(readdirSync(join(prefix, 'lib/jisr')), [
    'bundle',
    'jisr',
    'jisr-runner-aarch64',
    'jisr-runner-x86_64',
  ]);
});

test('it comes with a man page and completion', plainBuild, async () => {
  assert.match(world.read(join(prefix, 'share/man/man1/jisr.1')), /^\.B token create NAME$/m);
  assert.match(world.read(join(prefix, 'lib/systemd/system/jisr.service')), /^ExecStart=\/opt\/jisr\/bin\/jisr /m);

  const complete = (...words) => {
    const script =
      'source "$0"; COMP_WORDS=(jisr "$@"); COMP_CWORD=$#; _jisr; printf "%s\\n" "${COMPREPLY[@]}" | sort -u';
    return world.scratch.output('bash', [
      '-c',
      script,
      join(prefix, 'share/bash-completion/completions/jisr'),
      ...words,
    ]);
  };
  assert.equal(await complete('do'), 'doctor\n');
  assert.equal(await complete('--env-file', 'x', 'token', ''), 'create\nlist\nrevoke\n');
  assert.equal(await complete('call', 'file_r'), 'file_read\n');
  assert.equal(await complete('serve', '--t'), '--tunnel\n');
});
