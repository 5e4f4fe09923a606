// The limits on a skill, both one that the owner adds and one that lies in the project.
import { rmSync, truncateSync } from 'node:fs';
import { after, describe } from 'node:test';
import { GIB, KIB, letters, MIB, testLimits, times } from '../support/limits.mjs';
import { startWorld } from '../support/world.mjs';

const world = await startWorld({ local: true });
after(() => world.close());

const FRONT = 'name: tried\ndescription: Use when asked.\n';
const skillText = (more = '') => `---\n${FRONT}${more}---\nSteps\n`;

async function skills(...args) {
  const { status, stderr } = await world.jisr(['skills', ...args]);
  return status === 0 ? null : stderr;
}

for (const [origin, folder, load] of [
  ["the owner's skill", `${world.dir}/tried`, async (from) => (await skills('add', from)) ?? skills('remove', 'tried')],
  ["the project's skill", world.path('.claude/skills/tried'), () => skills('trust', 'tried')],
])
  describe(origin, () => {
    async function attempt(text, fill) {
      rmSync(folder, { recursive: true, force: true });
      world.write(`${folder}/SKILL.md`, text);
      fill?.();
      return load(folder);
    }
    const stretch = (path, size) => truncateSync(`${folder}/${path}`, size);
    const front = (size) => attempt(skillText(`${'more: '.padEnd(size - FRONT.length - 1, 'a')}\n`));
    const nesting = (depth) => attempt(skillText(`more: ${'['.repeat(depth)}${']'.repeat(depth)}\n`));
    const aliases = (kib) => attempt(skillText(`one: &a ${letters(KIB)}\nmore: [${times(kib - 1, () => '*a')}]\n`));
    const text = (size) => attempt(skillText().padEnd(MIB, 'a'), () => stretch('SKILL.md', size));
    const files = (count) => attempt(skillText(), () => times(count - 1, (n) => world.write(`${folder}/${n}`, '')));
    const bytes = (size) =>
      attempt(skillText(), () => {
        world.write(`${folder}/data`, '');
        stretch('data', size - skillText().length);
      });

    testLimits(world, [
      ['front matter', 64 * KIB, MIB - KIB, /64 KiB/, front],
      ['nesting of front matter', 32, 30_000, /32/, nesting],
      ['front matter in KiB, with aliases expanded', 250, 20_000, /256 KiB/, aliases, { over: 257 }],
      ['SKILL.md', MIB, 64 * GIB, /1 MiB|1024 KiB/, text],
      ['files', 512, 3000, /512 files.*Move/, files],
      ['bytes', 16 * MIB, 64 * GIB, /16 MiB/, bytes],
    ]);
  });
