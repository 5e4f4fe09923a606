// Real MariaDB and PostgreSQL servers in a scratch folder, on a loopback port and a socket; and a SQLite file.
// Each has the database "shop", which the account "app" owns, and an admin.
import { chmodSync, chownSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isRoot, needsPrograms, skipUnless } from './needs.mjs';
import { freePort, isListening } from './ports.mjs';

export const DB_PASSWORD = 'p4ss-of-the-shop';
const NOBODY = 65534;
const POSTGRES = '/usr/lib/postgresql';

export const needsEngine = {
  mysql: needsPrograms('mariadbd', 'mariadb-install-db', 'mariadb'),
  postgres: skipUnless(existsSync(POSTGRES), 'PostgreSQL not found; "make packages" installs what tests need'),
  sqlite: needsPrograms('sqlite3'),
};

/** Neither server runs as root. */
function serverFolder(scratch, name) {
  const dir = scratch.folder(name);
  if (isRoot) chownSync(dir, NOBODY, NOBODY);
  return { dir, as: isRoot ? { uid: NOBODY, gid: NOBODY } : {} };
}

async function certificate(scratch, dir, as) {
  const [key, cert] = [join(dir, 'tls.key'), join(dir, 'tls.crt')];
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost'.split(' ');
  await scratch.output('openssl', [...args, '-keyout', key, '-out', cert], as);
  chmodSync(key, 0o600);
  return { key, cert };
}

const dotenv =
  (connection, port) =>
  (user = 'app') =>
    `DB_CONNECTION=${connection}\nDB_HOST=127.0.0.1\nDB_PORT=${port}\nDB_DATABASE=shop\nDB_USERNAME=${user}\nDB_PASSWORD=${DB_PASSWORD}\n`;

async function startMariadb(scratch, { tls }) {
  const port = await freePort();
  const { dir, as } = serverFolder(scratch, `mariadb-${port}`);
  const socket = join(dir, 'socket');
  const common = [
    '--no-defaults',
    `--datadir=${dir}/data`,
    '--innodb-log-file-size=8M',
    '--innodb-flush-method=nosync',
    `--tmpdir=${dir}`,
  ];
  await scratch.output(
    'mariadb-install-db',
    [...common, '--skip-test-db', '--auth-root-authentication-method=normal'],
    as,
  );
  const { key, cert } = tls ? await certificate(scratch, dir, as) : {};
  const secure = tls ? [`--ssl-key=${key}`, `--ssl-cert=${cert}`, '--require-secure-transport'] : [];
  const program = scratch.start(
    'mariadbd',
    [
      ...common,
      `--port=${port}`,
      '--bind-address=127.0.0.1',
      `--socket=${socket}`,
      '--character-set-server=utf8mb4',
      ...secure,
    ],
    as,
  );
  await program.ready(() => program.stderr.includes('ready for connections'));
  const client = (input, ...args) =>
    scratch.output(
      'mariadb',
      ['--no-defaults', '-uroot', '-S', socket, '-NB', '--default-character-set=utf8mb4', ...args],
      { input },
    );
  await client(
    `CREATE DATABASE shop; GRANT ALL ON shop.* TO app IDENTIFIED BY '${DB_PASSWORD}'; GRANT ALL ON *.* TO admin IDENTIFIED BY '${DB_PASSWORD}';`,
  );
  return { port, socket, cert, env: dotenv('mysql', port), sql: (input) => client(input, 'shop') };
}

async function startPostgres(scratch, { tls }) {
  const port = await freePort();
  const { dir, as } = serverFolder(scratch, `postgres-${port}`);
  const bin = (name) => join(POSTGRES, readdirSync(POSTGRES).sort().at(-1), 'bin', name);
  await scratch.output(
    bin('initdb'),
    ['-D', `${dir}/data`, '-U', 'admin', '-E', 'UTF8', '--no-sync', '--auth=trust'],
    as,
  );
  const rules = join(dir, 'hba.conf');
  await scratch.output('tee', [rules], {
    input: `local all all trust\n${tls ? 'hostssl' : 'host'} all all 127.0.0.1/32 scram-sha-256\n`,
    ...as,
  });
  const { key, cert } = tls ? await certificate(scratch, dir, as) : {};
  const settings = [
    'listen_addresses=127.0.0.1',
    'fsync=off',
    'shared_buffers=16MB',
    'dynamic_shared_memory_type=mmap',
    `hba_file=${rules}`,
    ...(tls ? ['ssl=on', `ssl_key_file=${key}`, `ssl_cert_file=${cert}`] : []),
  ];
  const program = scratch.start(
    bin('postgres'),
    ['-D', `${dir}/data`, '-p', port, '-k', dir, ...settings.flatMap((setting) => ['-c', setting])],
    as,
  );
  await program.ready(() => program.stderr.includes('ready to accept connections') && isListening(port));
  const client = (input, user, database) =>
    scratch.output(bin('psql'), ['-XqAt', '-F\t', '-vON_ERROR_STOP=1', '-h', dir, '-p', port, '-U', user, database], {
      input,
    });
  await client(
    `CREATE ROLE app LOGIN PASSWORD '${DB_PASSWORD}'; ALTER ROLE admin PASSWORD '${DB_PASSWORD}'; CREATE DATABASE shop OWNER app;`,
    'admin',
    'postgres',
  );
  return {
    port,
    socket: join(dir, `.s.PGSQL.${port}`),
    cert,
    env: dotenv('pgsql', port),
    sql: (input) => client(input, 'app', 'shop'),
  };
}

function startSqlite(scratch) {
  const path = join(scratch.folder('sqlite'), 'shop.sqlite');
  return {
    path,
    env: () => `DB_CONNECTION=sqlite\nDB_DATABASE=${path}\n`,
    sql: (input) => scratch.output('sqlite3', ['-bail', '-tabs', '-cmd', '.timeout 5000', path], { input }),
  };
}

/**
 * `engine` is mysql, postgres or sqlite; with `tls` the server demands it. Returns { port, socket, path, cert },
 * env(user), the text of an application's .env, and sql(script), which answers in lines of tab-separated values.
 */
export function startDatabase(scratch, engine, options = {}) {
  return { mysql: startMariadb, postgres: startPostgres, sqlite: startSqlite }[engine](scratch, options);
}
