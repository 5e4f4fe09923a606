// shell_run on hosts that lack something: mount namespaces, room on the disk, or a keeper that survives.
import assert from 'node:assert/strict';
import { existsSync, statSync } from 'node:fs';
import { test } from 'node:test';
import { behind, needsBox, needsOwnNamespace, startBoxedWorld } from '../support/box.mjs';
import { needsRoot } from '../support/needs.mjs';
import { sshSettings, startSshd } from '../support/sshd.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld, World } from '../support/world.mjs';

const files = { 'app/a': 'old', 'public/uploads/u': 'kept' };

async function opened(t, starting) {
  const world = await starting;
  t.after(() => world.close());
  const chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell'] });
  return { world, chain_id, run: (command, args) => world.call('shell_run', { chain_id, command, ...args }) };
}

test("an ordinary account's command cannot change a mode outside its scope", needsOwnNamespace, async (t) => {
  const { world, run } = await opened(t, startBoxedWorld({ files }));
  const result = await run(`touch new; chmod 700 app ${world.home}; rm public/uploads/u`);
  assert.equal(result.files.length, 2);
  assert.deepEqual([statSync(world.home).mode & 0o777, world.read('public/uploads/u')], [0o755, 'kept']);
});

test('without user namespaces the siblings of a protected folder are writable', needsBox, async (t) => {
  const setup = () => 'echo 1 >/proc/sys/user/max_user_namespaces';
  const { world, chain_id } = await opened(t, startBoxedWorld({ files, setup }));
  const command = `echo new > app/a; touch app/b top; rm public/uploads/u; touch ${world.home}/x`;
  const { structuredContent: result, content } = await world.raw('shell_run', { chain_id, command });
  assert.deepEqual([world.read('public/uploads/u'), existsSync(`${world.home}/x`)], ['kept', false]);
  // Before Linux 6.2, Landlock alone cannot stop truncation.
  if (!result) return assert.match(content[0].text, /^unsupported.*allow user namespaces/);
  assert.deepEqual(
    result.files.map((file) => file.path),
    ['app/a', 'app/b'].map(world.path),
  );
  assert.match(result.sandbox, /no mount namespace/);
});

test('root without the right to mount can change no mode at all', needsRoot, async (t) => {
  const starting = new World();
  const reach = async () => {
    const limited = behind(starting, ['setpriv', '--bounding-set', '-sys_admin']);
    const sshd = await startSshd(limited, { env: starting.faults.env });
    return { BRIDGE_SSH_KEY: sshd.key, ...sshSettings('MAIN', sshd) };
  };
  const { world, chain_id } = await opened(t, starting.open({ files }, reach));
  const { content } = await world.raw('shell_run', { chain_id, command: `echo new > app/a; chmod 700 ${world.home}` });
  assert.equal(statSync(world.home).mode & 0o777, 0o755);
  assert.match(content[0].text, /Nor can root change modes|^unsupported/);
});

test('a snapshot that would fill the disk is refused, and a narrower one is taken', needsOwnNamespace, async (t) => {
  const setup = (world) => `mkdir ${world.store}; mount -t tmpfs -o size=96m,mode=700 tmpfs ${world.store}`;
  const starting = startBoxedWorld({ files: { ...files, 'data.bin': Buffer.alloc(100 << 20, 'x') }, setup });
  const { world, chain_id, run } = await opened(t, starting);
  const command = 'echo new > app/a';
  assert.match(await world.refused('backup_failed', 'shell_run', { chain_id, command }), /would fill the disk/);
  assert.equal(world.read('app/a'), 'old');
  assert.equal((await run(command, { paths: ['app'] })).files.length, 1);
});

test('a command whose keeper was killed can still be undone', async (t) => {
  const { world, chain_id, run } = await opened(t, startWorld({ files }));
  const { change_id } = await run('echo $PPID $$ > app/a; exec sleep 60', { background: true });
  const pids = await waitFor('the command', () => world.read('app/a').match(/^(\d+) (\d+)\n/));
  for (const pid of pids.slice(1)) process.kill(Number(pid), 'SIGKILL');
  await waitFor('the record', async () => (await world.call('change_read', { change_id })).state === 'applied');
  await world.call('change_undo', { chain_id, change_id });
  assert.equal(world.read('app/a'), 'old');
});
