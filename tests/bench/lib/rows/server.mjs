// systemd and Docker in the test server. A start or restart is watched for 2 s, which the bare command does not do.
import assert from 'node:assert/strict';

/** A set-up that runs shell text in the guest, however many rows have it, once for each scale. */
function once(script) {
  const done = new Set();
  return async (it) => done.has(it.scale) || (done.add(it.scale) && it.world.guest(script(it)));
}

const unit = once(
  ({
    scale,
  }) => `systemd-run -p StartLimitIntervalSec=0 -u shop-${scale} sh -c 'seq -f "line %g" ${100 * scale}; exec sleep infinity'
    until journalctl -u shop-${scale} -n 1 | grep -q 'line ${100 * scale}'; do sleep 1; done`,
);
const sites = once(
  ({ scale }) => `for n in $(seq ${5 * scale}); do
    echo "server { listen 80; server_name site$n.test; root /srv/$n; }" >/etc/nginx/sites-enabled/bench-$n; done`,
);
const container = once(
  ({ scale }) => `docker run -d --name web-${scale} --network none --stop-signal KILL busybox \\
    sh -c 'seq ${100 * scale}; exec sleep 9999'`,
);
const containers = once(
  ({ scale }) => `for n in $(seq ${scale}); do docker create --name idle-${scale}-$n --network none busybox; done`,
);

const lines = (scale) => 100 * scale;
const isUp = ({ ok }) => assert.ok(ok);

/** A row with no size: its tool, its arguments, the bare command, the check and the rest. */
const fixed = (tool, args, bare, check, more) => ({
  tool,
  fixed: args.action,
  args: () => ({ ...args, ...(more?.scope && { again: true }) }),
  bare: () => bare,
  check,
  ...more,
});

const onUnit = { setup: unit, scope: () => ['service:shop-1', 'service:nginx'] };
const onContainer = { setup: container, scope: () => ['container:web-1', 'exec:web-1'], waits: true };

export const SERVER_ROWS = [
  fixed('service_read', { action: 'list' }, 'systemctl list-units --all --type=service', ({ units }) =>
    assert.ok(units.some((row) => row.unit === 'nginx.service')),
  ),
  fixed('service_read', { action: 'status', unit: 'nginx' }, 'systemctl status nginx', ({ state }) =>
    assert.equal(state, 'active'),
  ),
  {
    tool: 'service_read',
    size: 'journal, 100 lines',
    setup: unit,
    args: ({ scale }) => ({ action: 'journal', unit: `shop-${scale}`, lines: lines(scale) }),
    bare: ({ scale }) => `journalctl -u shop-${scale} -n ${lines(scale)}`,
    check: ({ content }, { scale }) => assert.ok(content.endsWith(`line ${lines(scale)}\n`)),
  },
  {
    tool: 'service_read',
    size: 'nginx_sites, 5 sites',
    setup: sites,
    args: () => ({ action: 'nginx_sites' }),
    bare: () => 'nginx -T',
    check: (result, { scale }) => assert.ok(JSON.stringify(result).includes(`site${5 * scale}.test`)),
  },
  fixed('service_read', { action: 'php' }, 'php -v; php -m', ({ modules }) => assert.ok(modules.includes('PDO'))),
  fixed('service_write', { action: 'restart', unit: 'shop-1' }, 'systemctl restart shop-1', isUp, onUnit),
  fixed('service_write', { action: 'reload', unit: 'nginx' }, 'nginx -t; systemctl reload nginx', isUp, onUnit),
  {
    tool: 'docker_read',
    size: 'ps, 1 container',
    setup: containers,
    args: ({ scale }) => ({ action: 'ps', container: `idle-${scale}-` }),
    bare: ({ scale }) => `docker ps -a -f name=idle-${scale}-`,
    check: (result, { scale }) => assert.equal(result.containers.length, scale),
  },
  {
    tool: 'docker_read',
    size: 'logs, 100 lines',
    setup: container,
    args: ({ scale }) => ({ action: 'logs', container: `web-${scale}`, lines: lines(scale) }),
    bare: ({ scale }) => `docker logs -t -n ${lines(scale)} web-${scale}`,
    check: ({ content }, { scale }) => assert.ok(content.endsWith(` ${lines(scale)}\n`)),
  },
  fixed(
    'docker_read',
    { action: 'inspect', container: 'web-1' },
    'docker inspect web-1',
    ({ state }) => assert.equal(state, 'running'),
    { setup: container },
  ),
  fixed(
    'docker_read',
    { action: 'stats', container: 'web-1' },
    'docker stats --no-stream web-1',
    (result) => assert.match(result.containers[0].cpu, /%$/),
    { setup: container },
  ),
  fixed(
    'docker_write',
    { action: 'exec', container: 'web-1', command: 'echo in' },
    "docker exec web-1 sh -c 'echo in'",
    ({ stdout }) => assert.equal(stdout, 'in\n'),
    onContainer,
  ),
  fixed('docker_write', { action: 'restart', container: 'web-1' }, 'docker restart web-1', isUp, onContainer),
];
