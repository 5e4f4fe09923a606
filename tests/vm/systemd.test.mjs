// Every systemd action, against the guest's own.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startVmWorld } from './world.mjs';

const UNITS = '/etc/systemd/system';
const SITE = '/etc/nginx/sites-enabled/extra';
const unit = (body) => `[Unit]\nDescription=A test\n[Service]\n${body}\n`;
const shop = (word) => unit(`ExecStart=/bin/sh -c 'echo ${word}; exec sleep infinity'\nEnvironment=KEY=unseen`);

let world, chain_id;
const act = (action, name) => world.call('service_write', { chain_id, action, unit: name });
const refuse = (code, action, name) => world.refused(code, 'service_write', { chain_id, action, unit: name });
const write = (path, content) => world.call('file_write', { chain_id, path, content });

before(async () => {
  world = await startVmWorld({ env: ({ root }) => ({ MAIN_ROOTS: `${root},${UNITS}` }) });
  const services = ['shop', 'flop', 'once', 'nginx', 'php8.2-fpm', 'ssh', 'absent'].map((name) => `service:${name}`);
  chain_id = await world.chain({ scope: [`path:${UNITS}`, ...services] });
});
after(async () => {
  await world?.tryGuest(`systemctl stop shop flop; rm -rf ${SITE} ${UNITS}/shop.* ${UNITS}/flop.* ${UNITS}/once.*
    systemctl daemon-reload; systemctl reset-failed; systemctl restart nginx`);
  await world?.close();
});

test('a unit is written, started, changed, restarted and stopped', async () => {
  assert.equal((await write(`${UNITS}/shop.service`, shop('first'))).validated, true);
  const started = await act('start', 'shop');
  assert.deepEqual([started.ok, started.state], [true, 'active']);
  await refuse('unsupported', 'reload', 'shop');

  const dropIn = { chain_id, path: `${UNITS}/shop.service.d/twice.conf`, content: '[Service]\nExecStart=/bin/true\n' };
  assert.match(await world.refused('check_failed', 'file_write', dropIn), /more than one ExecStart/);
  await write(`${UNITS}/shop.service`, shop('second'));
  const restarted = await act('restart', 'shop.service');
  assert.deepEqual([restarted.ok, restarted.daemon_reloaded], [true, true]);
  assert.notEqual(restarted.pid, started.pid);

  const status = await world.call('service_read', { action: 'status', unit: 'shop' });
  assert.deepEqual([status.pid, status.file], [restarted.pid, `${UNITS}/shop.service`]);
  assert.doesNotMatch(JSON.stringify(status), /unseen/);
  assert.match(
    (await world.call('service_read', { action: 'journal', unit: 'shop' })).content,
    /: first\n.*: second\n/s,
  );
  const found = await world.call('log_read', { unit: 'shop', since: '1h', pattern: ': (first|second)$', lines: 1 });
  assert.match(found.content, /^.*: second\n$/);

  const stopped = await act('stop', 'shop');
  assert.deepEqual([stopped.ok, stopped.state], [true, 'inactive']);
  await refuse('conflict', 'reload', 'shop');
  await refuse('not_found', 'start', 'absent');
});

test('a unit that dies is reported with its last words, and one that only runs once is fine', async () => {
  world.write(`${UNITS}/flop.service`, unit(`ExecStart=/bin/sh -c 'echo no database; exit 3'`));
  world.write(`${UNITS}/once.service`, unit('Type=oneshot\nExecStart=/bin/true'));
  const { ok, exit_status, log } = await act('start', 'flop');
  assert.deepEqual([ok, exit_status], [false, 3]);
  assert.match(log, /no database/);
  assert.equal((await act('start', 'once')).ok, true);

  const { units } = await world.call('service_read', { action: 'list' });
  assert.equal(units[0].state, 'failed');
  assert.equal(units.find((row) => row.unit === 'flop.service').state, 'failed');
  assert.equal(units.find((row) => row.unit === 'nginx.service').sub_state, 'running');
});

test('nginx is not restarted into a broken configuration, and a reload that it ignored is no success', async () => {
  const pid = () => world.guest('systemctl show -p MainPID nginx');
  const running = await pid();
  world.write(SITE, 'server { lisen 81; }\n');
  assert.match(await refuse('check_failed', 'restart', 'nginx'), /unknown directive "lisen"/);
  assert.equal(await pid(), running);

  world.write(SITE, 'server { listen 22; }\n');
  assert.match((await act('reload', 'nginx')).problem, /old configuration/);
});

test('PHP-FPM and sshd are checked, then reloaded', async () => {
  for (const name of ['php8.2-fpm', 'ssh']) {
    const reloaded = await act('reload', name);
    assert.deepEqual([reloaded.ok, reloaded.validated], [true, true], JSON.stringify(reloaded));
  }
  assert.equal((await world.call('config_check', { kind: 'sudoers' })).ok, true);
  const php = await world.call('service_read', { action: 'php' });
  assert.match(php.version, /^8\.2\./);
  assert.ok(php.modules.includes('PDO'));
  assert.equal(php.fpm_pools[0].listen, '/run/php/php8.2-fpm.sock');
  assert.deepEqual([php.fpm_units[0].unit, php.fpm_units[0].state], ['php8.2-fpm.service', 'active']);
});

test('an ordinary account can look, and is told how to get leave to act', async (t) => {
  const plain = await startVmWorld({ user: 'deploy' });
  t.after(() => plain.close());
  assert.equal((await plain.call('service_read', { action: 'status', unit: 'nginx' })).state, 'active');
  assert.equal((await plain.call('config_check', { kind: 'nginx', path: '/etc/nginx/nginx.conf' })).ok, true);
  const args = { chain_id: await plain.chain({ scope: ['service:nginx'] }), action: 'stop', unit: 'nginx' };
  assert.match(await plain.refused('refused', 'service_write', args), /RUN_AS/);
  assert.match(await plain.refused('refused', 'log_read', { unit: 'nginx' }), /systemd-journal/);
  assert.match(await plain.refused('refused', 'docker_read', { action: 'ps' }), /group docker/);
});
