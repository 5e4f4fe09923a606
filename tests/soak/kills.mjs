// Kills the runner, the link and the gateway at random steps of random changes, and sometimes the recovery too.
// Usage: node tests/soak/kills.mjs [COUNT [SEED]]
import { CHANGES, Crashes } from '../support/crashes.mjs';
import { seeded } from '../support/seeded.mjs';

const count = Number(process.argv[2] ?? 1000);
const seed = process.argv[3] ?? String(Date.now());
const RECOVERY_STEPS = 16;
console.log(`${count} kills, seed ${seed}`);

const random = seeded(seed);
const crashes = await Crashes.start({ relay: true });
try {
  const steps = {};
  for (const change of Object.keys(CHANGES)) steps[change] = await crashes.rehearse(change);
  let stood = 0;
  for (let kill = 1; kill <= count; kill++) {
    const change = random.pick(Object.keys(CHANGES));
    const victim = random.pick(['runner', 'link', 'gateway']);
    const again = victim === 'runner' && random.below(2) ? random.below(RECOVERY_STEPS) : undefined;
    if (await crashes.strike(change, victim, random.below(steps[change]), again)) stood++;
    if (kill % 100 === 0 || kill === count)
      console.log(`${kill} kills: ${stood} changes stood and were undone, ${kill - stood} left no trace`);
  }
} finally {
  await crashes.world.close();
}
