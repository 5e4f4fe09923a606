// OpenCode, told by a scripted model to write one file.
import assert from 'node:assert/strict';
import { finished } from '../measure.mjs';
import { folderAnd, makeSources } from './site.mjs';

const fileOf = ({ world, scale }) => world.path(`${scale}/made.txt`);

const row = {
  tool: 'agent_run',
  scope: folderAnd('agent'),
  setup: makeSources,
  args(it) {
    it.model.steps = [{ tool: 'write', args: { filePath: fileOf(it), content: `${it.serial}` } }, 'Done.'];
    return { cwd: `${it.scale}`, task: `Write ${it.serial}.` };
  },
  async check(result, it) {
    assert.equal((await finished(it.call, result)).exit_code, 0);
    assert.equal(it.world.read(fileOf(it)), `${it.serial}`);
  },
};

export const AGENT_ROWS = [
  { ...row, size: 'to its job_id, 1,000 files in scope' },
  { ...row, size: 'to its end', waits: true },
];
