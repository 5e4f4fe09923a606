// Describes a tree in enough detail to tell that an undo has brought it back.
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';

/** { path: "mode owner content" } for all beneath `folder`. Names are read as Latin-1, so any bytes will do. */
export function describeTree(folder, prefix = '', tree = {}) {
  for (const name of readdirSync(Buffer.from(folder + prefix, 'latin1'), 'latin1')) {
    const relative = `${prefix}/${name}`;
    const path = Buffer.from(folder + relative, 'latin1');
    const status = lstatSync(path);
    const content = status.isFile() ? readFileSync(path, 'latin1') : status.isSymbolicLink() && readlinkSync(path);
    tree[relative] = `${status.mode.toString(8)} ${status.uid}:${status.gid} ${content}`;
    if (status.isDirectory()) describeTree(folder, relative, tree);
  }
  return tree;
}
