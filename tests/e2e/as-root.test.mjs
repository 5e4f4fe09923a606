// Verbs that root runs for a gateway of another account, whose place they take when none is running.
import assert from 'node:assert/strict';
import { chmodSync, chownSync, cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { JISR } from '../support/build.mjs';
import { needsRoot } from '../support/needs.mjs';
import { startWorld } from '../support/world.mjs';

const NOBODY = 65534;

describe('with a state folder of another account', needsRoot, () => {
  let world, bin, start;
  before(async () => {
    world = await startWorld({ local: true, serve: false });
    // The checkout may be closed to that account.
    bin = join(world.dir, 'installed');
    cpSync(join(dirname(JISR), 'bundle'), join(bin, 'bundle'), { recursive: true, dereference: true });
    cpSync(JISR, join(bin, 'jisr'));
    await world.scratch.output('chmod', ['-R', 'a+rX', bin]);
    const state = world.scratch.folder('service');
    chownSync(state, NOBODY, NOBODY);
    world.gateway.configure({ JISR_STATE_DIR: state, JISR_START_SCAN: 'off' });
    start = (words, env) => world.scratch.start(join(bin, 'jisr'), words, { cwd: world.dir, env });
  });
  after(() => world.close());

  test('a tunnel still ends with the gateway', { timeout: 30_000 }, async () => {
    writeFileSync(join(bin, 'ngrok'), `#!/bin/sh\necho '{"url":"https://made-up.ngrok-free.app"}'\nexec sleep 600\n`);
    chmodSync(join(bin, 'ngrok'), 0o755);
    const gateway = start(['serve', '--tunnel', 'ngrok'], { PATH: `${bin}:/usr/bin:/bin` });
    await gateway.ready(() => gateway.stderr.includes('Serving MCP'));
    assert.equal((await gateway.stop('SIGTERM')).status, 0);
  });

  test('every skill of a repository is added, and its clone is removed', async () => {
    const repo = world.scratch.folder('repo');
    for (const name of ['first', 'second']) {
      mkdirSync(join(repo, name));
      writeFileSync(join(repo, name, 'SKILL.md'), `---\nname: ${name}\ndescription: A skill.\n---\nDo it.\n`);
    }
    const commit = 'git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm skills';
    await world.scratch.output('sh', ['-c', commit], { cwd: repo });

    const TMPDIR = world.scratch.folder('clones');
    const add = start(['skills', 'add', `file://${repo}`, '--json'], { TMPDIR });
    await add.closed;
    assert.equal(add.outcome.status, 0, add.stderr);
    assert.equal(JSON.parse(add.stdout).added.length, 2);
    assert.deepEqual(readdirSync(TMPDIR), []);
  });
});
