// Each contender starts against the world's sshd, and yields { run, read, write, stop } and, for a server, its pid.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHECKOUT } from '../../support/build.mjs';
import { walkChain } from '../../support/chain.mjs';
import { textOf } from '../../support/client.mjs';
import { stdioClient } from './measure.mjs';

const PEER = join(CHECKOUT, 'tests/bench/peer');
const portOf = (world) => world.relay?.port ?? world.sshd.port;

/** From nothing: `jisr stdio` starts the gateway. */
async function jisr(world) {
  const program = world.gateway.spawn(['stdio']);
  const raw = await stdioClient(program);
  const call = async (tool, args) => (await raw(tool, args)).structuredContent;
  let chain_id;
  return {
    get pid() {
      return Number(world.read(`/proc/${program.pid}/task/${program.pid}/children`));
    },
    async prepareWrites() {
      chain_id = await walkChain(call, (id) => world.gateway.output(['approve', id]), {
        scope: [`path:${world.root}`],
      });
    },
    run: async (command) => (await call('shell_read', { command })).stdout,
    read: async (path) => (await call('file_read', { path, max_bytes: 1 << 20 })).content,
    write: (path, content) => call('file_write', { chain_id, path, content }),
    stop: () => world.gateway.output(['stop']),
  };
}

async function peer(world, { tuned, session }) {
  const config = join(world.scratch.folder('peer', 0o700), 'peer.toml');
  const profile = {
    name: 'bench',
    host: '127.0.0.1',
    port: portOf(world),
    user: world.sshd.user,
    auth: 'key',
    keyRef: world.sshd.key,
    role: 'admin',
    group: 'dev',
    approvalPolicy: 'auto',
    trustedHostKey: world.sshd.fingerprint,
  };
  const lines = Object.entries(profile).map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
  writeFileSync(config, ['[defaults]', 'defaultProfile = "bench"', '[[profiles]]', ...lines].join('\n'), {
    mode: 0o600,
  });

  const shim = tuned ? ['-r', join(PEER, 'no-delay.cjs')] : [];
  const server = join(PEER, 'node_modules/ssh-mcp/build/index.js');
  const program = world.scratch.start(process.execPath, [...shim, server, `--config=${config}`]);
  const call = await stdioClient(program);
  if (session) await call('open-session', { name: session, type: 'interactive' });
  const run = async (command) => textOf(await call('run-command', { command, session }));
  return {
    pid: program.pid,
    run,
    read: session
      ? (path) => run(`cat ${path}`)
      : async (remotePath) => textOf(await call('sftp-download', { remotePath })),
    write: session ? null : (remotePath, content) => call('sftp-upload', { remotePath, content }),
    stop: () => program.stop(),
  };
}

async function controlMaster(world) {
  const options = [
    ...['-F', '/dev/null', '-i', world.sshd.key, '-p', String(portOf(world)), '-S', join(world.dir, 'master')],
    ...['-o', 'StrictHostKeyChecking=accept-new', '-o', `UserKnownHostsFile=${join(world.dir, 'known_hosts')}`],
    `${world.sshd.user}@127.0.0.1`,
  ];
  const master = world.scratch.start('ssh', ['-M', ...options, 'echo up; cat']);
  await new Promise((resolve) => master.child.stdout.once('data', resolve));
  const run = (command, input) => world.scratch.output('ssh', [...options, command], { input });
  return {
    run,
    read: (path) => run(`cat ${path}`),
    write: (path, text) => run(`cat >${path}`, text),
    stop: () => master.stop(),
  };
}

export const CONTENDERS = {
  Jisr: jisr,
  'ssh-mcp, tuned': (world) => peer(world, { tuned: true }),
  'tuned, in its open shell': (world) => peer(world, { tuned: true, session: 'shell' }),
  'ssh-mcp as shipped': (world) => peer(world, {}),
  'ssh, ControlMaster': controlMaster,
};
