// A real Redis on loopback, which ends with its world.
import { freePort } from './ports.mjs';

/** Returns { settings, cli }: the lines of an application's .env that lead to it, and a way to ask it directly. */
export async function startRedis(scratch) {
  const port = String(await freePort());
  const options = ['--bind', '127.0.0.1', '--port', port, '--save', '', '--enable-debug-command', 'local'];
  const server = scratch.start('redis-server', options);
  await server.ready(() => /ready to accept/i.test(server.stdout));
  return {
    settings: `REDIS_HOST=127.0.0.1\nREDIS_PORT=${port}\n`,
    cli: async (...args) => (await scratch.output('redis-cli', ['-p', port, ...args.map(String)])).trim(),
  };
}
