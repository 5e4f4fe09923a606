// Starting the runner on servers as they really are.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { machine } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { ACCOUNT, behind, box, boxCan, needsAll, needsBox, overlay, startBoxedWorld } from '../support/box.mjs';
import { BUILD, CHECKOUT } from '../support/build.mjs';
import { assertReads, assertWorks, cachedRunners, refusal, script, worldFor } from '../support/hosts.mjs';
import { findProgram, needsPrograms, needsRoot, onlyIf, skipUnless } from '../support/needs.mjs';
import { freePort } from '../support/ports.mjs';
import { sshSettings, startSshd } from '../support/sshd.mjs';
import { World, startWorld } from '../support/world.mjs';

const RUNNER = join(BUILD, `jisr-runner-${machine()}`);
const OTHER_ARCH = machine() === 'aarch64' ? 'x86_64' : 'aarch64';
const OTHER_RUNNER = join(CHECKOUT, `build/jisr-runner-${OTHER_ARCH}`);
const QEMU = `qemu-${OTHER_ARCH}`;

const nameInCache = (path) => `jisr-runner-${createHash('sha256').update(fs.readFileSync(path)).digest('hex')}`;
const pathWithBin = (world) => ({ PATH: `${world.scratch.folder('bin')}:${process.env.PATH}` });
const opener = (reach) => (options) => {
  const world = new World(options);
  return world.open(options, () => reach(world));
};

test('the runner is uploaded once, replaced if damaged, and old ones are pruned', async (t) => {
  const world = await worldFor(t, startWorld, { relay: true });
  const cached = join(world.store, 'runners', nameInCache(RUNNER));
  await assertReads(world);
  assert.deepEqual(cachedRunners(world.store), [nameInCache(RUNNER)]);
  for (const path of [world.store, cached]) assert.equal(fs.statSync(path).mode & 0o777, 0o700);

  const { up } = world.relay.bytes;
  await world.restart();
  await assertReads(world);
  assert.ok(world.relay.bytes.up - up < 20_000);

  for (const age of [1, 2, 3, 4]) {
    const old = join(world.store, 'runners', `jisr-runner-${age}`);
    fs.writeFileSync(old, '');
    fs.utimesSync(old, age, age);
  }
  fs.rmSync(cached);
  fs.writeFileSync(cached, Buffer.concat([fs.readFileSync(RUNNER), Buffer.from('damage')]), { mode: 0o700 });
  await world.restart();
  await assertReads(world);
  assert.ok(fs.readFileSync(cached).equals(fs.readFileSync(RUNNER)));
  assert.deepEqual(cachedRunners(world.store).sort(), ['jisr-runner-3', 'jisr-runner-4', nameInCache(RUNNER)].sort());
});

test('one session, no SFTP and no forwarding are enough, and the store defaults to the home', async (t) => {
  const sshd = ['MaxSessions 1', 'DisableForwarding yes', 'PermitTTY no', 'RekeyLimit 256K'];
  const world = await worldFor(t, startWorld, { sshd, env: { MAIN_STORE: null } });
  await Promise.all(Array.from({ length: 20 }, () => assertReads(world)));
  await assertWorks(world);
  assert.equal(cachedRunners(join(world.home, '.local/state/jisr')).length, 1);
});

test('an account that may run nothing is told so', async (t) => {
  const world = await worldFor(t, startWorld, { sshd: ['ForceCommand echo This account is not available'] });
  assert.match(await refusal(world), /forced command.*This account is not available/);
});

for (const [shell, startUpFile] of [
  ['bash', '.bashrc'],
  ['fish', '.config/fish/config.fish'],
  ['tcsh', '.tcshrc'],
]) {
  test(`${shell} with a noisy start-up file`, needsAll(needsBox, needsPrograms(shell)), async (t) => {
    const prepare = (world) => {
      const noise = script(world, 'noise', `printf 'Hello\\0\\377'; echo oops >&2; seq 20000; touch ${world.dir}/ran`);
      world.write(join(world.home, startUpFile), `${noise}\n`);
    };
    const env = ({ dir }) => ({ MAIN_STORE: join(dir, "the store's! place") });
    const world = await worldFor(t, startBoxedWorld, { shell: findProgram(shell), prepare, env });
    await assertWorks(world);
    assert.ok(fs.existsSync(join(world.dir, 'ran')));
  });
}

test('Dropbear with nothing but BusyBox', needsAll(needsBox, needsPrograms('dropbear', 'busybox')), async (t) => {
  const start = opener(async (world) => {
    const { scratch } = world;
    const [hostKey, key, port] = [join(world.dir, 'host_key'), join(world.dir, 'key'), await freePort()];
    const [fingerprint] = /SHA256:\S+/.exec(await scratch.output('dropbearkey', ['-t', 'ed25519', '-f', hostKey]));
    await scratch.output('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
    fs.copyFileSync(`${key}.pub`, join(scratch.folder('home/.ssh', 0o700), 'authorized_keys'));

    const applets = scratch.folder('applets');
    for (const name of (await scratch.output('busybox', ['--list'])).trim().split('\n'))
      fs.symlinkSync(findProgram('busybox'), join(applets, name));
    const shell = script(world, 'login', `PATH=${applets} exec sh "$@"`);
    const boxed = box(world, { shell, setup: overlay(world, '/etc/shells', `${shell}\n`) });
    const server = boxed.start('dropbear', ['-FEs', '-r', hostKey, '-P', '/dev/null', '-p', `127.0.0.1:${port}`]);
    await server.ready(() => server.stderr.includes('Not backgrounding'));
    return { BRIDGE_SSH_KEY: key, ...sshSettings('MAIN', { port, user: ACCOUNT, fingerprint }) };
  });
  await assertWorks(await worldFor(t, start));
});

test('a preinstalled runner is used as it is, and one of another version is named', async (t) => {
  const world = await worldFor(t, startWorld, { env: { MAIN_RUNNER: RUNNER } });
  await assertWorks(world);
  assert.ok(!fs.existsSync(join(world.store, 'runners')));

  await world.restart({ env: { MAIN_RUNNER: script(world, 'old', `printf '\\n%s ready 0.0.1\\n' "$2"; cat`) } });
  assert.match(await refusal(world, 'unsupported'), /version 0\.0\.1, and this gateway is version \d.*MAIN_RUNNER/);
  await world.restart({ env: { MAIN_RUNNER: join(world.dir, 'absent') } });
  assert.match(await refusal(world), /absent did not start.*MAIN_RUNNER/);
});

test('a noexec home is named, with the way out', needsBox, async (t) => {
  const setup = ({ home }) => `mount -t tmpfs -o noexec tmpfs ${home}`;
  const world = await worldFor(t, startBoxedWorld, { setup, env: { MAIN_STORE: null } });
  assert.match(await refusal(world), /mounted noexec.*MAIN_STORE.*MAIN_RUNNER/);
  assert.deepEqual(cachedRunners(world.inBox(join(world.home, '.local/state/jisr'))), []);
});

test('a full disk stops the first upload, and not a cached runner', needsBox, async (t) => {
  const size = fs.statSync(RUNNER).size + 2 ** 20;
  const setup = (world) => `mount -t tmpfs -o size=${size} tmpfs ${world.scratch.folder('store')}`;
  const targetEnv = ({ store }) => ({ TMPDIR: store });
  const world = await worldFor(t, startBoxedWorld, { setup, targetEnv });
  const filler = world.inBox(join(world.store, 'filler'));
  const fill = () => assert.throws(() => fs.writeFileSync(filler, Buffer.alloc(size + 2 ** 20)), { code: 'ENOSPC' });

  fill();
  assert.match(await refusal(world), /cannot be saved.*MAIN_STORE/);
  fs.rmSync(filler);
  await assertReads(world);
  fill();
  await world.restart();
  await assertReads(world);
});

const needsSudo = needsAll(
  needsRoot,
  needsPrograms('sudo'),
  onlyIf(fs.readFileSync('/proc/self/uid_map', 'utf8').includes('4294967295') && boxCan('true'), 'it needs namespaces'),
);

test('MAIN_RUN_AS becomes another account under narrow sudoers rules', needsSudo, async (t) => {
  const APP = 60002;
  const start = opener(async (world) => {
    const accounts = [
      'root:*:0:0::/:/bin/sh',
      'sshd:*:60000:60000::/run/sshd:/bin/false',
      `${ACCOUNT}:*:60001:60001::${world.home}:/bin/sh`,
      `app:*:${APP}:${APP}::${world.scratch.folder('app')}:/usr/sbin/nologin`,
    ];
    const mounts = [
      overlay(world, '/etc/passwd', `${accounts.join('\n')}\n`),
      overlay(world, '/etc/sudoers', '', 0o440),
      'mount -t tmpfs tmpfs /run',
    ];
    const boxed = behind(world, ['unshare', '-m', 'sh', '-ec', `${mounts.join('; ')}; exec "$@"`, 'sh']);
    world.sshd = await startSshd(boxed, { config: ['UsePAM no'] });
    fs.chmodSync(world.sshd.dir, 0o755);
    return { BRIDGE_SSH_KEY: world.sshd.key, ...sshSettings('MAIN', { ...world.sshd, user: ACCOUNT }) };
  });
  const world = await worldFor(t, start, { env: { MAIN_RUN_AS: 'app', MAIN_STORE: null } });
  const allow = (rule) => fs.writeFileSync(join(world.dir, 'etc/_etc_sudoers'), `Defaults !syslog, !fqdn\n${rule}\n`);
  await world.scratch.output('chown', ['-R', `${APP}:${APP}`, world.root, join(world.dir, 'app')]);
  fs.chmodSync(world.root, 0o700);

  allow(`${ACCOUNT} ALL=(app) ALL`);
  assert.match(await refusal(world), /"deploy ALL=\(app\) NOPASSWD: ALL".*password is required/);
  allow(`${ACCOUNT} ALL=(app) NOPASSWD: ALL`);
  await assertWorks(world);
  assert.equal(fs.statSync(join(world.dir, 'app/.local/state/jisr/runners')).uid, APP);

  const installed = join(world.scratch.folder('bin'), 'jisr-runner');
  fs.copyFileSync(RUNNER, installed);
  allow(`${ACCOUNT} ALL=(app) NOPASSWD: ${installed}`);
  await world.restart({ env: { MAIN_RUNNER: installed } });
  await assertReads(world);
});

test('a host for which there is no runner is named', async (t) => {
  const start = opener(async (world) => {
    script(world, 'uname', 'echo Linux riscv64');
    const sshd = await startSshd(world.scratch, { env: pathWithBin(world) });
    return { BRIDGE_SSH_KEY: sshd.key, ...sshSettings('MAIN', sshd) };
  });
  assert.match(await refusal(await worldFor(t, start), 'unsupported'), /no runner for a "Linux riscv64" host/);
});

const needsOtherRunner = needsAll(
  needsPrograms(QEMU),
  skipUnless(fs.existsSync(OTHER_RUNNER), '"make runners" builds the runner for the other architecture'),
);

// qemu-user has no Landlock, so the plan's check could only run unconfined.
const assertWorksEmulated = (world) => assertWorks(world, { scope: [`path:${world.root}`, 'shell:unconfined'] });

test(`the ${OTHER_ARCH} runner reads and writes`, needsOtherRunner, async (t) => {
  const env = (world) => ({ MAIN_RUNNER: script(world, 'runner', `exec ${findProgram(QEMU)} ${OTHER_RUNNER} "$@"`) });
  await assertWorksEmulated(await worldFor(t, startWorld, { env }));
});

// From Linux 6.7 a user namespace has a binfmt_misc of its own. Before that the mount fails.
const MOUNT_BINFMT = 'mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc';
const needsOtherHost = needsAll(
  needsOtherRunner,
  onlyIf(BUILD === join(CHECKOUT, 'build'), 'sanitizer builds have one runner'),
  onlyIf(boxCan(MOUNT_BINFMT), 'it needs a binfmt_misc in a user namespace'),
);

test(`an ${OTHER_ARCH} host is sent its own runner`, needsOtherHost, async (t) => {
  const setup = (world) => {
    script(world, 'uname', `echo Linux ${OTHER_ARCH}`);
    const elfMachine = fs.readFileSync(OTHER_RUNNER).subarray(18, 19).toString('hex');
    const rule = `:other:M:18:\\x${elfMachine}\\x00::${findProgram(QEMU)}:`;
    return `${MOUNT_BINFMT}; printf %s '${rule}' >/proc/sys/fs/binfmt_misc/register`;
  };
  const world = await worldFor(t, startBoxedWorld, { setup, targetEnv: pathWithBin });
  await assertWorksEmulated(world);
  assert.deepEqual(cachedRunners(world.store), [nameInCache(OTHER_RUNNER)]);
});
