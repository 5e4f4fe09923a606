// The SSH link is cut while the runner stands at each step of a change.
import { after, test } from 'node:test';
import { CHANGES, Crashes } from '../support/crashes.mjs';

const crashes = await Crashes.start({ relay: true });
after(() => crashes.world.close());

for (const change of Object.keys(CHANGES))
  test(`nothing is lost if the link is cut at any step of ${change}`, () => crashes.strikeEveryStep(change, 'link'));
