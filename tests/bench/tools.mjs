// The tools through each interface, at a usual size and at ten times that, on a real sshd, Redis and Chromium.
// tools-agent.mjs and tools-server.mjs time the rest, and lib/timing.mjs says how to pick rows.
import { withoutServices } from '../support/docker.mjs';
import { startRedis } from '../support/redis.mjs';
import { Scratch } from '../support/scratch.mjs';
import { makeCertificate, startSite } from '../support/web.mjs';
import { startWorld } from '../support/world.mjs';
import { LOCAL_ROWS } from './lib/rows/all.mjs';
import { ROUTES } from './lib/rows/web.mjs';
import { timeRows } from './lib/timing.mjs';

const scratch = new Scratch();
const certificate = makeCertificate(scratch.dir, 'bench', 30);
const [site, secureSite, redis] = [
  await startSite(ROUTES),
  await startSite({}, certificate),
  await startRedis(scratch),
];
const world = await startWorld(
  withoutServices({
    files: { '.env': redis.settings },
    env: { MAIN_SITES: `${site.url},${secureSite.url}`, JISR_FETCH_ALLOW: 'none' },
    processEnv: { SSL_CERT_FILE: certificate.file },
  }),
);

await timeRows(world, LOCAL_ROWS, { fixtures: { site, secureSite, redis } });
site.close();
secureSite.close();
await world.close();
await scratch.close();
