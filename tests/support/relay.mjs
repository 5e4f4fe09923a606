// A TCP relay on loopback that stands for the network: it can be slow, stall or break, and it counts round trips.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { freePort } from './ports.mjs';

class Relay {
  /** How often the traffic has changed direction. One round trip is two turns. */
  turns = 0;
  connections = 0;
  bytes = { up: 0, down: 0 };
  /** Called with ('up' | 'down', chunk) before each chunk is passed on. It may call cut(), which loses the chunk. */
  onData = null;

  #server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => this.#accept(client));
  #sockets = new Set();
  #paused = new Set();
  #direction = null;
  #targetPort;

  constructor(targetPort, rtt) {
    this.#targetPort = targetPort;
    this.rtt = rtt;
  }

  async listen() {
    this.port = await freePort();
    await once(this.#server.listen(this.port, '127.0.0.1'), 'listening');
  }

  /** Breaks every open connection. New ones are still accepted. */
  cut() {
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Holds traffic back, as a dead network would: 'up' (to the server), 'down', or by default both. */
  pause(direction) {
    this.#paused = new Set(direction ? [direction] : ['up', 'down']);
  }

  resume() {
    this.#paused.clear();
    for (const socket of this.#sockets) socket.resume();
  }

  /** Refuses connections from now on. */
  close() {
    this.#server.close();
    this.cut();
  }

  #accept(client) {
    const server = connect({ host: '127.0.0.1', port: this.#targetPort, noDelay: true, allowHalfOpen: true });
    this.connections++;
    this.#forward(client, server, 'up');
    this.#forward(server, client, 'down');
  }

  #forward(from, to, direction) {
    const travel = delayLine();
    this.#sockets.add(from);
    from.on('close', () => this.#sockets.delete(from));
    from.on('error', () => to.destroy());
    from.on('end', () => travel(this.rtt / 2, () => to.end()));
    from.on('data', (chunk) => {
      if (this.#paused.has(direction)) return from.pause().unshift(chunk);
      this.onData?.(direction, chunk);
      if (direction !== this.#direction) this.turns++;
      this.#direction = direction;
      this.bytes[direction] += chunk.length;
      travel(this.rtt / 2, () => to.destroyed || to.write(chunk));
    });
  }
}

/** Runs each action after its delay, and never out of order. */
function delayLine() {
  const queue = [];
  const next = () => queue.shift()();
  return (ms, action) => {
    queue.push(action);
    if (ms > 0) setTimeout(next, ms);
    else next();
  };
}

/** `rtt` is the added round-trip time in milliseconds; it may be changed later. */
export async function startRelay(targetPort, { rtt = 0 } = {}) {
  const relay = new Relay(targetPort, rtt);
  await relay.listen();
  return relay;
}
