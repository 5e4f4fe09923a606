// The gateway's memory while a change at Redis's limit is made and undone: node tests/bench/redis.mjs [KEYS] [BYTES]
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { forgetPeak, usageOf } from '../support/usage.mjs';
import { startWorld } from '../support/world.mjs';

const [KEYS = 20_000, BYTES = 760] = process.argv.slice(2).map(Number);
// Random bytes, since a dump is compressed.
const FILL = `local bytes = {} for i = 1, ${BYTES} do bytes[i] = string.char(math.random(0, 255)) end
  local value = table.concat(bytes) for i = 1, ${KEYS} do redis.call('SET', 'cache:' .. i, value) end`;

const world = await startWorld({});
try {
  const socket = join(world.dir, 'redis.sock');
  const server = world.scratch.start('redis-server', ['--port', '0', '--unixsocket', socket, '--save', '']);
  await server.ready(() => /ready to accept/i.test(server.stdout));
  const cli = (...args) => world.scratch.output('redis-cli', ['-s', socket, ...args]);
  await cli('EVAL', FILL, '0');
  world.write('.env', `REDIS_SOCKET=${socket}\n`);
  const chain_id = await world.chain({ scope: ['redis:'] });

  const results = {};
  async function measure(name, tool, args, keysLeft) {
    forgetPeak(world.gateway.pid);
    const before = usageOf(world.gateway.pid).peak;
    const { change_id } = await world.call(tool, { chain_id, ...args });
    results[name] = { 'MiB before': before.toFixed(0), 'peak MiB': usageOf(world.gateway.pid).peak.toFixed(0) };
    assert.equal(Number(await cli('DBSIZE')), keysLeft);
    return { change_id };
  }
  const flushed = await measure('flush', 'redis_write', { args: ['FLUSHDB'], confirm: 'FLUSHDB' }, 0);
  const undone = await measure('its undo', 'change_undo', flushed, KEYS);
  await measure('the undo of that', 'change_undo', undone, 0);
  console.table(results);
} finally {
  await world.close();
}
