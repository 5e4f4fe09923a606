// What host_info learns from systemd, Docker and nginx.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startVmWorld } from './world.mjs';

const SITE = '/etc/nginx/sites-enabled/broken';

test('a failed unit, a crashed container and a broken configuration are problems', async (t) => {
  const world = await startVmWorld({
    setup: `systemd-run --unit=doomed --wait false || true
      docker run --name crashed --network none busybox false || true
      echo 'nonsense on;' >${SITE}`,
  });
  t.after(async () => {
    await world.tryGuest(`rm -f ${SITE}; docker rm -f crashed; systemctl reset-failed doomed`);
    await world.close();
  });
  // The first contact, and the sandbox's first scan, are slow under emulation.
  await world.call('config_check', { kind: 'nginx' });
  const { problems, services, ports } = await world.call('host_info');
  assert.match(problems.join('\n'), /unit doomed\.service has failed.*container crashed: Exited \(1\).*"nonsense"/s);
  assert.ok(services.failed_units.includes('doomed.service'));
  assert.equal(services.nginx, 'running; configuration invalid');
  assert.equal(ports.find(({ port }) => port === 80).process, 'nginx');
});
