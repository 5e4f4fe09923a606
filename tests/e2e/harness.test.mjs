// The harness's own promises. If one broke, other tests would pass in silence.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { CHECKOUT } from '../support/build.mjs';
import { isListening } from '../support/ports.mjs';
import { Scratch } from '../support/scratch.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

function isAlive(pid) {
  try {
    return !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ');
  } catch {
    return false;
  }
}

test('a killed test leaves no server, daemon or folder behind', async (t) => {
  const scratch = new Scratch();
  t.after(() => scratch.close());
  const script = `
    import { startWorld } from ${JSON.stringify(join(CHECKOUT, 'tests/support/world.mjs'))};
    const world = await startWorld();
    const daemon = await world.scratch.output('sh', ['-c', 'setsid sleep 600 >/dev/null 2>&1 & echo $!']);
    console.log(JSON.stringify({ dir: world.dir, port: world.sshd.port, pids: [world.gateway.pid, Number(daemon)] }));`;
  const env = { JISR_BUILD: process.env.JISR_BUILD };
  const victim = scratch.start(process.execPath, ['--input-type=module', '--eval', script], { env });
  await victim.ready(() => victim.stdout.endsWith('\n'));
  const { dir, port, pids } = JSON.parse(victim.stdout);
  assert.ok(pids.every(isAlive));

  await victim.stop('SIGKILL');
  await waitFor('the clean-up', async () => !existsSync(dir) && !pids.some(isAlive) && !(await isListening(port)));
});

test('a world does not close quietly after its gateway has died', async () => {
  const world = await startWorld({ local: true });
  process.kill(world.gateway.pid, 'SIGKILL');
  await assert.rejects(world.close(), /jisr serve ended with SIGKILL/);
});

test('a world does not close quietly after a sanitizer has reported', async () => {
  const world = await startWorld({ local: true });
  const [, logPath] = world.faults.env.ASAN_OPTIONS.match(/log_path=([^:]+)/);
  writeFileSync(`${logPath}.1`, 'detected memory leaks');
  await assert.rejects(world.close(), /detected memory leaks/);
});

test('the layer check names an include that points the wrong way', async (t) => {
  const scratch = new Scratch();
  t.after(() => scratch.close());
  const cases = [
    ['chain', 'base/db.h', 0],
    ['chain', 'remote/remote.h', 1],
    ['remote/runner', 'remote/wire/message.h', 0],
    ['remote/runner', 'remote/remote.h', 1],
    ['gateway', 'remote/runner/op.h', 1],
    ['base', 'base/../gateway/gateway.h', 1],
  ];
  for (const [folder, header, expected] of cases) {
    writeFileSync(join(scratch.folder(folder), 'a.c'), `#include "${header}"\n`);
    const { status, stderr } = await scratch.run(join(CHECKOUT, 'scripts/check-layers'), [`${folder}/a.c`]);
    assert.equal(status, expected, `${folder} including ${header}`);
    if (expected) assert.ok(stderr.startsWith(`${folder}/a.c:1: `));
  }
});
