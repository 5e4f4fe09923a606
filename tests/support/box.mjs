// A target with accounts and mounts of its own, made in namespaces so that the machine's are never touched.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BUILD } from './build.mjs';
import { onlyIf } from './needs.mjs';
import { sshSettings, startSshd } from './sshd.mjs';
import { World } from './world.mjs';

export const ACCOUNT = 'deploy';
const ID = 1000;

/** Whether a shell command succeeds as root of new user and mount namespaces. */
export const boxCan = (command) => spawnSync('unshare', ['-rm', 'sh', '-ec', command]).status === 0;

export const needsBox = onlyIf(boxCan('mount -t tmpfs tmpfs /tmp'), 'it needs user namespaces');

/** The first of the options that skips. */
export const needsAll = (...needs) => needs.find(({ skip }) => skip) ?? {};

/** For an ordinary account's shell_run. */
export const needsOwnNamespace = needsAll(
  needsBox,
  onlyIf(!BUILD.endsWith('/thread'), "ThreadSanitizer's own thread keeps a process from making a user namespace"),
);

/** A shell command that lays `content` over the file `path`. */
export function overlay(world, path, content, mode = 0o644) {
  const file = join(world.scratch.folder('etc'), path.replaceAll('/', '_'));
  writeFileSync(file, content, { mode });
  return `mount --bind ${file} ${path}`;
}

/** Like `world.scratch`, but each program starts behind the words of `prefix`, and `pid` is that of the last one. */
export function behind(world, prefix) {
  const { scratch } = world;
  const wrapped = {
    mark: scratch.mark,
    folder: (...args) => scratch.folder(...args),
    start(command, args, options) {
      const program = scratch.start(prefix[0], [...prefix.slice(1), command, ...args], options);
      wrapped.pid = program.pid;
      return program;
    },
  };
  return wrapped;
}

/** Programs started through the result run as ACCOUNT, after `setup` has run as the box's root. */
export function box(world, { shell = '/bin/sh', setup = 'true' } = {}) {
  const passwd = overlay(world, '/etc/passwd', `${ACCOUNT}:*:${ID}:${ID}::${world.home}:${shell}\n`);
  const script = `${passwd}; ${setup}; exec unshare --map-user=${ID} --map-group=${ID} -- "$@"`;
  return behind(world, ['unshare', '-rm', 'sh', '-ec', script, 'sh']);
}

/**
 * A world whose sshd runs in a box. Besides the options of startWorld: `shell`, and `setup` and `targetEnv` as
 * functions of the world. `world.inBox(path)` reaches a path as the target sees it.
 */
export function startBoxedWorld({ shell, setup, targetEnv, ...options } = {}) {
  const world = new World(options);
  return world.open(options, async () => {
    const boxed = box(world, { shell, setup: setup?.(world) });
    world.sshd = await startSshd(boxed, { env: { ...world.faults.env, ...targetEnv?.(world) } });
    world.inBox = (path) => `/proc/${boxed.pid}/root${path}`;
    return { BRIDGE_SSH_KEY: world.sshd.key, ...sshSettings('MAIN', world.sshd), MAIN_SSH_USER: ACCOUNT };
  });
}
