// Commands, skills' scripts and jobs.
import assert from 'node:assert/strict';
import { finished } from '../measure.mjs';
import { makeSources } from './site.mjs';

const scope = ({ scale }) => [`path:${scale}/src`, 'shell', 'db:skip-backup'];
const print = (scale) => `yes 'a line of output' | head -c ${100_000 * scale}`;
const background = ({ call, chain_id }, command) =>
  call('shell_run', { chain_id, command, background: true, again: true });

function assertStamped({ change_id }, { world, scale, serial }) {
  assert.ok(change_id);
  assert.equal(world.read(`${scale}/src/stamp`), `${serial}\n`);
}

export const COMMAND_ROWS = [
  {
    tool: 'shell_read',
    size: '100 KB of output',
    args: ({ scale }) => ({ command: print(scale) }),
    check: ({ stdout, truncated }) => assert.ok(stdout.startsWith('a line of output\n') && truncated),
  },
  {
    tool: 'shell_run',
    size: '1,000 files in scope',
    scope,
    setup: makeSources,
    args: ({ scale, serial }) => ({ command: `echo ${serial} >${scale}/src/stamp` }),
    check: assertStamped,
  },
  {
    tool: 'skill_run',
    size: '1,000 files in scope, 5 in the skill',
    scope,
    async setup(it) {
      const { world, scale } = it;
      const skill = `.claude/skills/stamp-${scale}`;
      makeSources(it);
      world.write(`${skill}/SKILL.md`, `---\nname: stamp-${scale}\ndescription: Stamps a file.\n---\nRun it.\n`);
      world.write(`${skill}/stamp.sh`, '#!/bin/sh\necho "$1" >"$2"\n');
      for (let n = 2; n < 5 * scale; n++) world.write(`${skill}/${n}.md`, 'A note.\n'.repeat(200));
      await world.gateway.output(['skills', 'trust', `stamp-${scale}`]);
    },
    args: ({ world, scale, serial }) => ({
      skill: `stamp-${scale}`,
      script: 'stamp.sh',
      args: [`${serial}`, world.path(`${scale}/src/stamp`)],
    }),
    check: assertStamped,
  },
  {
    tool: 'job_read',
    size: '100 KB of output',
    scope: () => ['shell', 'db:skip-backup'],
    async args(it) {
      const started = await background(it, print(it.scale));
      await finished(it.call, started);
      return { job_id: started.job_id, chain_id: undefined };
    },
    check: ({ state, size }, { scale }) => assert.deepEqual([state, size], ['finished', 100_000 * scale]),
  },
  {
    tool: 'job_stop',
    size: '3 processes',
    scope: () => ['shell', 'db:skip-backup'],
    async args(it) {
      const { job_id } = await background(it, `for n in $(seq ${3 * it.scale}); do sleep 60 & done; echo up; wait`);
      await it.call('job_read', { job_id, offset: 0, wait_s: 45 });
      return { job_id };
    },
    check: ({ state }) => assert.equal(state, 'stopped'),
  },
];
