// redis_read and redis_write on a real Redis, which the gateway reaches through a relay that a test can watch and cut.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, renameSync, writeFileSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { after, before, beforeEach, describe, test } from 'node:test';
import { needsPrograms } from '../support/needs.mjs';
import { freePort } from '../support/ports.mjs';
import { startRelay } from '../support/relay.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

const PASSWORD = 'the-password-of-redis';
const MARKER = '[jisr:masked]';

/** Every key of the first two databases, with its expiry to the hour. DEBUG DIGEST covers the content. */
const EVERYTHING = `
local out = {}
for db = 0, 1 do
  redis.call('SELECT', db)
  local keys = redis.call('KEYS', '*') table.sort(keys)
  for _, key in ipairs(keys) do
    table.insert(out, db .. ' ' .. key .. ' ' .. math.ceil(redis.call('TTL', key) / 3600))
  end
end
return out`;

describe('Redis', needsPrograms('redis-server', 'redis-cli', 'openssl'), () => {
  let world, relay, socket, tlsPort, certificate, chain_id, dotenv;

  const cli = async (...args) => {
    const options = { env: { REDISCLI_AUTH: PASSWORD } };
    return (await world.scratch.output('redis-cli', ['-s', socket, ...args.map(String)], options)).trim();
  };
  const lua = (script) => cli('EVAL', script, 0);
  const state = async () => [await cli('DEBUG', 'DIGEST'), await lua(EVERYTHING)];
  const words = (command) => (Array.isArray(command) ? command : command.split(' '));
  const read = async (command, more) => (await world.call('redis_read', { args: words(command), ...more })).reply;
  const unread = (code, command, more) => world.refused(code, 'redis_read', { args: words(command), ...more });
  const writing = (command, more) => ({ chain_id, args: words(command), again: true, ...more });
  const write = (command, more) => world.call('redis_write', writing(command, more));
  const unwritten = (code, command, more) => world.refused(code, 'redis_write', writing(command, more));
  const undo = ({ change_id }, more) => world.call('change_undo', { chain_id, change_id, ...more });

  /** Runs `action` when the gateway sends, or Redis answers, this text. */
  const when = (direction, text, action) => {
    relay.onData = (way, chunk) => {
      if (way !== direction || !chunk.includes(text)) return;
      relay.onData = null;
      action();
    };
  };

  before(async () => {
    const prepare = async (it) => {
      const port = await freePort();
      tlsPort = await freePort();
      socket = join(it.dir, 'redis.sock');
      certificate = join(it.dir, 'redis.crt');
      const key = join(it.dir, 'redis.key');
      const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost'.split(' ');
      await it.scratch.output('openssl', [...request, '-keyout', key, '-out', certificate]);
      const settings = {
        bind: '127.0.0.1',
        port,
        unixsocket: socket,
        requirepass: PASSWORD,
        save: '',
        'enable-debug-command': 'local',
        'tls-port': tlsPort,
        'tls-cert-file': certificate,
        'tls-key-file': key,
        'tls-auth-clients': 'no',
      };
      const server = it.scratch.start(
        'redis-server',
        Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]),
      );
      await server.ready(() => /ready to accept/i.test(server.stdout));
      relay = await startRelay(port);
      dotenv = `REDIS_HOST=127.0.0.1\nREDIS_PORT=${relay.port}\nREDIS_PASSWORD=${PASSWORD}\n`;
      it.write('.env', dotenv);
    };
    const env = { MAIN_SHOW: 'redis:session:public:', MAIN_HIDE: 'redis:private:' };
    world = await startWorld({ prepare, env, processEnv: { SSL_CERT_FILE: 'redis.crt' } }); // relative to the scratch folder
    chain_id = await world.chain({ scope: ['redis:app:'] });
  });
  after(() => {
    relay?.close();
    return world?.close();
  });
  beforeEach(async () => {
    relay.onData = null;
    relay.resume();
    world.write('.env', dotenv);
    await cli('FLUSHALL');
  });

  test('reads come back exact', async () => {
    await lua(`redis.call('SET', 'app:text', 'مرحبا "x"\\r\\n') redis.call('SET', 'app:empty', '')
      redis.call('SET', 'app:\\255', 'O:1:\\0\\254\\\\') redis.call('HSET', 'app:hash', 'a', '1')
      redis.call('SET', 'app:big', '9007199254740992') redis.call('SELECT', 1) redis.call('SET', 'app:text', 'other')`);
    assert.equal(await read('get app:text'), 'مرحبا "x"\r\n');
    assert.deepEqual(await read('MGET app:empty app:none app:hash'), ['', null, null]);
    assert.deepEqual(await read('GET app:\\xff', { escaped: true }), { escaped: 'O:1:\\x00\\xfe\\\\' });
    assert.deepEqual(await read('SCAN 0 MATCH app:?'), ['0', [{ escaped: 'app:\\xff' }]]);
    assert.deepEqual(await read('HGETALL app:hash'), ['a', '1']);
    assert.equal(await read('GET app:text', { db: 1 }), 'other');
    assert.equal((await write('INCR app:big')).reply, '9007199254740993');
    assert.match(await read('INFO keyspace'), /db1:keys=1/);
    assert.match(await unread('invalid', 'GET app:hash'), /WRONGTYPE/);
    assert.match(await unread('invalid', 'GET app:text', { db: 99 }), /out of range/);
    await unread('invalid', 'GET app:\\', { escaped: true });
  });

  test('only listed commands are sent', async () => {
    const { connections } = relay;
    assert.match(await unread('refused', 'KEYS *'), /SCAN/);
    assert.match(await unread('refused', 'DEL app:a'), /redis_write/);
    assert.match(await unwritten('refused', 'GET app:a'), /redis_read/);
    await unread('invalid', ['GET app:a']);
    await unread('invalid', 'GET');
    const never = [
      'EVAL return 0',
      'CONFIG SET save 1',
      'CONFIG',
      'SHUTDOWN',
      'SLOWLOG RESET',
      'CLIENT KILL x',
      'DUMP app:a',
      'PUBLISH a b',
      'SORT app:a STORE b',
      'MONITOR',
      'RANDOMKEY',
      'SWAPDB 0 1',
      'ACL LIST',
      'TOUCH app:a',
    ];
    for (const command of never) {
      await unread('refused', command);
      await unwritten('refused', command);
    }
    assert.equal(relay.connections, connections);
  });

  test('a key that is too large is read in parts', async () => {
    await lua(`for i = 1, 6000 do redis.call('RPUSH', 'list', i) redis.call('HSET', 'hash', i, i) redis.call('SADD', 'set', i)
      redis.call('ZADD', 'zset', i, i) redis.call('XADD', 'stream', '*', 'n', i) end redis.call('SETRANGE', 'text', 300000, 'end')`);
    const whole = [
      'LRANGE list 0 -1',
      'HGETALL hash',
      'SMEMBERS set',
      'ZRANGE zset 0 -1',
      'ZRANGE zset 0 9 BYSCORE',
      'GET text',
      'ZRANGEBYSCORE zset -inf +inf LIMIT 0 -1',
      'XRANGE stream - +',
      'GETRANGE text 0 -1',
      'SCAN 0 COUNT 999999',
    ];
    for (const command of whole) await unread('too_large', command);
    assert.deepEqual(await read('LRANGE list -2 -1'), ['5999', '6000']);
    assert.deepEqual(await read('ZRANGEBYSCORE zset -inf +inf LIMIT 1 1'), ['2']);
    assert.equal((await read('XRANGE stream - + COUNT 3')).length, 3);
    assert.equal(await read('GETRANGE text -3 -1'), 'end');
    assert.match((await world.call('redis_read', { args: words('HSCAN hash 0') })).more, /cursor \d+/);
  });

  test('sessions and secrets are not shown', async () => {
    const hidden = [
      'app:sess:id1',
      'PHPREDIS_SESSION:id1',
      'app:reset_token:id1',
      'private:id1',
      `shop_cache_:${'aB3x'.repeat(10)}`,
    ];
    const shown = ['app:assessment', 'session:public:count', `shop_cache_:${'ab34'.repeat(10)}`];
    await cli('CONFIG', 'SET', 'slowlog-log-slower-than', 0);
    for (const key of [...hidden, ...shown]) await cli('SET', key, 'value');
    await cli('CONFIG', 'SET', 'slowlog-log-slower-than', -1);
    assert.deepEqual((await read('SCAN 0 COUNT 100'))[1].sort(), shown.sort());
    for (const key of hidden) await unread('hidden', `MGET app:assessment ${key}`);
    const log = JSON.stringify(await read('SLOWLOG GET 100'));
    assert.match(log, /app:assessment/);
    assert.doesNotMatch(log, /id1/);

    await cli('CONFIG', 'SET', 'masterauth', 'short');
    assert.deepEqual(await read('CONFIG GET masterauth'), ['masterauth', MARKER]);
    assert.deepEqual(await read('CONFIG GET requirepass'), ['requirepass', MARKER]);
    await cli('HSET', 'app:user', 'name', 'Ada', 'password', 'hunter2');
    assert.deepEqual(await read('HGETALL app:user'), ['name', 'Ada', 'password', MARKER]);
    assert.deepEqual(await read('HMGET app:user password name'), [MARKER, 'Ada']);
    await lua(`redis.call('SET', 'app:config', '\\255${PASSWORD}')`);
    assert.deepEqual(await read('GET app:config'), { escaped: `\\xff${MARKER}` });

    await unwritten('hidden', 'RENAME app:sess:id1 app:plain');
    await unwritten('hidden', 'SET app:sess:id1 forged');
    const logout = await write('DEL app:sess:id1');
    assert.deepEqual(logout.keys, [{ db: 0, key: '(a hidden key)', before: 'string', after: 'absent' }]);
    await undo(logout);
    assert.equal(await cli('GET', 'app:sess:id1'), 'value');
  });

  test('every key of a command must be in scope', async () => {
    await cli('MSET', 'app:a', 1, 'other', 2);
    const unchanged = await state();
    for (const command of [
      'DEL app:a other',
      'MSET app:a 1 other 2',
      'RENAME app:a other',
      'RENAME other app:a',
      'SET ap 1',
      'LMOVE app:a other LEFT LEFT',
      'SMOVE app:a other x',
      'FLUSHDB',
    ])
      await unwritten('out_of_scope', command, { confirm: 'FLUSHDB' });
    const preview = await write('SET app:a 5', { dry_run: true });
    assert.deepEqual(preview.keys, [{ db: 0, key: 'app:a', before: 'string: 1' }]);
    assert.match(await unwritten('invalid', 'LPUSH app:a x'), /WRONGTYPE/);
    assert.match(await unwritten('invalid', 'SET app:a'), /wrong number/);
    assert.deepEqual(await state(), unchanged);
    await write('MSET app:a other app:b other');
  });

  test('each write is undone exactly, also after a reload, and so is each undo', async () => {
    await lua(`redis.call('SET', 'app:s', '10', 'EX', 9000) redis.call('SET', 'app:\\255', '\\0\\1') redis.call('RPUSH', 'app:l', 'a', 'b', 'c')
      for i = 1, 600 do redis.call('HSET', 'app:h', 'f' .. i, i) redis.call('SADD', 'app:t', 'm' .. i) end
      redis.call('ZADD', 'app:z', 0.1, 'a', 2, 'b') redis.call('XADD', 'app:x', '1-1', 'a', 'b')`);
    const commands = [
      'SET app:s new',
      'SET app:new v EX 5000',
      'SET app:h v',
      'INCRBY app:s 5',
      'EXPIRE app:h 5000',
      'PERSIST app:s',
      'DEL app:s app:h app:s app:none app:\\xff',
      'RENAME app:h app:l',
      'HSET app:h f1 \\x00',
      'HDEL app:h f2',
      'LPOP app:l 3',
      'LMOVE app:l app:m LEFT RIGHT',
      'SMOVE app:t app:u m1',
      'ZADD app:z 3 a',
      'XADD app:x 2-1 c d',
      'GETDEL app:s',
    ];
    const original = await state();
    for (const command of commands) {
      const change = await write(command, { escaped: true });
      const changed = await state();
      assert.notDeepEqual(changed, original, command);
      await cli('DEBUG', 'RELOAD');
      const redone = await undo(await undo(change));
      assert.deepEqual(await state(), changed, command);
      await undo(redone);
      assert.deepEqual(await state(), original, command);
    }
    for (const idle of ['SETNX app:h v', 'RENAMENX app:s app:h', 'RENAMENX app:s app:\\xff'])
      await undo(await write(idle, { escaped: true }));
    assert.deepEqual(await state(), original);
  });

  test('undo refuses keys that changed since, and can skip them', async () => {
    await cli('MSET', 'app:a', 'old', 'app:b', 'old');
    const change = await write('MSET app:a new app:b new');
    await cli('SET', 'app:b', 'theirs');
    const args = { chain_id, change_id: change.change_id };
    assert.match(await world.refused('conflict', 'change_undo', args), /since: app:b\./);
    await cli('SET', 'app:b', 'new', 'EX', 5000);
    await world.refused('conflict', 'change_undo', args);
    const stranger = await world.chain({ scope: ['redis:else:'] });
    await world.refused('out_of_scope', 'change_undo', { ...args, chain_id: stranger });
    world.write('.env', `REDIS_SOCKET=${socket}\nREDIS_PASSWORD=${PASSWORD}\n`);
    assert.match(await world.refused('conflict', 'change_undo', args), /now uses/);
    world.write('.env', dotenv);
    await undo(change, { skip: ['app:b'], dry_run: true });
    assert.equal(await cli('GET', 'app:a'), 'new');
    await undo(change, { skip: ['app:b'] });
    assert.equal(await cli('MGET', 'app:a', 'app:b'), 'old\nnew');
    const shown = await world.call('change_read', { change_id: change.change_id });
    assert.equal(shown.summary, 'redis_write MSET app:a new app:b new');
    assert.equal(shown.keys[0].before, 'string: old');
  });

  test('several changes are undone together, and a key that ran out is no conflict', async () => {
    await cli('SET', 'app:a', 'old');
    const original = await state();
    const first = await write('APPEND app:a er');
    await write('SET app:a x', { db: 1 });
    await write('PEXPIRE app:a 1');
    await waitFor('the expiry', async () => (await cli('EXISTS', 'app:a')) === '0');
    await world.call('change_undo', { chain_id, to: first.change_id });
    assert.deepEqual(await state(), original);
  });

  test('a flush needs its word, and is saved or refused', async () => {
    const all = { chain_id: await world.chain({ scope: ['redis:'] }) };
    await lua(
      `for i = 1, 3000 do redis.call('SET', 'k' .. i, i) end redis.call('SELECT', 1) redis.call('SET', 'sess:a', 1, 'EX', 5000)`,
    );
    const original = await state();
    assert.match(await unwritten('refused', 'FLUSHALL', { ...all, confirm: 'FLUSHDB' }), /"confirm": "FLUSHALL"/);
    assert.equal((await write('FLUSHDB', { ...all, dry_run: true })).keys_omitted, 2950);
    const one = await write('FLUSHDB', { ...all, db: 1, confirm: 'FLUSHDB' });
    assert.doesNotMatch(JSON.stringify(one), /sess:a/);
    assert.equal(await cli('DBSIZE'), '3000');
    await undo(one, all);
    const both = await write('FLUSHALL', { ...all, confirm: 'FLUSHALL' });
    assert.equal(await lua(EVERYTHING), '');
    await undo(both, all);
    assert.deepEqual(await state(), original);

    await cli('DEBUG', 'POPULATE', 20000);
    await unwritten('too_large', 'FLUSHDB', { ...all, confirm: 'FLUSHDB' });
    await cli('SETRANGE', 'app:huge', 20 << 20, 'x');
    await unwritten('too_large', 'DEL app:huge');
    assert.equal(await cli('DBSIZE'), '23001');
  });

  test('megabytes of keys, and a key without a name, are put back', async () => {
    const all = { chain_id: await world.chain({ scope: ['redis:'] }) };
    await cli('SET', '', 'nameless');
    await cli('CONFIG', 'SET', 'rdbcompression', 'no');
    await cli('DEBUG', 'POPULATE', 10, 'large', 500_000);
    const original = await state();
    const undone = await undo(await write('FLUSHDB', { ...all, confirm: 'FLUSHDB' }), all);
    assert.deepEqual(await state(), original);
    await undo(await undo(undone, all), all);
    assert.deepEqual(await state(), original);
  });

  test('nothing is written if the keys cannot be saved, or are touched meanwhile', async () => {
    await write('SET app:a old');
    renameSync(world.store + '/v1', world.store + '/away');
    writeFileSync(world.store + '/v1', '');
    await unwritten('backup_failed', 'DEL app:a');
    rmSync(world.store + '/v1');
    renameSync(world.store + '/away', world.store + '/v1');
    assert.equal(await cli('GET', 'app:a'), 'old');

    when('up', 'MULTI', () => {
      relay.pause('up');
      cli('SET', 'app:a', 'theirs').then(() => relay.resume());
    });
    await unwritten('conflict', 'DEL app:a');
    assert.equal(await cli('GET', 'app:a'), 'theirs');
  });

  test('a connection cut around EXEC is settled from the keys', async () => {
    await cli('SET', 'app:n', 1);
    const latest = async () => (await world.call('change_read')).changes.at(-1);
    const earlier = await latest();
    when('up', 'EXEC', () => relay.cut());
    await unwritten('outcome_unknown', 'INCR app:n');
    assert.deepEqual(await latest(), earlier);

    when('down', 'QUEUED', () => relay.cut());
    await unwritten('outcome_unknown', 'INCR app:n');
    await world.restart({ signal: 'SIGKILL' });
    const change = await latest();
    assert.equal(change.state, 'applied');
    assert.equal(await cli('GET', 'app:n'), '2');
    await undo(change);
    assert.equal(await cli('GET', 'app:n'), '1');
  });

  test('a transaction that is left open is ended before its change is dropped', async () => {
    await cli('SET', 'app:n', MARKER);
    const earlier = await world.call('change_read');
    let name;
    relay.onData = (_, chunk) => {
      name ??= chunk.toString().match(/chg_\w+/)?.[0];
      if (chunk.includes('EXEC')) relay.cut();
    };
    await unwritten('outcome_unknown', 'DEL app:n');
    // It stands for that connection, had Redis not heard that it closed.
    const lost = connect(socket)
      .on('error', () => {})
      .resume();
    lost.write(`AUTH ${PASSWORD}\r\nCLIENT SETNAME ${name}\r\nMULTI\r\nDEL app:n\r\n`);
    await waitFor('the transaction', async () => /name=chg_.* multi=1/.test(await cli('CLIENT', 'LIST')));
    assert.deepEqual(await world.call('change_read'), earlier);
    assert.doesNotMatch(await cli('CLIENT', 'LIST'), /name=chg_/);
    assert.equal(await cli('GET', 'app:n'), MARKER);
  });

  test('Redis is reached by socket, URL and TLS, and a failure says why', async () => {
    await cli('-n', 1, 'SET', 'k', 'v');
    for (const text of [
      `REDIS_SOCKET=${socket}\nREDIS_DB=1\nREDIS_PASSWORD=${PASSWORD}`,
      `REDIS_URL=redis://default:${PASSWORD}@127.0.0.1:${relay.port}/1`,
      `REDIS_URL=rediss://:${PASSWORD}@localhost:${tlsPort}/1`,
    ]) {
      world.write('.env', text);
      assert.equal(await read('GET k'), 'v');
    }
    const failures = [
      [`REDIS_URL=rediss://:${PASSWORD}@127.0.0.1:${tlsPort}`, /certificate/],
      [`REDIS_URL=redis://127.0.0.1:${tlsPort}`, /rediss:/],
      [`REDIS_SOCKET=${socket}`, /wants a password/],
      [`REDIS_SOCKET=${socket}\nREDIS_PASSWORD=wrong`, /refused the application's login/],
      [`REDIS_HOST=127.0.0.1\nREDIS_PORT=${await freePort()}`, /Connection refused/],
    ];
    for (const [text, expected] of failures) {
      world.write('.env', text);
      assert.match(await unread('unreachable', 'DBSIZE'), expected);
    }
    const files = readdirSync(world.state, { withFileTypes: true }).filter((entry) => entry.isFile());
    for (const { name } of files) assert.ok(!readFileSync(join(world.state, name)).includes(PASSWORD), name);
  });
});
