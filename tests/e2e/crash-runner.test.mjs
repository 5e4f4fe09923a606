// The runner is killed before each call that changes a disk, and half-way through each write.
import { after, test } from 'node:test';
import { CHANGES, Crashes } from '../support/crashes.mjs';

const crashes = await Crashes.start({ local: true });
after(() => crashes.world.close());

for (const change of Object.keys(CHANGES))
  test(`nothing is lost if the runner dies at any step of ${change}`, () => crashes.strikeEveryStep(change, 'runner'));
