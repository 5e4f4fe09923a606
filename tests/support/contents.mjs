// A folder as one value that can be compared.
import { lstatSync, readFileSync, readdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';

/** { path: 'mode owner content-or-target' } for all that is beneath `top`. */
export function contentsOf(top, above = '') {
  const tree = {};
  for (const name of readdirSync(join(top, above))) {
    const path = join(above, name);
    const status = lstatSync(join(top, path));
    const content = status.isFile() ? readFileSync(join(top, path), 'latin1') : '';
    const target = status.isSymbolicLink() ? readlinkSync(join(top, path)) : '';
    tree[path] = `${status.mode.toString(8)} ${status.uid}:${status.gid} ${content}${target}`;
    if (status.isDirectory()) Object.assign(tree, contentsOf(top, path));
  }
  return tree;
}
