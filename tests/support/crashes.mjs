// Strikes a change at one of its steps, and checks that nothing is lost. See faulty-runner.c.
import assert from 'node:assert/strict';
import { linkSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { BUILD } from './build.mjs';
import { textOf } from './client.mjs';
import { describeTree } from './tree.mjs';
import { waitFor } from './wait.mjs';
import { startWorld } from './world.mjs';

const NEVER = 255;
const edit = (path) => ({ path: `app/${path}`, old: 'old', new: 'a newer' });

/** Each prepares what it needs through `call`, and returns the call to strike. */
export const CHANGES = {
  'a write': (_, mark) => ['file_write', { path: 'app/a', content: `whole new ${mark}\n` }],
  'an edit of three files, one in place': () => ['file_edit', { edits: ['a', 'linked', 'lib/b'].map(edit) }],
  'an undo of an edit, a move and a deletion': async (call) => {
    const first = await call('file_edit', { edits: ['lib/b'].map(edit) });
    await call('file_manage', { action: 'move', path: 'app/lib', to: 'app/moved' });
    await call('file_manage', { action: 'delete', path: 'app/a' });
    await call('file_manage', { action: 'symlink', path: 'app/lib', to: 'moved' });
    return ['change_undo', { to: first.change_id }];
  },
};

/** The letter for the runner's plan, and what the test does while the runner is paused. */
export const FAULTS = {
  runner: { letter: 'k' },
  disk: { letter: 'e' },
  link: { letter: 'p', strike: (world) => world.relay.cut() },
  gateway: { letter: 'p', strike: (world) => world.restart({ signal: 'SIGKILL' }) },
};

export class Crashes {
  #trials = 0;
  #outcomes = {};

  static async start(options) {
    const crashes = new Crashes();
    const runner = (world) => join(world.dir, 'faulty-runner');
    const prepare = (world) => symlinkSync(join(BUILD, 'tests/faulty-runner'), runner(world));
    crashes.world = await startWorld({ ...options, prepare, env: (world) => ({ MAIN_RUNNER: runner(world) }) });
    crashes.planFile = `${runner(crashes.world)}.plan`;
    crashes.chain_id = await crashes.world.chain();
    await crashes.call('file_write', { path: 'first', content: 'The store is made now.' });
    return crashes;
  }

  call = (tool, args) => this.world.call(tool, { ...args, chain_id: this.chain_id, again: true });

  /** Runs a change undisturbed, to learn what it leads to. Returns how many steps it has. */
  async rehearse(name) {
    const [tool, args] = await this.#prepare(name);
    this.#plan([NEVER, 'k']);
    await this.call(tool, args);
    const steps = NEVER - readFileSync(this.planFile)[0];
    this.#plan();
    this.#outcomes[name] = this.#tree();
    return steps;
  }

  /** `again` is the step of the recovery at which the runner is killed, if it is. Returns whether the change stood. */
  async strike(name, fault, step, again) {
    const [tool, args] = await this.#prepare(name);
    const before = this.#tree();
    const known = await this.#latest();
    const where = `${fault} at step ${step} of ${name}`;

    const { letter, strike } = FAULTS[fault];
    this.#plan([step, letter], ...(again === undefined ? [] : [[again, 'k']]));
    const answer = this.world.raw(tool, { ...args, chain_id: this.chain_id, again: true }).catch(() => null);
    if (strike) {
      await waitFor('the pause', () => this.#struck());
      this.#assertWhole(before, this.#outcomes[name], where);
      await strike(this.world);
      this.#plan();
    }
    const reply = await answer;
    assert.ok(strike || this.#struck(), `there was no ${where}`);
    this.#plan();

    const latest = await this.#latest();
    const stood = latest.change_id !== known.change_id;
    assert.deepEqual(this.#tree(), stood ? this.#outcomes[name] : before, `the ledger disagrees after ${where}`);
    if (reply && !textOf(reply).startsWith('outcome_unknown'))
      assert.equal(!reply.isError, stood, `the reply is untrue after ${where}: ${textOf(reply)}`);
    if (stood) await this.call('change_undo', { change_id: latest.change_id });
    assert.deepEqual(this.#tree(), before, `the undo is wrong after ${where}`);
    return stood;
  }

  /** Kills the runner half-way through a change and keeps the next from starting, until `revive` is called. */
  async cutPower(name) {
    const steps = await this.rehearse(name);
    const runner = this.planFile.replace(/\.plan$/, '');
    const revive = () => renameSync(`${runner}.off`, runner);
    for (let step = steps - 1; step >= 0; step--) {
      const [tool, args] = await this.#prepare(name);
      const before = this.#tree();
      this.#plan([step, 'k']);
      renameSync(runner, `${runner}.off`);
      await this.world.raw(tool, { ...args, chain_id: this.chain_id, again: true });
      this.#plan();
      if (![before, this.#outcomes[name]].some((whole) => isDeepStrictEqual(this.#tree(), whole)))
        return { revive, isRolledBack: () => isDeepStrictEqual(this.#tree(), before) };
      revive();
      await this.#latest();
    }
    assert.fail(`no step of ${name} leaves it half done`);
  }

  /** Strikes each step in turn. */
  async strikeEveryStep(name, fault) {
    const outcomes = new Set();
    const steps = await this.rehearse(name);
    for (let step = 0; step < steps; step++) outcomes.add(await this.strike(name, fault, step));
    // A runner that is only cut off finishes its work; one that is struck itself must sometimes roll back.
    assert.ok(steps > 8 && outcomes.has(Boolean(FAULTS[fault].strike)));
  }

  /** Content differs in each trial, so that the store never has it already. */
  get #mark() {
    return `<${this.#trials}>`;
  }

  #tree() {
    return JSON.parse(JSON.stringify(describeTree(this.world.path('app'))).replaceAll(this.#mark, ''));
  }

  /** Even in mid-change, a file that is replaced by a rename is old or new. */
  #assertWhole(before, after, where) {
    const now = this.#tree();
    assert.ok(
      isDeepStrictEqual(now['/a'], before['/a']) || isDeepStrictEqual(now['/a'], after['/a']),
      `a is torn at ${where}`,
    );
  }

  #prepare(name) {
    this.#trials++;
    rmSync(this.world.path('app'), { recursive: true, force: true });
    for (const path of ['a', 'linked', 'lib/b']) this.world.write(`app/${path}`, `old ${path} ${this.#mark}\n`);
    linkSync(this.world.path('app/linked'), this.world.path('app/other-name'));
    return CHANGES[name](this.call, this.#mark);
  }

  #plan(...faults) {
    writeFileSync(`${this.planFile}~`, Buffer.from(faults.flatMap(([step, letter]) => [step, letter.charCodeAt(0)])));
    renameSync(`${this.planFile}~`, this.planFile);
  }

  #struck() {
    return readFileSync(this.planFile, 'latin1')[1] === '!';
  }

  /** The newest change, once none is pending. */
  async #latest() {
    return waitFor('the ledger to settle', async () => {
      const { changes } = await this.world.call('change_read', { chain_id: this.chain_id });
      return changes.every((change) => change.state !== 'pending') && changes.at(-1);
    });
  }
}
