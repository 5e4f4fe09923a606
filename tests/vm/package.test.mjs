// The Debian package, as its user meets it: install, init, enable, and a change through the running service.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { CHECKOUT } from '../support/build.mjs';
import { walkChain } from '../support/chain.mjs';
import { quote, startVmWorld } from './world.mjs';

let world;
before(async () => {
  world = await startVmWorld({ files: { 'a.txt': 'one\n' }, serve: false });
  const deb = readdirSync(join(CHECKOUT, 'build')).find((name) => name.endsWith('.deb'));
  world.write('/tmp/jisr.deb', readFileSync(join(CHECKOUT, 'build', deb)));
  await world.guest('dpkg -i /tmp/jisr.deb');
});
after(async () => {
  await world?.tryGuest("dpkg --purge jisr; rm -rf /etc/jisr /var/lib/jisr; sed -i '/ jisr$/d' .ssh/authorized_keys");
  await world?.close();
});

test('the service is set up by init, starts under systemd and completes a chain', async () => {
  const init = `cd /; jisr init --host 127.0.0.1 --host-key ${world.machine.fingerprint} --roots ${world.root}`;
  const line = /^restrict .*/m.exec((await world.tryGuest(init)).stdout)[0];
  await world.guest(`echo ${quote(line)} >>.ssh/authorized_keys`);
  assert.match(await world.guest(init, { input: 'long enough now\n' }), /systemctl enable --now jisr/);
  await world.guest('systemctl enable --now jisr');
  assert.match(await world.guest('jisr doctor'), /ok +public URL/);
  assert.equal(await world.guest('find /var/lib/jisr /etc/jisr/* ! -user jisr'), '');

  const call = async (tool, args) => JSON.parse(await world.guest(`jisr call ${tool} ${quote(JSON.stringify(args))}`));
  async function approveAndEdit(chain_id) {
    await world.guest(`jisr approve ${chain_id}`);
    await call('file_edit', { chain_id, edits: [{ path: 'a.txt', old: 'one', new: 'two' }] });
  }
  const plan = { scope: [`path:${world.root}`], checks: [{ command: 'grep two a.txt' }], until: 'DONE' };
  const chain_id = await walkChain(call, approveAndEdit, plan);
  assert.equal(world.read('a.txt'), 'two\n');

  await world.guest('systemctl restart jisr');
  assert.equal((await call('chain_status', { chain_id })).state, 'delivered');
  assert.match(await world.guest('journalctl -u jisr -o cat'), /Stopping, once the calls in progress have finished/);
});

test('systemd rates the unit 2.0 or better', async () => {
  const exposure = /exposure level for jisr\.service: ([\d.]+)/.exec(
    await world.guest('systemd-analyze security jisr'),
  );
  assert.ok(Number(exposure[1]) <= 2, exposure[0]);
});
