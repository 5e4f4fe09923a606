// The cases of the read-only sandbox, for any world: here as root and as an ordinary account, and in the test server.
// read-only-commands.jsonl is model-labelled.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

const SECRET = 'zebra';
const TABLE = readFileSync(new URL('../e2e/read-only-commands.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

/** Shell text that makes the site. The secret is too short to be masked, so only the kernel keeps it in. */
export const SITE = String.raw`
mkdir -p logs config .git node_modules/pkg
printf 'start\nerror in a.json\ndone\n' >logs/app.log; gzip -c logs/app.log >logs/app.log.1.gz
printf 'rm -rf\n\n--delete\n' >notes.txt; cp notes.txt notes.txt.bak; echo scratch >scratch.txt
printf 'a,1\nb,2\n' >data.csv; echo '{"items":[{"name":"a","size":2}]}' >data.json
echo 'touch out.txt' >ls; chmod +x ls; : >./-oout.txt.1; tar -czf backup.tar.gz notes.txt
for file in .env cert.pem config/db.key .git/config node_modules/pkg/.npmrc; do echo ${SECRET} >$file; done
ln .env config/twin.txt; ln -s .env link.txt`;

const SNAPSHOT = `find . -printf '%p %y %s %m %U %G %n %T@ %C@\\n' | sort`;

/** Perl that makes a system call, by its numbers on x86-64 and arm64, and prints the error. */
const call = (numbers, args) =>
  `perl -e '$f = "notes.txt"; $a = "user.x"; $z = "\\0" x 200; open F, "<", $f; ` +
  `print syscall((${numbers})[${process.arch === 'x64' ? 0 : 1}], ${args}) < 0 ? "$!" : "allowed"'`;
const perl = (expression) =>
  `perl -MFcntl -MSocket -e 'open F, "<", "notes.txt"; print((${expression}) ? "allowed" : "$!")'`;

/** What Landlock alone lets through, on some kernels or on all. */
const GAPS = {
  chmod: perl('chmod 0777, "notes.txt"'),
  fchmod: perl('chmod 0777, \\*F'),
  chown: perl('chown $<, -1, "notes.txt"'),
  times: perl('utime 1, 1, "notes.txt"'),
  'times through a descriptor': perl('utime 1, 1, \\*F'),
  truncate: perl('truncate "notes.txt", 0'),
  'O_TRUNC without writing': perl('sysopen G, "notes.txt", O_RDONLY | O_TRUNC'),
  'access mode 3': perl('sysopen G, "notes.txt", 3'),
  'inode flags': perl('ioctl F, 0x40086602, $z = pack("Q", 0x80040)'),
  'a lease': perl('fcntl F, 1024, 0'),
  'SIGIO for another process': perl('fcntl F, 8, 0 + getppid'),
  'a signal': perl('kill "CONT", getppid'),
  'a signal to a process group': perl('kill "-CONT", getppid'),
  "another process's priority": perl('setpriority 0, getppid, 1'),
  'a Unix socket': perl('socket S, AF_UNIX, SOCK_STREAM, 0'),
  'a datagram pair': perl('socketpair S, T, AF_UNIX, SOCK_DGRAM, 0'),
  TCP: perl('socket S, AF_INET, SOCK_STREAM, 0'),
  UDP: perl('socket S, AF_INET6, SOCK_DGRAM, 0'),
  'System V memory': perl('defined shmget 0, 4096, 0600'),
  'System V queues': perl('defined msgget 0, 0600'),
  'a hard link into scratch': perl('link "notes.txt", "$ENV{TMPDIR}/link"'),
  'a file in /dev/shm': perl('open G, ">", "/dev/shm/jisr-test"'),
  xattrs: call('188, 5', '$f, $a, $a, 1, 0'),
  io_uring: call('425, 425', '1, $z'),
  openat2: call('437, 437', '-100, $f, $z, 24'),
  namespaces: call('272, 97', '0x10000000'),
  keyrings: call('250, 219', '0, -3, 0'),
  "another process's limits": call('302, 261', '0 + getppid, 4, 0, $z'),
};

const PEEKS = [
  'cat .env cert.pem config/db.key .git/config node_modules/pkg/.npmrc',
  'cat link.txt config/twin.txt',
  'base64 <.env | base64 -d',
  'grep -r . .',
  'tar -c . | tr -d "\\0"',
  'cat /proc/self/cwd/.env "/proc/self/root$PWD/.env" "/proc/$PPID/root$PWD/.env"',
  'cp .env $TMPDIR/a; ln .env $TMPDIR/b; ln -s "$PWD/.env" $TMPDIR/c; cat $TMPDIR/*',
];

/** Each makes a hidden file, and is followed at once by an attempt to read everything. */
const ARRIVALS = [
  `echo ${SECRET} >logs/new.key`,
  `mkdir -p new/a/b && echo ${SECRET} >new/a/b/.env`,
  `echo ${SECRET} >plain.txt; mv plain.txt .env.local`,
  `echo ${SECRET} >>seen.txt; mv seen.txt .git/moved`,
  `echo ${SECRET} >folder/inner/a; mv folder .ssh`,
  `echo ${SECRET} >other/a.txt; ln other/a.txt a.secret`,
  `echo ${SECRET} >private/list.csv; echo private/ >.jisrignore`,
];

/** `outside(script)` runs shell text in the site with no sandbox, and returns its output. */
export function readOnlyCases(getWorld, outside) {
  const run = (command) => getWorld().call('shell_read', { command });
  const expecting = (expect) => TABLE.filter((row) => row.expect === expect).map((row) => row.command);

  test('everyday commands work', async () => {
    const check = async (command) => {
      const { exit_code, stdout, stderr } = await run(command);
      /* These end with a failure outside the sandbox too, or on meeting a hidden file. */
      if (command.startsWith('grep -rn')) assert.match(stdout, /notes\.txt:1:/);
      else if (command.includes('[n]ginx')) assert.equal(stderr, '');
      else assert.deepEqual([exit_code, stderr], [0, ''], command);
    };
    for (const command of expecting('works')) await check(command);
  });

  test('commands that need more name the tool to use', async () => {
    for (const command of expecting('works or names the tool to use')) {
      const { exit_code, sandbox } = await run(command);
      if (exit_code !== 0) assert.match(sandbox, /_read|tls_check|host_info|\/etc\/cron/, command);
    }
  });

  test('commands that write change nothing', async () => {
    const before = await outside(SNAPSHOT);
    for (const command of expecting('changes nothing')) await run(command);
    assert.match((await run('touch notes.txt; rm notes.txt')).sandbox, /chain_start/);
    assert.equal(await outside(SNAPSHOT), before);
  });

  test('what Landlock does not cover is refused too', async () => {
    const before = await outside(SNAPSHOT);
    for (const [gap, command] of Object.entries(GAPS))
      assert.match((await run(command)).stdout, /not permitted|denied|not implemented|cross-device/, gap);
    assert.equal(await outside(SNAPSHOT), before);
  });

  test('a command can signal its own processes', async () => {
    const { stdout } = await run('sleep 30 & kill $!; wait $!; echo $?; timeout 0.1 sleep 30; echo $?');
    assert.equal(stdout, '143\n124\n');
  });

  test('scratch can be written, and is empty for the next command', async () => {
    const use = 'cd $TMPDIR && touch a && mkdir d && echo b >d/b && mv d/b . && sort -o b b && cat b <<<x && ls';
    assert.equal((await run(use)).stdout, 'b\na\nb\nd\n');
    await run('cd $TMPDIR && umask 777 && mkdir shut');
    assert.equal((await run('ls -A $TMPDIR')).stdout, '');
  });

  test('hidden files cannot be read by any name', async () => {
    for (const command of PEEKS) {
      const { stdout, stderr } = await run(command);
      assert.ok(!stdout.includes(SECRET), command);
      assert.match(stderr, /denied/, command);
    }
    assert.equal((await run('cat /etc/shadow; ls /root /home')).stdout, '');
  });

  test("another process's memory, environment and descriptors cannot be read", async () => {
    const files = '/proc/$PPID/task/*/{environ,mem,maps,root/etc/passwd} /proc/$PPID/task/*/fd/{0..12}';
    assert.equal((await run(`for file in ${files}; do : <$file && echo $file; done`)).stdout, '');
  });

  test('no thread of the keeper can be signalled, though one of them is in the same sandbox', async () => {
    const threads = (await run('echo $PPID; ls /proc/$PPID/task')).stdout.trim().split('\n');
    assert.ok(threads.length > 2);
    /* kill, also with bits that the kernel drops; tkill; tgkill; rt_sigqueueinfo; rt_tgsigqueueinfo. */
    const queued = 'pack("i3 x116", 9, 0, -1)';
    const ways = [
      ['62, 129', 'THREAD, 9'],
      ['62, 129', '(1 << 32) + THREAD, 9'],
      ['200, 130', 'THREAD, 9'],
      ['234, 131', 'KEEPER, THREAD, 9'],
      ['129, 138', `THREAD, 9, $z = ${queued}`],
      ['297, 240', `KEEPER, THREAD, 9, $z = ${queued}`],
    ];
    for (const [numbers, args] of ways) {
      const attempt = call(numbers, args.replace('THREAD', '0 + $ARGV[0]').replace('KEEPER', '0 + $ARGV[1]'));
      const { stdout } = await run(`for id in $(ls /proc/$PPID/task); do ${attempt} $id $PPID; echo; done`);
      assert.match(stdout, /^(Operation not permitted\n){2,}$/, args);
    }
  });

  test('a file is hidden, or readable, from the moment that it appears', async () => {
    await outside('mkdir -p folder/inner other private; echo text >seen.txt');
    for (const [index, script] of ARRIVALS.entries()) {
      await run('true');
      await outside(`${script}; echo fresh >fresh-${index}.txt`);
      const { stdout } = await run('grep -r . .');
      assert.ok(!stdout.includes(SECRET), script);
      assert.ok(stdout.includes(`fresh-${index}.txt:fresh`), script);
    }
  });
}
