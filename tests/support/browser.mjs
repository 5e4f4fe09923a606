// Debian's Chromium, which can reach nothing but loopback.
import { chromium } from 'playwright-core';
import { findProgram, needsPrograms } from './needs.mjs';

const PROGRAM = 'chromium-headless-shell';

export const needsBrowser = needsPrograms(PROGRAM);

export const startBrowser = () =>
  chromium.launch({
    executablePath: findProgram(PROGRAM),
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost'],
  });

/** What axe-core finds serious on the page as it stands. */
export async function seriousViolations(page) {
  await page.evaluate((await import('axe-core')).default.source);
  const { violations } = await page.evaluate('axe.run()');
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html)}`);
}
