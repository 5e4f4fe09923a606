// What the tests of docs/limits.md share: a cap on memory, and one way to try a limit from both sides.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { SANITIZED } from './build.mjs';
import { textOf } from './client.mjs';
import { forgetPeak, usageOf } from './usage.mjs';

export const [KIB, MIB, GIB] = [2 ** 10, 2 ** 20, 2 ** 30];

/** Far more than any test needs on a loaded machine. It turns a hang into a failure. */
export const PATIENCE = { timeout: 120_000 };

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const letters = (count) => 'a'.repeat(count);

/** The gateway's children. In a world on the host `local`, that is its runner. */
function runnersOf(world) {
  const tasks = `/proc/${world.gateway.pid}/task`;
  const childrenOf = (task) => {
    try {
      return readFileSync(`${tasks}/${task}/children`, 'utf8').match(/\d+/g) ?? [];
    } catch {
      return []; // the thread has ended
    }
  };
  return readdirSync(tasks).flatMap(childrenOf).map(Number);
}

/** Runs `action`, during which neither the gateway nor its runner may grow by more than `mib`, unless sanitized. */
export async function within(world, mib, action) {
  const watched = [world.gateway.pid, ...runnersOf(world)].map((pid) => {
    forgetPeak(pid);
    return { pid, start: usageOf(pid).peak };
  });
  const outcome = await action();
  for (const { pid, start } of SANITIZED ? [] : watched) {
    const growth = usageOf(pid).peak - start;
    const name = pid === world.gateway.pid ? 'gateway' : 'runner';
    assert.ok(growth <= mib, `the ${name} grew by ${growth.toFixed(0)} MiB, which is more than ${mib}`);
  }
  return outcome;
}

/** The text of a tool's refusal, or null if it succeeded. */
export async function refusalOf(assistant, tool, args) {
  const result = await assistant.raw(tool, args);
  return result.isError ? textOf(result) : null;
}

/**
 * One test for each row of [what, most, far, refusal, attempt, options]. `attempt(amount)` gives null if that amount
 * is taken, or else the reason. It must take `most`, and refuse both `far` and one more than `most`.
 * Options: `over`, in place of that one more; `mib`, the memory that a refusal may cost.
 */
export function testLimits(world, rows) {
  for (const [what, most, far, refusal, attempt, { over = most + 1, mib = 32 } = {}] of rows)
    test(what, PATIENCE, async () => {
      for (const amount of [far, over]) {
        const text = await within(world, mib, () => attempt(amount));
        assert.match(text ?? `${amount} was taken`, refusal);
        assert.ok(text.length < 1000, 'a refusal does not repeat its input');
      }
      assert.equal(await attempt(most), null);
    });
}
