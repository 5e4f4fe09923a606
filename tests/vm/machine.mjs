// The test server: Debian 12 under QEMU, started from the cached image and forgetting every change when it ends.
import { execFileSync } from 'node:child_process';
import { writeFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHECKOUT } from '../support/build.mjs';
import { freePort } from '../support/ports.mjs';
import { fingerprintOf } from '../support/sshd.mjs';

const BOOT_TIMEOUT_MS = 10 * 60_000;

/** The arguments of `ssh` that run a shell command in the guest as root, over one shared connection. */
export const sshArguments = (machine, command) => ['-F', machine.sshConfig, 'guest', command];

function writeSshConfig(dir, image, port) {
  writeFileSync(join(dir, 'known_hosts'), `guest ${readFileSync(join(image, 'host_key.pub'), 'utf8')}`);
  const config = `
    HostName 127.0.0.1
    Port ${port}
    User root
    HostKeyAlias guest
    UserKnownHostsFile ${dir}/known_hosts
    IdentityFile "${image}/client_key"
    IdentitiesOnly yes
    BatchMode yes
    ConnectTimeout 20
    ControlMaster auto
    ControlPath ${dir}/control
    ControlPersist yes
  `;
  writeFileSync(join(dir, 'ssh_config'), config);
  return join(dir, 'ssh_config');
}

/** Resolves when systemd has started every service. The machine ends with `scratch`. */
export async function bootMachine(scratch) {
  const build = join(CHECKOUT, 'tests/vm/image/build');
  const image = execFileSync(build, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();
  const dir = scratch.folder('vm', 0o700);
  const port = await freePort();
  const machine = {
    port,
    user: 'root',
    key: join(image, 'client_key'),
    fingerprint: fingerprintOf(join(image, 'host_key.pub')),
    sshConfig: writeSshConfig(dir, image, port),
  };

  const env = { SSH_PORT: port, TMPDIR: dir };
  const qemu = scratch.start(join(CHECKOUT, 'tests/vm/boot'), [image, '', '-snapshot'], { env });
  const state = () => scratch.run('ssh', sshArguments(machine, 'systemctl is-system-running --wait'));
  await qemu.ready(async () => /running|degraded/.test((await state()).stdout), { timeout: BOOT_TIMEOUT_MS });
  return machine;
}
