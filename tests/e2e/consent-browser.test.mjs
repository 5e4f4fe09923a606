// Login, consent and approval in a real browser, which alone enforces the content policy and the cookie rules.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { after, before, describe, test } from 'node:test';
import { needsBrowser, seriousViolations, startBrowser } from '../support/browser.mjs';
import { Flow } from '../support/oauth.mjs';
import { startWorld } from '../support/world.mjs';

const MARKUP = '"><img src=x onerror=alert(1)></p><script>alert(2)</script>';

describe('in Chromium', needsBrowser, () => {
  let world, browser, client, port;

  before(async () => {
    [world, browser] = await Promise.all([startWorld({ local: true }), startBrowser()]);
    // Like a hosted client, the callback sends the browser on to yet another origin.
    client = createServer(({ url }, response) => {
      if (!url.startsWith('/callback')) return response.end('Connected');
      response.writeHead(302, { location: `http://127.0.0.1:${port}${url.replace('callback', 'done')}` }).end();
    });
    await once(client.listen(0, '127.0.0.1'), 'listening');
    port = client.address().port;
  });
  after(async () => {
    await browser.close();
    client.close();
    await world.close();
  });

  async function signInAt(url, colorScheme) {
    const { password } = world;
    const page = await browser.newPage({ colorScheme, viewport: { width: 375, height: 700 } });
    await page.goto(url);
    assert.deepEqual(await seriousViolations(page), []);
    await page.getByLabel('password').fill(password);
    await page.keyboard.press('Enter');
    await page.waitForURL(({ pathname }) => pathname !== '/login');
    return page;
  }

  async function assertSound(page) {
    assert.equal(await page.locator('main img, main script').count(), 0);
    assert.ok((await page.locator('main').innerText()).includes(MARKUP));
    assert.ok(await page.evaluate('document.documentElement.scrollWidth <= innerWidth'));
    assert.deepEqual(await seriousViolations(page), []);
  }

  test('consent reaches a callback that redirects again', async () => {
    const flow = new Flow(world, { redirect_uri: `http://localhost:${port}/callback` });
    await flow.register({ client_name: MARKUP });
    const page = await signInAt(flow.url({ state: MARKUP }), 'light');
    await assertSound(page);
    await page.getByRole('button', { name: 'Allow reading only' }).click();
    await page.waitForURL(/\/done/);
    const { searchParams } = new URL(page.url());
    assert.equal(searchParams.get('state'), MARKUP);
    assert.equal((await flow.exchange(searchParams.get('code'))).json.scope, 'read');
  });

  test('a faulty request goes from the login straight back to its client', async () => {
    const flow = new Flow(world, { redirect_uri: `http://localhost:${port}/callback` });
    await flow.register();
    assert.match((await signInAt(flow.url({ code_challenge: undefined }))).url(), /\/done\?error=invalid_request/);
  });

  test('a plan is shown as text, with what is invisible marked, and is approved with one tap', async () => {
    const chain_id = await world.chain({
      task: `أصلح تذييل الصفحة\n${MARKUP}`,
      scope: [`path:${world.root}`, 'shell', 'service:nginx'],
      checks: [{ command: `echo \u202eok\u200b ${'long'.repeat(40)}`, expect: MARKUP }],
      approve: false,
    });
    const page = await signInAt((await world.call('chain_status', { chain_id })).approval_url, 'dark');
    await assertSound(page);
    assert.deepEqual(await page.locator('mark').allInnerTexts(), ['U+202E', 'U+200B']);
    assert.match(await page.locator('li', { hasText: 'service:nginx' }).innerText(), /Cannot be undone/);
    await page.getByRole('button', { name: 'Approve' }).click();
    assert.match(await page.getByRole('status').innerText(), /approved/);
  });
});
