// Keeps a world from asking this machine's own Docker, if it has one.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Returns a folder for MAIN_PATH, whose `docker` knows no container. Other stand-ins may be put beside it. */
export function withoutDocker(scratch) {
  const folder = scratch.folder('stand-ins');
  writeFileSync(join(folder, 'docker'), '#!/bin/sh\n[ "$1" = ps ]\n', { mode: 0o755 });
  return folder;
}

/** World options under which host_info finds stand-ins for Docker and systemd, and so asks neither of this machine's. */
export function withoutServices({ env, ...options } = {}) {
  const settings = ({ scratch }) => {
    const folder = withoutDocker(scratch);
    writeFileSync(join(folder, 'systemctl'), '#!/bin/sh\n', { mode: 0o755 });
    return { MAIN_PATH: folder, ...env };
  };
  return { ...options, env: settings };
}
