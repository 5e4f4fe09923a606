import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startVmWorld } from './world.mjs';

for (const user of ['root', 'deploy'])
  test(`a command of ${user} stays in its scope, reaches no daemon, and is undone`, async (t) => {
    const world = await startVmWorld({ user, files: { 'app/a': 'old', 'app/uploads/u': 'kept', outside: 'kept' } });
    t.after(() => world.close());
    const chain_id = await world.chain({ scope: [`path:${world.path('app')}`, 'shell'] });
    const attempts = [
      'chmod 777 outside',
      'perl -e \'truncate "outside", 0 or die\'',
      'rm app/uploads/u',
      'systemctl show nginx',
      'docker ps',
      'sudo -n true',
    ];
    const command = `echo new > app/a\n${attempts.map((line, at) => `${line} >&2 && echo ${at}`).join('\n')}`;
    const { stdout, change_id, files } = await world.call('shell_run', { chain_id, command });
    assert.deepEqual([stdout.replace(user === 'root' ? '5\n' : '', ''), files.length], ['', 1]);
    await world.call('change_undo', { chain_id, change_id });
    assert.deepEqual(
      ['app/a', 'app/uploads/u', 'outside'].map((path) => world.read(path)),
      ['old', 'kept', 'kept'],
    );
  });
