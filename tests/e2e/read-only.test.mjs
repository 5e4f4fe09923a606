import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { machine } from 'node:os';
import { after, before, describe, test } from 'node:test';
import { behind, needsAll, needsBox, startBoxedWorld } from '../support/box.mjs';
import { BUILD } from '../support/build.mjs';
import { needsPrograms, needsRoot } from '../support/needs.mjs';
import { readOnlyCases, SITE } from '../support/read-only.mjs';
import { sshSettings, startSshd } from '../support/sshd.mjs';
import { startWorld, World } from '../support/world.mjs';

const needsTools = needsPrograms('jq', 'file', 'ip', 'lsblk', 'top', 'perl');
const inSite = (world, script) => execFileSync('sh', ['-ec', script], { cwd: world.root, encoding: 'utf8' });

for (const [name, start, needs] of [
  ['as this account', startWorld, needsTools],
  ['as an ordinary account', startBoxedWorld, needsAll(needsTools, needsBox)],
])
  describe(`the read-only sandbox, ${name}`, needs, () => {
    let world;
    before(async () => (world = await start({ prepare: (made) => inSite(made, SITE) })));
    after(() => world.close());
    readOnlyCases(
      () => world,
      (script) => inSite(world, script),
    );
  });

test('a hidden file is noticed though its event was lost in a flood of others', async (t) => {
  const world = await startWorld({ files: { 'busy/a/x': '', 'busy/a/y': '', 'quiet/a/note': 'note' } });
  t.after(() => world.close());
  await world.call('shell_read', { command: 'true' });
  const events = Number(readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'));
  inSite(world, `perl -e 'utime 1, 1, "busy/a/x", "busy/a/y" for 0..${events}'; echo zebra >quiet/a/.env`);
  assert.equal((await world.call('shell_read', { command: 'cat quiet/a/.env quiet/a/note' })).stdout, 'note');
});

/** Perl that runs its arguments under a seccomp filter, which answers one system call with `errno` and does nothing. */
const withCallAnswered = (number, errno) => `
  $code = pack "(SCCL)*", 0x20,0,0,0, 0x15,0,1,${number}, 6,0,0,${0x50000 + errno}, 6,0,0,0x7fff0000;
  $prctl = ${process.arch === 'x64' ? 157 : 167};
  syscall($prctl, 38, 1, 0, 0, 0) == 0 && syscall($prctl, 22, 2, pack("S x6 P", 4, $code)) == 0 or die $!;
  exec @ARGV`;

for (const [name, number, errno, reason] of [
  ['has no Landlock', 444, 38, /no Landlock/],
  ['only pretends to enter it', 446, 0, /could still write/],
])
  test(`shell_read and shell_run refuse on a host that ${name}`, async (t) => {
    const world = new World();
    await world.open({ files: { 'a.txt': 'text' } }, async () => {
      const wrapped = behind(world, ['perl', '-e', withCallAnswered(number, errno)]);
      const sshd = await startSshd(wrapped, { env: world.faults.env });
      return { BRIDGE_SSH_KEY: sshd.key, ...sshSettings('MAIN', sshd) };
    });
    t.after(() => world.close());
    assert.match(await world.refused('unsupported', 'shell_read', { command: 'echo x >a.txt' }), reason);
    const chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell', 'shell:unconfined'] });
    assert.match(await world.refused('unsupported', 'shell_run', { chain_id, command: 'echo x >a.txt' }), reason);
    assert.equal((await world.call('shell_run', { chain_id, command: 'cat a.txt', unconfined: true })).stdout, 'text');
    assert.equal((await world.call('file_read', { path: 'a.txt' })).content, 'text');
    await world.chain({ chain_id, until: 'DONE' });
    await assert.rejects(world.chain({ until: 'TASKS' }), /unsupported: Check 1.*shell:unconfined/);
  });

test("the proof of the sandbox does not rest on an ordinary account's lack of rights", needsRoot, async (t) => {
  const prepare = ({ dir }) => {
    chmodSync(dir, 0o755);
    copyFileSync(`${BUILD}/jisr-runner-${machine()}`, `${dir}/real`);
    writeFileSync(`${dir}/pretend`, withCallAnswered(446, 0));
    const runner = `setpriv --reuid=65534 --regid=65534 --clear-groups perl ${dir}/pretend ${dir}/real`;
    writeFileSync(`${dir}/runner`, `#!/bin/sh\nexec ${runner} "$@"\n`, { mode: 0o755 });
  };
  const world = await startWorld({ local: true, prepare, env: ({ dir }) => ({ MAIN_RUNNER: `${dir}/runner` }) });
  t.after(() => world.close());
  assert.match(await world.refused('unsupported', 'shell_read', { command: 'true' }), /could still write/);
});
