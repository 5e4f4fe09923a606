// The limits of docs/limits.md that take about a minute to reach. A limit of time must hold out for all of it, and then
// end with its reason; no test bounds how much later that comes.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { linkSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { describe, test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { within } from '../support/limits.mjs';
import { CALLBACK, Flow, Owner } from '../support/oauth.mjs';
import { makeCertificate, startSite } from '../support/web.mjs';
import { startWorld } from '../support/world.mjs';

async function worldFor(t, options) {
  const world = await startWorld({ local: true, ...options });
  t.after(() => world.close());
  await world.call('file_list');
  return world;
}

async function lasting(seconds, action) {
  const began = performance.now();
  const outcome = await action();
  assert.ok(performance.now() - began > (seconds - 1) * 1000, `it ended before ${seconds} s`);
  return outcome;
}

describe('limits of time', { concurrency: true, timeout: 900_000 }, () => {
  test('silence on a connection', async (t) => {
    const { port } = new URL((await worldFor(t)).url);
    await lasting(75, () => once(connect(port, '127.0.0.1').resume(), 'close'));
  });

  test("the time of a client's metadata document", async (t) => {
    let certificate;
    const world = await worldFor(t, {
      prepare: ({ dir }) => (certificate = makeCertificate(dir, 'client', 1)),
      env: { JISR_OAUTH_CIMD_NETWORKS: '127.0.0.1/32' },
      processEnv: { SSL_CERT_FILE: 'client.crt' },
    });
    const document = (path) =>
      JSON.stringify({ client_id: site.url + path, client_name: 'Late', redirect_uris: [CALLBACK] });
    const late = ({ url }, response) => setTimeout(() => response.end(document(url).padEnd(65_536)), 5000);
    const site = await startSite({ '/late': late, '/never': () => {} }, certificate);
    t.after(site.close);
    const owner = new Owner(world);
    const open = (path) => owner.open(new Flow(world, { owner, client_id: site.url + path }).url());
    assert.equal((await open('/late')).status, 200);
    assert.match((await lasting(8, () => open('/never'))).text, /timed out/);
  });

  test('the time of a call', async (t) => {
    const world = await worldFor(t, { env: ({ path }) => ({ MAIN_PATH: path('bin') }) });
    await world.scratch.output('git', ['init', world.root]);
    world.write('bin/git', '#!/bin/sh\nexec sleep 100\n', { mode: 0o755 });
    // The last seconds of the 50 are kept for ending the command.
    const text = await lasting(45, () => world.refused('timeout', 'git_read', { action: 'log' }));
    assert.match(text, /did not finish in time/);
  });

  test('the time of a scan', async (t) => {
    // Each line takes the pattern many steps, but fewer than one may have.
    const world = await worldFor(t, { files: { log: `${'a'.repeat(24)}cb\n`.repeat(1_000_000) } });
    const scan = () => world.call('log_read', { path: 'log', pattern: '^(a|aa)+b' });
    const result = await lasting(30, () => within(world, 128, scan));
    assert.match(result.more, /before/);
  });

  test('the time of a query', async (t) => {
    const world = await worldFor(t);
    await world.scratch.output('sqlite3', [world.path('shop.sqlite'), 'CREATE TABLE loaves (id)']);
    world.write('.env', `DB_CONNECTION=sqlite\nDB_DATABASE=${world.path('shop.sqlite')}\n`);
    const sql = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n';
    const text = await lasting(45, () => world.refused('timeout', 'db_query', { sql, timeout_s: 3600 }));
    assert.match(text, /Narrow the query.* 45/);
  });
});

test('entries of a folder that is backed up', { timeout: 900_000 }, async (t) => {
  const world = await worldFor(t);
  const args = { chain_id: await world.chain(), kind: 'files', target: 'many' };
  for (let folder = 0; folder < 500; folder++) {
    const first = world.path(`many/${folder}/0`);
    world.write(first, '');
    for (let n = 1; n < 999; n++) linkSync(first, world.path(`many/${folder}/${n}`));
    await setImmediate();
  }
  const text = await within(world, 16, () => world.refused('too_large', 'backup_create', args));
  assert.match(text, /500000 entries.*a part at a time/);
  rmSync(world.path('many/0/0'));
  assert.equal((await within(world, 400, () => world.call('backup_create', args))).entries, 500_000);
});
