// The tools for systemd and Docker through each interface, against the test server. Emulation takes most of the time,
// so each row also has the time of the bare command, measured inside the guest.
import { startVmWorld } from '../vm/world.mjs';
import { SERVER_ROWS } from './lib/rows/server.mjs';
import { timeRows } from './lib/timing.mjs';

const world = await startVmWorld();

async function timeBare(script) {
  const marks = await world.guest(`echo $EPOCHREALTIME; { ${script}; } >/dev/null 2>&1; echo $EPOCHREALTIME`);
  const [start, end] = marks.split('\n');
  return (end - start) * 1000;
}

await world.call('service_read', { action: 'status', unit: 'ssh' });
await timeRows(world, SERVER_ROWS, { timeBare });
await world.close();
