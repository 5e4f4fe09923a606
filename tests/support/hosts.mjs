// What the tests of links to hosts share.
import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const NOTE = { path: 'note.txt' };
const TEXT = 'first\n';

/** Starts a world with a file in it, for the length of one test. */
export async function worldFor(t, start, options = {}) {
  const world = await start({ files: { [NOTE.path]: TEXT }, ...options });
  t.after(() => world.close());
  return world;
}

export async function assertReads(world, args = {}) {
  assert.equal((await world.call('file_read', { ...NOTE, ...args })).content, TEXT);
}

/** A read and a write, under a name that any shell would mangle if it saw it. */
export async function assertWorks(world, plan) {
  await assertReads(world);
  const path = `it's "a" \\ $name! (1).txt`;
  await world.call('file_write', { chain_id: await world.chain(plan), path, content: TEXT });
  assert.equal(world.read(path), TEXT);
}

/** The text of the refusal that a read meets. */
export const refusal = (world, code = 'unreachable') => world.refused(code, 'file_read', NOTE);

export const cachedRunners = (store) => readdirSync(join(store, 'runners'));

/** Writes an executable shell script into a scratch folder, and returns its path. */
export function script(world, name, body) {
  const path = join(world.scratch.folder('bin'), name);
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}
