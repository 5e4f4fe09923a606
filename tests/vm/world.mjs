// A world whose target is the test server. The gateway runs here; root, home and store are paths in the guest.
import { execFileSync } from 'node:child_process';
import { basename, dirname } from 'node:path';
import { startRelay } from '../support/relay.mjs';
import { sshSettings } from '../support/sshd.mjs';
import { World } from '../support/world.mjs';
import { bootMachine, sshArguments } from './machine.mjs';

const LARGEST_FILE = 256 << 20;

export const quote = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

class VmWorld extends World {
  /** Runs shell text in the guest as root, and returns its output. Any command that fails is an error. */
  guest = (script, options) => this.scratch.output('ssh', sshArguments(this.machine, `set -e\n${script}`), options);

  /** The same for text that may fail: { status, stdout, stderr }. */
  tryGuest = (script, options) => this.scratch.run('ssh', sshArguments(this.machine, script), options);

  read = (path, encoding = 'utf8') => this.#now(`cat ${quote(this.path(path))}`, { encoding });

  write = (path, input) => {
    const file = this.path(path);
    this.#now(`mkdir -p ${quote(dirname(file))} && cat >${quote(file)}`, { input });
  };

  #now(command, options) {
    return execFileSync('ssh', sshArguments(this.machine, command), { maxBuffer: LARGEST_FILE, ...options });
  }
}

/**
 * Takes the options of startWorld that do not concern sshd, and:
 *   user   the account that the gateway logs in to: root (the default), or deploy, who has sudo
 *   setup  shell text to run in the guest as root, in world.root, once `files` are there
 * Under `make test-vm` all files share one guest, so each must put back what it changes outside world.root.
 */
export function startVmWorld(options = {}) {
  const { user = 'root', setup = '', relay, rtt } = options;
  const world = new VmWorld(options);
  const base = `/srv/${basename(world.dir)}`;
  Object.assign(world, {
    root: `${base}/site`,
    store: `${base}/store`,
    home: user === 'root' ? '/root' : `/home/${user}`,
  });

  const prepare = async () => {
    await world.guest(`mkdir -p ${world.root}; chown -R ${user}: ${base}; cd ${world.root}\n${setup}`);
    await options.prepare?.(world);
  };
  return world.open({ ...options, prepare }, async () => {
    world.machine = process.env.JISR_VM ? JSON.parse(process.env.JISR_VM) : await bootMachine(world.scratch);
    if (relay || rtt) world.relay = await startRelay(world.machine.port, { rtt });
    return { BRIDGE_SSH_KEY: world.machine.key, ...sshSettings('MAIN', { ...world.machine, user }, world.relay?.port) };
  });
}
