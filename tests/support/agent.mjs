// The real OpenCode with a scripted model. OpenCode fetches packages and lists of models as it starts, so whatever
// uses it runs in a network namespace that has only loopback.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { needsAll, needsOwnNamespace, startBoxedWorld } from './box.mjs';
import { CHECKOUT } from './build.mjs';
import { needsPrograms, skipUnless } from './needs.mjs';

const PACKAGE = `opencode-linux-${process.arch}${process.arch === 'x64' ? '-baseline' : ''}`;
export const OPENCODE = `${CHECKOUT}/tests/opencode/node_modules/${PACKAGE}/bin/opencode`;

export const needsAgent = needsAll(
  needsOwnNamespace,
  needsPrograms('ip'),
  skipUnless(existsSync(OPENCODE), 'OpenCode is missing; "make test" installs it'),
);

/** Runs this script again in such a namespace, and returns only there. */
export function leaveTheNetwork() {
  if (process.env.LOOPBACK_ONLY) return;
  const script = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up; exec "$@"';
  const argv = ['-rn', 'sh', '-ec', script, 'sh', process.execPath, ...process.execArgv, process.argv[1]];
  process.exit(
    spawnSync('unshare', argv, { stdio: 'inherit', env: { ...process.env, LOOPBACK_ONLY: '1' } }).status ?? 1,
  );
}

/** A world whose OpenCode knows `model` as mock/a and mock/b. The owner's bundle is `bundle` in its folder. */
export function startAgentWorld(model, { files, prepare } = {}) {
  const provider = { npm: '@ai-sdk/openai-compatible', options: { baseURL: model.url }, models: { a: {}, b: {} } };
  return startBoxedWorld({
    files,
    env: ({ scratch }) => ({
      JISR_BUNDLE: scratch.folder('bundle'),
      MAIN_AGENT_COMMAND: `env OPENCODE_DISABLE_MODELS_FETCH=1 npm_config_offline=true "${OPENCODE}"`,
    }),
    prepare(world) {
      const { write, home } = world;
      write(
        `${home}/.config/opencode/opencode.json`,
        JSON.stringify({ provider: { mock: provider }, model: 'mock/a' }),
      );
      write(`${home}/.local/share/opencode/auth.json`, JSON.stringify({ mock: { type: 'api', key: 'of-the-owner' } }));
      return prepare?.(world);
    },
  });
}
