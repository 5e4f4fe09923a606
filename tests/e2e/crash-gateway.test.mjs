// The gateway is killed and started again while the runner stands at each step of a change.
import { after, test } from 'node:test';
import { CHANGES, Crashes } from '../support/crashes.mjs';

const crashes = await Crashes.start({ local: true });
after(() => crashes.world.close());

for (const change of Object.keys(CHANGES))
  test(`nothing is lost if the gateway dies at any step of ${change}`, () =>
    crashes.strikeEveryStep(change, 'gateway'));
