// Options for test() and describe() that skip with a reason. Under CI=true, only unavoidable skips are accepted.
import { accessSync, constants } from 'node:fs';
import { join } from 'node:path';

/** Starts the reason of a skip that no installation could have avoided. tests/run.mjs looks for it. */
export const UNAVOIDABLE = 'cannot run here: ';

export const isRoot = process.getuid() === 0;

/** For what `make test` should have provided. CI fails on such a skip. */
export const skipUnless = (condition, reason) => ({ skip: condition ? false : reason });

/** For what depends on the account, the kernel or the kind of build. */
export const onlyIf = (condition, reason) => skipUnless(condition, UNAVOIDABLE + reason);

export const needsRoot = onlyIf(isRoot, 'it needs root');
export const needsOrdinaryUser = onlyIf(!isRoot, 'it needs an account that is not root');

/** The path of a program, or undefined. */
export function findProgram(name) {
  const folders = [...process.env.PATH.split(':'), '/usr/sbin', '/sbin'];
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}

export function needsPrograms(...names) {
  const missing = names.filter((name) => !findProgram(name));
  return skipUnless(
    missing.length === 0,
    `${missing.join(', ')} not found; "make test" installs what is listed in scripts/packages`,
  );
}

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
