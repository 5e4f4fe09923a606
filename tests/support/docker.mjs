// Keeps a world from asking this machine's own Docker, if it has one.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Returns a folder for MAIN_PATH, whose `docker` knows no container. Other stand-ins may be put beside it. */
export function withoutDocker(scratch) {
  const folder = scratch.folder('stand-ins');
  writeFileSync(join(folder, 'docker'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  return folder;
}
