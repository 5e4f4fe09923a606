// Debian 12's kernel has Landlock ABI 2, which covers neither truncation nor signals.
import { after, before, describe } from 'node:test';
import { readOnlyCases, SITE } from '../support/read-only.mjs';
import { startVmWorld } from './world.mjs';

for (const user of ['root', 'deploy'])
  describe(`the read-only sandbox on Debian's kernel, as ${user}`, () => {
    let world;
    before(async () => (world = await startVmWorld({ user, setup: `${SITE}\nchown -R ${user}: .` })));
    after(() => world.close());
    readOnlyCases(
      () => world,
      (script) => world.guest(`cd ${world.root}\n${script}`),
    );
  });
