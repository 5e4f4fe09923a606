// What the rows put in the site. Each scale has a folder of its own, named by its number.
import { existsSync } from 'node:fs';
import { times } from '../../../support/limits.mjs';
import { sourceText } from '../measure.mjs';

/** A row's scope: the scale's folder, and any further entries. */
export const folderAnd =
  (...entries) =>
  ({ scale }) => [`path:${scale}`, ...entries];

export const sh = (world, script) => world.scratch.output('sh', ['-ec', script], { cwd: world.root });

/** 1,000 files of 2 KB in `src`, in 40 folders. */
export function makeSources({ world, scale }) {
  if (existsSync(world.path(`${scale}/src`))) return;
  times(1000 * scale, (n) => world.write(`${scale}/src/${n % 40}/${n}.php`, sourceText(2000, n + 1)));
}
