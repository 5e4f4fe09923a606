import { setTimeout as sleep } from 'node:timers/promises';

const LONGEST_PAUSE_MS = 100;

/** Returns the first truthy result of `probe`. The time limit is generous, since it matters only when a test fails. */
export async function waitFor(what, probe, { timeout = 60_000 } = {}) {
  const deadline = Date.now() + timeout;
  for (let pause = 5; Date.now() < deadline; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
    const result = await probe();
    if (result) return result;
    await sleep(pause);
  }
  throw new Error(`Gave up waiting for ${what} after ${timeout} ms.`);
}
