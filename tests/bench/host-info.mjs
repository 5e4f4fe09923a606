// host_info through MCP and SSH, against its slowest probe: first the sample of processes, then three slow sites.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { withoutServices } from '../support/docker.mjs';
import { startWorld } from '../support/world.mjs';
import { median } from './lib/measure.mjs';

const ROUNDS = Number(process.env.ROUNDS ?? 15);
const SITE_MS = 400;

const server = createServer((request, response) => setTimeout(() => response.end(), SITE_MS)).listen(0, '127.0.0.1');
await once(server, 'listening');
const sites = ['a', 'b', 'c'].map((path) => `http://127.0.0.1:${server.address().port}/${path}`).join();

async function measure(env) {
  const world = await startWorld(
    withoutServices({ env, files: { '.env': 'DATABASE_URL=sqlite:///shop.sqlite\n', 'shop.sqlite': '' } }),
  );
  try {
    await world.call('host_info');
    const samples = [];
    while (samples.length < ROUNDS) {
      const start = performance.now();
      const info = await world.call('host_info');
      const call = Math.round(performance.now() - start);
      const slowest = Math.max(info.slowest.ms, ...(info.sites ?? []).map(({ ms }) => ms));
      samples.push({ call, slowest, beyond: call - slowest });
    }
    const column = (key) => samples.map((sample) => sample[key]);
    const medians = Object.keys(samples[0]).map((key) => [key, median(column(key))]);
    return { ...Object.fromEntries(medians), 'most beyond': Math.max(...column('beyond')) };
  } finally {
    await world.close();
  }
}

console.log('Milliseconds, as medians. The aim is at most 50 beyond the slowest probe.');
console.table({ 'no sites': await measure({}), 'three slow sites': await measure({ MAIN_SITES: sites }) });
server.close();
