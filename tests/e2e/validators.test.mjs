// Files that can be judged alone, each by its real program.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { needsAll, needsBox, startBoxedWorld } from '../support/box.mjs';
import { findProgram, needsPrograms, skipUnless } from '../support/needs.mjs';
import { startWorld } from '../support/world.mjs';

const PHP = readdirSync('/usr/sbin')
  .find((name) => /^php-fpm\d/.test(name))
  ?.replace('php-fpm', '');
const FPM = `etc/php/${PHP}/fpm`;
const pool = (pm) => `[www]\nuser = 65534\ngroup = 65534\nlisten = 127.0.0.1:9\npm = ${pm}\npm.max_children = 2\n`;
const service = (body) => `[Unit]\nDescription=Shop\n[Service]\n${body}\n`;
const compose = (body) => `services:\n  web:\n    image: busybox\n    ${body}\n`;
const SECRET = 'hush';

/** The kind, the path, good and bad content, what the refusal says, and what the test needs. */
const CASES = [
  ['json', 'a.json', '{"a": 1}', '{"a": 1,\n}', /a\.json:2:1: expected a key/],
  ['yaml', 'a.yml', 'a: 1\n', 'a: 1\n b: [\n', /a\.yml:2:\d+: mapping values/],
  ['php', 'a.php', '<?php echo 1;\n', '<?php\necho 1 2;\n', /site\/a\.php on line 2/, needsPrograms('php')],
  ['php', 'php.ini', 'a = 1\n', 'a = 1\n[b\n', /syntax error.*php\.ini on line 2/, needsPrograms('php')],
  ['php', `${FPM}/pool.d/www.conf`, pool('static'), pool('statik'), /www\.conf:5/, skipUnless(PHP, 'no php-fpm')],
  ['composer', 'composer.json', '{"require": {}}', '{"require": {"a/b": "soon"}}', /soon/, needsPrograms('composer')],
  ['sshd', 'sshd_config', 'Port 22\n', 'Port 22\nProt 23\n', /site\/sshd_config: line 2: Bad/, needsPrograms('sshd')],
  ['sudoers', 'sudoers.d/app', 'app ALL=/bin/ls\n', 'app ALL\n', /sudoers\.d\/app:1:/, needsPrograms('visudo')],
  [
    'systemd',
    'systemd/system/shop.service',
    service('ExecStart=/bin/true'),
    service('Type=simple'),
    /no ExecStart/,
    needsPrograms('systemd-analyze'),
  ],
  ['compose', 'compose.yaml', compose('init: true'), compose('portz: []'), /portz/, needsPrograms('docker-compose')],
];

const prepare = (world) => {
  world.write(
    `${FPM}/php-fpm.conf`,
    `[global]\nerror_log = ${world.path('fpm.log')}\n`.concat(`include = ${world.path(FPM)}/pool.d/*.conf\n`),
  );
  world.write('.env', `PORTS=${SECRET}\n`);
  world.write('secret.key', `${SECRET} ${SECRET}\n`);
  world.write('wp-config.php', `<?php\n$a = 1 '${SECRET}';\n`);
};

for (const [account, start, needs] of [
  ['this account', startWorld, {}],
  ['an ordinary account', startBoxedWorld, needsBox],
]) {
  describe(`as ${account}`, needs, () => {
    let world, chain_id;
    before(async () => {
      world = await start({ prepare });
      chain_id = await world.chain();
    });
    after(() => world?.close());

    for (const [kind, path, good, bad, says, needed = {}] of CASES) {
      test(`${path} is held to the ${kind} check`, needsAll(needed), async () => {
        const written = await world.call('file_write', { chain_id, path, content: good });
        assert.equal(written.validated, true, written.validation);
        const { ino } = statSync(world.path(path));
        assert.match(await world.refused('check_failed', 'file_write', { chain_id, path, content: bad }), says);
        assert.equal(world.read(path), good);
        if (!path.includes('pool.d')) assert.equal(statSync(world.path(path)).ino, ino, 'it was never installed');

        world.write(path, bad);
        const checked = await world.call('config_check', { kind, path });
        assert.equal(checked.ok, false);
        assert.match(checked.output, says);
        assert.ok(!existsSync(world.path('fpm.log')), 'a check writes nothing');
      });
    }

    for (const [kind, path, content, program] of [
      ['sshd', 'in/sshd_config', (key) => `Include ${key}\n`, 'sshd'],
      ['sudoers', 'sudoers.d/in', (key) => `@include ${key}\n`, 'visudo'],
      ['compose', 'compose.yml', () => compose('ports: ["${PORTS:-80}"]'), 'docker-compose'],
      ['php', 'wp-config.php', null, 'php'],
    ]) {
      test(`the ${kind} check quotes no hidden file`, needsPrograms(program), async () => {
        if (content) world.write(path, content(world.path('secret.key')));
        const { ok, output } = await world.call('config_check', { kind, path });
        assert.equal(ok, false);
        assert.match(output, /withheld/);
        assert.ok(!output.includes(SECRET), output);
      });
    }
  });
}

describe('what is checked, and what is let through', () => {
  let world, chain_id;
  const write = (path, content) => world.call('file_write', { chain_id, path, content });
  const refuse = (path, content) => world.refused('check_failed', 'file_write', { chain_id, path, content });
  before(async () => {
    world = await startWorld({ prepare });
    chain_id = await world.chain();
  });
  after(() => world?.close());

  test('files as people really keep them pass', async () => {
    for (const [path, content] of Object.entries({
      'tsconfig.json': '// Comment\n{"a": [1, 2,], /* b */}\n',
      'commented.json': '{\n// Why\n"a": 1\n}',
      'big.json': '\ufeff{"id": 123456789012345678901234567890, "x": 1e999, "s": "\\ud800\\u0000", "s": 2}\r\n',
      'lines.json': '{"a": 1}\n{"a": 2}\n',
      'many.yaml': '---\na: &x !vault |\n  text\nb: *x\n---\n- !Ref c\n...\n',
      'flow.yml': 'run: echo ${{ github.sha }}\r\n',
      'empty.yml': '',
    }))
      assert.equal((await write(path, content)).validated, true, path);
  });

  test('templates go ahead unchecked, and fixtures and other files are not looked at', async () => {
    assert.equal((await write('chart.yaml', 'a:\n{{- if .Values.b }}\n  b: 1\n{{- end }}\n')).validated, false);
    assert.equal((await write('task.json', '{"port": {{ port }}}')).validated, false);
    assert.equal((await write('deep.json', '['.repeat(100_000))).validated, false);
    assert.equal((await write('deep.yml', '['.repeat(100_000))).validated, false);
    assert.equal((await write('tests/fixtures/broken.json', '{')).validated, undefined);
    assert.equal((await write('notes.txt', '{')).validated, undefined);
  });

  test('a file keeps its dialect', async () => {
    await write('strict.json', '{"a": 1}');
    await refuse('strict.json', '{"a": 1} // Comment');
    await refuse('strict.json', '');
    await refuse('package.json', '// Comment\n{}');
    await refuse('tsconfig.app.json', '// Comment\n{"a": 1 "b": 2}');
    await refuse('alias.yml', 'a: *nowhere\n');
    world.write('loose.json', '{"a": 1,}');
    assert.equal((await write('loose.json', '{"a": 2,}')).validated, true);
    await refuse('loose.json', '{"a": 2,');
  });

  test('the JSON check agrees with JSON.parse on damaged texts', async () => {
    const whole = '{"a": [1, -0.5e+3, true, null, {}], "b\\u00e9\\n": {"c": [[], "d"]}, "e": 10}\n';
    const pieces = ['', ...'{}[]",:\\-+.0e \n\t/u'];
    let seed = 1;
    const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
    for (let round = 0; round < 400; round++) {
      const at = below(whole.length);
      const text = whole.slice(0, at) + pieces[below(pieces.length)] + whole.slice(at + below(3));
      if (text.includes('{{')) continue;
      world.write('damaged/package.json', text);
      const { ok } = await world.call('config_check', { kind: 'json', path: 'damaged/package.json' });
      (ok ? assert.doesNotThrow : assert.throws)(() => JSON.parse(text), SyntaxError, text);
    }
  });

  test('a file that was broken can be repaired in steps, and the repair can be undone', async () => {
    world.write('broken.json', '{a: b}');
    const half = await write('broken.json', '{"a": b}');
    assert.equal(half.validated, false);
    assert.match(half.validation, /invalid before.*broken\.json:1:7/);
    const { validated, change_id } = await write('broken.json', '{"a": "b"}');
    assert.equal(validated, true);
    await world.call('change_undo', { chain_id, change_id });
    assert.equal(world.read('broken.json'), '{"a": b}');
  });

  test('one bad file stops a whole edit, and a move or a link is checked under its new name', async () => {
    world.write('one.txt', 'one');
    world.write('two.json', '[2]');
    const edits = [
      { path: 'one.txt', old: 'one', new: '1' },
      { path: 'two.json', old: ']', new: '' },
    ];
    await world.refused('check_failed', 'file_edit', { chain_id, edits });
    await world.refused('check_failed', 'file_manage', { chain_id, action: 'move', path: 'one.txt', to: 'one.json' });
    await world.refused('check_failed', 'file_manage', { chain_id, action: 'symlink', path: 'l.json', to: 'one.txt' });
    assert.deepEqual([world.read('one.txt'), world.read('two.json')], ['one', '[2]']);
  });

  test('config_check keeps to what may be read', async () => {
    await world.refused('hidden', 'config_check', { kind: 'yaml', path: '.env' });
    await world.refused('outside_roots', 'config_check', { kind: 'json', path: `${world.home}/a.json` });
    await world.refused('not_found', 'config_check', { kind: 'json', path: 'absent.json' });
    await world.refused('invalid', 'config_check', { kind: 'json' });
  });

  test('a part without its main file is not called valid', async () => {
    const path = 'etc/php-fpm.d/www.conf';
    world.write(path, 'nonsense\n');
    assert.match(await world.refused('unsupported', 'config_check', { kind: 'php', path }), /main file is missing/);
  });
});

test('without its validator a write goes ahead and says so', needsAll(needsBox, needsPrograms('php')), async (t) => {
  const world = await startBoxedWorld({ setup: () => `mount --bind /dev/null ${findProgram('php')}` });
  t.after(() => world.close());
  const written = await world.call('file_write', { chain_id: await world.chain(), path: 'a.php', content: '<?php }' });
  assert.equal(written.validated, false);
  assert.match(written.validation, /php is not installed/);
  assert.match(await world.refused('unsupported', 'config_check', { kind: 'php', path: 'a.php' }), /php-cli/);
});
