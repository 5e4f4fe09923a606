// Real nginx, with a scratch folder laid over /etc/nginx in the target's own mount namespace.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { behind, needsAll, needsBox, startBoxedWorld } from '../support/box.mjs';
import { findProgram, isRoot, needsPrograms, onlyIf } from '../support/needs.mjs';
import { sshSettings, startSshd } from '../support/sshd.mjs';
import { waitFor } from '../support/wait.mjs';
import { World } from '../support/world.mjs';

const SHOP = `server {
    listen 127.0.0.1:80 default_server;
    server_name shop.test "www.shop.test"; # Both.
    root /var/www/shop;
    location ~ \\.php$ {
        include fastcgi_params;
        fastcgi_pass unix:/run/shop.sock;
    }
}
`;
const SITE = '/etc/nginx/sites-enabled/shop';
const mount = (world) => `mount --bind ${world.dir}/nginx /etc/nginx`;

function lay(world) {
  const put = (path, text) => world.write(`${world.dir}/nginx/${path}`, text);
  put(
    'nginx.conf',
    `pid ${world.path('nginx.pid')};\nerror_log ${world.path('error.log')};\nevents {}\n`.concat(
      'http {\n    access_log off;\n    include /etc/nginx/sites-enabled/*;\n}\n',
    ),
  );
  put('fastcgi_params', 'fastcgi_param QUERY_STRING $query_string;\n');
  put('sites-available/shop', SHOP);
  mkdirSync(`${world.dir}/nginx/sites-enabled`);
  symlinkSync('../sites-available/shop', `${world.dir}/nginx/sites-enabled/shop`);
  return mount(world);
}

const options = {
  files: { 'secret.key': 'hush hush;\n' },
  env: (world) => ({ MAIN_ROOTS: `${world.root},/etc/nginx`, MAIN_PATH: `${world.dir}/bin` }),
};

function startAsRoot() {
  const world = new World(options);
  return world.open(options, async () => {
    const apart = behind(world, ['unshare', '-m', 'sh', '-ec', `${lay(world)}; exec "$@"`, 'sh']);
    world.sshd = await startSshd(apart, { env: world.faults.env });
    return { BRIDGE_SSH_KEY: world.sshd.key, ...sshSettings('MAIN', world.sshd) };
  });
}

const needsMounts = onlyIf(isRoot && spawnSync('unshare', ['-m', 'true']).status === 0, 'it needs root, and mounts');

for (const [account, start, needs] of [
  ['root', startAsRoot, needsMounts],
  ['an ordinary account', () => startBoxedWorld({ ...options, setup: lay }), needsBox],
]) {
  describe(`as ${account}`, needsAll(needs, needsPrograms('nginx')), () => {
    let world, chain_id;
    const outside = (path = '') => `${world.dir}/nginx/${path}`;
    const listing = () => readdirSync(outside(), { recursive: true }).sort();
    const edit = (old, text) => ({ chain_id, edits: [{ path: SITE, old, new: text }] });
    const refuse = async (tool, args) => {
      const known = listing();
      const text = await world.refused('check_failed', tool, { chain_id, ...args });
      assert.equal(readFileSync(outside('sites-enabled/shop'), 'utf8'), SHOP);
      assert.deepEqual(listing(), known);
      return text;
    };
    before(async () => {
      world = await start();
      chain_id = await world.chain({ scope: ['path:/etc/nginx', `path:${world.root}`] });
    });
    after(() => world?.close());

    test('config_check passes a good configuration, and makes neither its log nor its pid file', async () => {
      const checked = await world.call('config_check', { kind: 'nginx' });
      assert.deepEqual(checked, { ok: true, path: '/etc/nginx/nginx.conf', output: '' });
      assert.deepEqual(readdirSync(world.root), ['secret.key']);
    });

    test('nginx_sites names the file that really serves a site', async () => {
      assert.deepEqual((await world.call('service_read', { action: 'nginx_sites' })).sites, [
        {
          names: ['shop.test', 'www.shop.test'],
          file: '/etc/nginx/sites-available/shop',
          line: 1,
          listen: ['127.0.0.1:80 default_server'],
          roots: ['/var/www/shop'],
          upstreams: ['unix:/run/shop.sock'],
        },
      ]);
    });

    test('an edit of a default server under a wildcard include leaves no copy to be loaded', async () => {
      const known = listing();
      const { validated, change_id } = await world.call('file_edit', edit('unix:/run/shop.sock', 'localhost:9000'));
      assert.equal(validated, true);
      assert.deepEqual(listing(), known);
      await world.call('change_undo', { chain_id, change_id });
    });

    test("a missing semicolon is rolled back, with nginx's message", async () => {
      const text = await refuse('file_edit', edit('/var/www/shop;', '/var/www/shop'));
      assert.match(text, /"root" is not terminated by ";" in \/etc\/nginx\/sites-enabled\/shop:5/);
    });

    test('so are a log without a folder, an undeclared zone and a missing certificate', async () => {
      const adding = (line) => refuse('file_edit', edit('root', `${line}; root`));
      assert.match(await adding('access_log /nowhere/a.log'), /shop:4: access_log names a folder/);
      assert.match(await adding('limit_req zone=slow'), /shop:4: limit_req names a zone/);
      assert.match(await adding('ssl_certificate /no.pem; ssl_certificate_key /no.key'), /cannot load certificate/);
    });

    test('so is a mistake that nginx finds only after it has called the syntax good', async () => {
      const edits = [{ path: '/etc/nginx/nginx.conf', old: 'events {}', new: '' }];
      assert.match(await refuse('file_edit', { edits }), /no "events" section/);
    });

    test('a configuration that loads code of its own is tested without sight of hidden files', async () => {
      const library = world.path('a.so');
      for (const code of [`load_module ${library};`, `http { ssl_certificate_key engine:${library}:id; }`]) {
        world.write('own.conf', `include ${world.path('secret.key')};\n${code}\nevents {}\n`);
        const text = await world.refused('unsupported', 'config_check', { kind: 'nginx', path: 'own.conf' });
        assert.match(text, /could not finish its check/);
      }
    });

    test('a site is checked when it is enabled, by a link or a move', async () => {
      const path = '/etc/nginx/sites-available/twin';
      const link = '/etc/nginx/sites-enabled/twin';
      assert.equal((await world.call('file_write', { chain_id, path, content: SHOP })).validated, false);
      await world.refused('unsupported', 'config_check', { kind: 'nginx', path });
      assert.match(await refuse('file_manage', { action: 'symlink', path: link, to: path }), /duplicate default/);
      assert.match(await refuse('file_manage', { action: 'move', path, to: link }), /duplicate default/);

      await world.call('file_write', { chain_id, path, content: 'server { listen 127.0.0.1:81; }\n' });
      assert.equal(
        (await world.call('file_manage', { chain_id, action: 'symlink', path: link, to: path })).validated,
        true,
      );
      assert.equal((await world.call('file_manage', { chain_id, action: 'delete', path: link })).validated, true);
    });

    test('what is included cannot be deleted or moved away, nor can its folder', async () => {
      await refuse('file_manage', { action: 'delete', path: '/etc/nginx/fastcgi_params' });
      await refuse('file_manage', { action: 'delete', path: '/etc/nginx/sites-available/shop' });
      await refuse('file_manage', { action: 'move', path: '/etc/nginx/sites-available', to: '/etc/nginx/old' });
    });

    test('an included file in the application is checked too, and others there are not', async () => {
      world.write('rules.inc', 'gzip on;\n');
      const { change_id } = await world.call('file_edit', edit('root', `include ${world.path('rules.inc')}; root`));
      await world.refused('check_failed', 'file_write', { chain_id, path: 'rules.inc', content: 'gzip maybe;\n' });
      assert.equal(
        (await world.call('file_write', { chain_id, path: 'other.inc', content: '{' })).validated,
        undefined,
      );
      await world.call('change_undo', { chain_id, change_id });
    });

    test('includes are followed through a linked folder, also one that appears after a quiet time', async () => {
      const { change_id } = await world.call('file_edit', edit('root', `include ${world.path('*/live/*.inc')}; root`));
      const quiet = (path) => Date.now() - statSync(path).ctimeMs > 2200;
      await waitFor('a quiet time', () => quiet(outside('sites-available/shop')));
      assert.equal(
        (await world.call('file_write', { chain_id, path: '/etc/nginx/notes', content: '' })).validated,
        undefined,
      );

      world.write('one/release/outer.inc', `include ${world.path('one/release/nested')};\n`);
      world.write('one/release/nested', 'gzip on;\n');
      symlinkSync('release', world.path('one/live'));
      await world.refused('check_failed', 'file_write', {
        chain_id,
        path: 'one/release/nested',
        content: 'gzip maybe;\n',
      });
      await world.call('change_undo', { chain_id, change_id });
    });

    test('a hidden file that is included is named, and never quoted', async () => {
      const text = await refuse('file_edit', edit('root', `include ${world.path('secret.key')}; root`));
      assert.match(text, /secret\.key:1: .*withheld/);
      assert.doesNotMatch(text, /hush/);
    });

    test('a runner that dies between installing and checking leaves the old bytes', async () => {
      const slow = `${world.dir}/bin/nginx`;
      world.write(slow, `#!/bin/sh\ngrep -q stall ${SITE} && sleep 30\nexec ${findProgram('nginx')} "$@"\n`);
      chmodSync(slow, 0o755);
      const call = world.raw('file_edit', edit('root', 'stall'));
      await waitFor('the new bytes', () => readFileSync(outside('sites-enabled/shop'), 'utf8') !== SHOP);
      process.kill(runnerOf(world), 'SIGKILL');
      assert.equal((await call).isError, true);
      rmSync(slow);
      await world.call('change_read');
      assert.equal(readFileSync(outside('sites-enabled/shop'), 'utf8'), SHOP);
      assert.ok(!existsSync(world.path('error.log')));
    });
  });
}

/** The one process that has this world's open records at hand. */
function runnerOf(world) {
  const holds = (pid) => spawnSync('find', [`/proc/${pid}/fd`, '-lname', `${world.store}/v1/open/*`]).stdout.length > 0;
  const isRunner = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'latin1').includes(world.dir) && holds(pid);
    } catch {
      return false;
    }
  };
  return Number(readdirSync('/proc').filter(Number).find(isRunner));
}
