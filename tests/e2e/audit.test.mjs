// The audit log as the owner reaches it: the verb, the export, and retention.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { after, before, test } from 'node:test';
import { Owner } from '../support/oauth.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const DAY = 86_400_000;
let world;

const parseLines = (text) => text.trimEnd().split('\n').map(JSON.parse);
const exported = async (...filters) => parseLines(await world.gateway.output(['audit', '--export', ...filters]));

/** As docs/audit.md defines it. */
function hashOf(previous, entry) {
  const keys = Object.keys(entry).filter((key) => key !== 'hash' && key !== 'time');
  const text = JSON.stringify(entry, keys.sort()).replace(/\\(u....|.)/g, (escape, code) =>
    code.length > 1 ? `\\u${code.slice(1).toUpperCase()}` : escape,
  );
  return createHash('sha256')
    .update(previous + text)
    .digest('hex');
}

async function whileStopped(edit) {
  await world.gateway.stop();
  const db = new DatabaseSync(join(world.state, 'jisr.db'));
  edit(db);
  db.close();
}

before(async () => {
  world = await startWorld({ files: { 'a.txt': 'a', '.env': 'A=b' }, local: true });
  await world.refused('hidden', 'file_read', { path: '.env' });
  await world.refused('not_found', 'file_read', { path: 'مفقود\u001b[2J\n' });
  for (let call = 0; call < 1100; call++) await world.call('chain_status');
});
after(() => world.close());

test('filters reach past many other entries, and the terminal gets no control character', async () => {
  assert.match(
    await world.gateway.output(['audit', '--outcome', 'hidden']),
    /^\d+ .* file_read +hidden +tests +.env\n$/,
  );
  assert.match(await world.gateway.output(['audit', '--path', 'مفقود']), /^.*<U\+001B>\[2J \n$/);
  assert.match(await world.gateway.output(['audit']), /--before \d+\n$/);
});

test('both exports hold every entry, and can be verified without Jisr', async () => {
  const download = await new Owner(world).open('/audit/export');
  const entries = await exported();
  assert.deepEqual(parseLines(download.text), entries);
  const head = entries.reduceRight(hashOf, '');
  assert.match(await world.gateway.output(['audit', '--verify']), new RegExp(`head: ${entries.length}:${head}`));
});

test('entries past their time are removed, the rest still verify, and a cut at the end is found', async () => {
  const entries = (await exported()).reverse();
  await whileStopped((db) => {
    let hash = '';
    db.exec('BEGIN');
    for (const entry of entries) {
      entry.at -= entry.seq <= 700 ? 3 * DAY : 0;
      hash = hashOf(hash, entry);
      db.prepare('UPDATE audit SET at = ?, hash = ? WHERE seq = ?').run(entry.at, hash, entry.seq);
    }
    db.prepare('UPDATE audit_ends SET head_hash = ?').run(hash);
    db.exec('COMMIT');
  });
  const { seq, hash } = entries.at(-1);
  assert.match((await world.jisr(['audit', '--head', `${seq}:${hash}`])).stderr, /rewritten/);

  await world.restart({ env: { JISR_AUDIT_DAYS: 2 } });
  await waitFor('the trim', async () => (await exported()).at(-1).seq === 701);
  assert.equal((await world.jisr(['audit', '--verify'])).status, 0);

  await whileStopped((db) => db.exec('DELETE FROM audit WHERE seq = (SELECT max(seq) FROM audit)'));
  const { status, stderr } = await world.jisr(['audit', '--verify']);
  assert.equal(status, 1);
  assert.match(stderr, /Entry \d+ was removed/);
});
