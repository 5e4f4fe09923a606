// Each call that changes a disk fails in turn.
import { after, test } from 'node:test';
import { CHANGES, Crashes } from '../support/crashes.mjs';

const crashes = await Crashes.start({ local: true });
after(() => crashes.world.close());

for (const change of Object.keys(CHANGES))
  test(`nothing is lost if the disk fails at any step of ${change}`, () => crashes.strikeEveryStep(change, 'disk'));
