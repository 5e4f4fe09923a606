// The list of readable files that look like real data.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const DATA = ['backups/Shop.SQL.gz', 'customers, [old].csv', 'database/app.sqlite', 'public/site-backup.zip'];
const OTHERS = ['db/migrations/1.sql', 'package.json', 'theme.zip', 'vendor/a/b.csv', 'lang/ar.csv', 'secret/x.csv'];

test('serve names each data file, with a pattern that hides it', async (t) => {
  const files = Object.fromEntries([...DATA, ...OTHERS].map((path) => [path, 'content']));
  const world = await startWorld({ files, env: { JISR_START_SCAN: 'on', MAIN_HIDE: 'secret/' } });
  t.after(() => world.close());
  await waitFor('the list', () => world.gateway.log.includes('look like real data'));
  const listed = [...world.gateway.log.matchAll(/^ {2}(\/.*) \(.*\) {2}pattern: (.*)$/gm)];
  assert.deepEqual(listed.map(([, path]) => path).sort(), DATA.map(world.path));

  await world.restart({ env: { MAIN_HIDE: listed.map(([, , pattern]) => pattern).join() } });
  for (const path of DATA) await world.refused('hidden', 'file_read', { path });
});
