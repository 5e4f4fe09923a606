import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startVmWorld } from './world.mjs';

let world;
before(async () => {
  world = await startVmWorld({
    files: { 'index.php': '<?php echo "old";\n' },
    setup: 'chown www-data: index.php; chmod 640 index.php',
  });
});
after(() => world?.close());

test("the guest runs Debian 12's own kernel, its services and its container images", async () => {
  assert.match(await world.guest('uname -r'), /^6\.1\./);
  assert.equal(await world.guest('systemctl is-active nginx php8.2-fpm docker'), 'active\n'.repeat(3));
  assert.equal(await world.guest('docker run --rm busybox echo hello'), 'hello\n');
  assert.match(await world.guest('docker run --rm mariadb mariadbd --version'), /MariaDB/);
  assert.match(await world.guest('docker run --rm redis redis-server --version'), /^Redis/);
});

test('a file on a real server is written and restored, with its owner and mode', async () => {
  const metadata = () => world.guest(`stat -c '%U:%G %a' ${world.path('index.php')}`);
  const chain_id = await world.chain();

  const { change_id } = await world.call('file_write', { chain_id, path: 'index.php', content: '<?php echo "new";\n' });
  assert.equal(world.read('index.php'), '<?php echo "new";\n');
  assert.equal(await metadata(), 'www-data:www-data 640\n');

  await world.call('change_undo', { chain_id, change_id });
  assert.equal(world.read('index.php'), '<?php echo "old";\n');
  assert.equal(await metadata(), 'www-data:www-data 640\n');
});
