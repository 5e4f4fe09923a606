// The runner is killed before each call that changes a disk, and half-way through each write.
import { after, test } from 'node:test';
import { CHANGES, Crashes } from '../support/crashes.mjs';
import { waitFor } from '../support/wait.mjs';

const crashes = await Crashes.start({ local: true });
after(() => crashes.world.close());

for (const change of Object.keys(CHANGES))
  test(`nothing is lost if the runner dies at any step of ${change}`, () => crashes.strikeEveryStep(change, 'runner'));

for (const restart of [false, true])
  test(`a half-applied change is rolled back with no further call${restart ? ', after a restart' : ''}`, async () => {
    const { revive, isRolledBack } = await crashes.cutPower('an edit of three files, one in place');
    if (restart) await crashes.world.restart({ signal: 'SIGKILL' });
    revive();
    await waitFor('the rollback', () => {
      try {
        return isRolledBack();
      } catch {
        return false; // A file went away while the tree was being read.
      }
    });
  });
