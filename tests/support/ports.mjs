// Loopback ports that no other test, in any process, will be given while this process lives.
import { randomInt } from 'node:crypto';
import { connect, createServer } from 'node:net';

// Below the kernel's range for outgoing connections, so that a server can restart on its port, and above the ports
// that browsers refuse.
const FIRST_PORT = 11_000;
const LAST_PORT = 32_000;

function tryListen(address) {
  return new Promise((resolve, reject) => {
    const server = createServer();
    server.once('error', (error) => (error.code === 'EADDRINUSE' ? resolve(null) : reject(error)));
    server.listen(address, () => resolve(server.unref()));
  });
}

export async function freePort() {
  for (;;) {
    const port = randomInt(FIRST_PORT, LAST_PORT);
    // An abstract socket is a machine-wide lock that the kernel releases with its holder.
    if (!(await tryListen({ path: `\0jisr-test-port-${port}` }))) continue;
    const probe = await tryListen({ host: '127.0.0.1', port });
    if (!probe) continue;
    await new Promise((resolve) => probe.close(resolve));
    return port;
  }
}

export function isListening(port) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => {
      socket.destroy();
      resolve(true);
    });
    socket.once('error', () => resolve(false));
  });
}
