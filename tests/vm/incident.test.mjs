// "The site is down, fix it", from the first look to the undo. Only the set-up and the owner's approval bypass MCP.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startVmWorld } from './world.mjs';

const url = 'http://127.0.0.1:8502/';
const FILE = '/etc/nginx/sites-available/incident';
const LINK = '/etc/nginx/sites-enabled/incident';
const LOG = '/var/log/nginx/incident.log';
const site = (root) => `server {
    listen 127.0.0.1:8502;
    server_name incident.test;
    root ${root};
    error_log ${LOG};
    location / {
        include fastcgi_params;
        fastcgi_param SCRIPT_FILENAME $document_root/index.php;
        fastcgi_pass unix:/run/php/php7.4-fpm.sock;
    }
}
`;

let world;
before(async () => {
  world = await startVmWorld({
    files: { 'index.php': '<?php echo "Open for ", "business";\n' },
    env: ({ root }) => ({ MAIN_ROOTS: `${root},/etc/nginx`, MAIN_SITES: url }),
  });
  world.write(FILE, site(world.root));
  await world.guest(`ln -s ${FILE} ${LINK}; systemctl restart nginx`);
});
after(async () => {
  await world?.tryGuest(`rm -f ${FILE} ${LINK} ${LOG}; systemctl restart nginx`);
  await world?.close();
});

test('a 502 is traced, fixed, proved and delivered, and then the whole chain is undone', async () => {
  const visit = () => world.call('http_read', { url, from: 'target' });
  assert.equal((await visit()).status, 502);

  const { sites } = await world.call('service_read', { action: 'nginx_sites' });
  const { file: path, logs } = sites.find(({ names }) => names.includes('incident.test'));
  const { content } = await world.call('log_read', { path: logs[0], pattern: 'connect' });
  const [, dead] = content.match(/connect\(\) to unix:(\S+) failed \(2: No such file/);
  const [{ listen }] = (await world.call('service_read', { action: 'php' })).fpm_pools;
  const original = await world.call('file_read', { path });

  const plan = { scope: [`path:${path}`, 'service:nginx'], checks: [{ url, expect: 'Open for business' }] };
  const chain_id = await world.chain({ ...plan, task: 'The site answers 502. Fix it.' });
  const fix = (text) => ({ chain_id, edits: [{ path, old: `${dead};`, new: text }] });
  assert.match(await world.refused('check_failed', 'file_edit', fix(listen)), /unexpected "}" in \S+incident:10/);
  assert.equal((await world.call('file_read', { path })).sha256, original.sha256);

  const fixed = await world.call('file_edit', fix(`${listen};`));
  assert.equal(fixed.validated, true);
  await assert.rejects(world.chain({ chain_id, until: 'DONE' }), /check_failed.*502/s, 'it is not live until reloaded');
  const reloaded = await world.call('service_write', { chain_id, action: 'reload', unit: 'nginx' });
  assert.deepEqual([reloaded.ok, reloaded.validated], [true, true]);
  await world.chain({ chain_id, until: 'DONE' });
  assert.equal((await visit()).status, 200);

  const undoing = await world.chain({ scope: plan.scope, task: 'Take the fix back.' });
  await world.call('change_undo', { chain_id: undoing, to: fixed.change_id });
  assert.equal((await world.call('file_read', { path })).sha256, original.sha256);
  await world.call('service_write', { chain_id: undoing, action: 'reload', unit: 'nginx' });
  assert.equal((await visit()).status, 502);
});
