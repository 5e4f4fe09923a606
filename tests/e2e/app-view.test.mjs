// The MCP Apps view of a chain: on the wire, and in Chromium behind the official bridge.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { needsAll } from '../support/box.mjs';
import { needsBrowser, seriousViolations, startBrowser } from '../support/browser.mjs';
import { clientFile, CLIENTS, needsClients } from '../support/clients.mjs';
import { waitFor } from '../support/wait.mjs';
import { startWorld } from '../support/world.mjs';

// What a host allows a view that declares no domains.
const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";
const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';

const world = await startWorld({ local: true, files: { 'index.html': '<h1>Shop</h1>\n<p>Open 9 to 5</p>\n' } });
after(() => world.close());

async function readView() {
  const { tools } = await world.rpc('tools/list');
  const uri = tools.find(({ name }) => name === 'chain_status')._meta.ui.resourceUri;
  return (await world.rpc('resources/read', { uri })).contents[0];
}

test('chain_status names a view, which is served whole and asks for no network', async () => {
  const { uri, mimeType, text, _meta } = await readView();
  assert.match(uri, /^ui:\/\//);
  assert.equal(mimeType, 'text/html;profile=mcp-app');
  assert.doesNotMatch(text, /\b(src|href)=|https?:/);
  assert.equal(_meta.ui.csp, undefined);
  assert.ok((await world.rpc('initialize')).capabilities.extensions['io.modelcontextprotocol/ui']);
  await assert.rejects(world.rpc('resources/read', { uri: `${uri}s` }), /-32002/);
});

describe('in Chromium', needsAll(needsClients, needsBrowser), () => {
  let browser, host;
  before(async () => {
    const entry = [join(CLIENTS, 'host.mjs'), '--format', 'iife', '--file', join(world.dir, 'host.js')];
    await world.scratch.output(clientFile('.bin/rolldown'), entry);
    host = world.read(join(world.dir, 'host.js'));
    browser = await startBrowser();
  });
  after(() => browser?.close());

  /** Makes a call of chain_status as a chat would, with the view beside it. */
  async function chat(t, args, { theme = 'light', opensLinks = true } = {}) {
    const page = await browser.newPage({ viewport: { width: 360, height: 720 } });
    const seen = { calls: [], links: [], errors: [] };
    t.after(async () => {
      await page.close();
      assert.deepEqual(seen.errors, []);
      assert.deepEqual(
        seen.calls.filter((name) => name !== 'chain_status' && name !== 'change_read'),
        [],
      );
    });
    page.on('pageerror', (error) => seen.errors.push(error));
    await page.exposeFunction('callTool', (call) => seen.calls.push(call.name) && world.raw(call.name, call.arguments));
    await page.exposeFunction('openLink', (url) => seen.links.push(url) && { isError: !opensLinks });
    await page.setContent('<body style="margin: 0">');
    await page.addScriptTag({ content: host });
    const html = (await readView()).text.replace(
      '<meta',
      `<meta http-equiv="Content-Security-Policy" content="${POLICY}">$&`,
    );
    await page.evaluate((both) => window.embed(...both), [html, theme]);
    await page.evaluate((input) => window.bridge.sendToolInput({ arguments: input }), args);
    const answered = world
      .raw('chain_status', args)
      .then((result) => page.evaluate((it) => window.bridge.sendToolResult(it), result));
    return { page, view: page.frames()[1], answered, ...seen };
  }

  test('the link is there while the call waits, and only the owner can end the wait', async (t) => {
    const chain_id = await world.chain({ task: 'Change the opening hours', approve: false });
    const { approval_url } = await world.call('chain_status', { chain_id });
    const { view, links, answered } = await chat(t, { chain_id, wait_s: 45 });
    await view.getByRole('button', { name: 'Open the approval page' }).click();
    assert.equal(await waitFor('the link', () => links[0]), approval_url);
    assert.equal(await view.locator('#stages li').count(), 10);
    assert.deepEqual(await seriousViolations(view), []);
    assert.equal((await world.call('chain_status', { chain_id })).state, 'awaiting_approval');

    await world.jisr(['approve', chain_id]);
    await answered;
    await view.getByText('In progress').waitFor();
    assert.ok(await view.locator('#approval').isHidden());
  });

  test('a host that opens no links leaves the address to copy', async (t) => {
    const chain_id = await world.chain({ approve: false });
    const { view } = await chat(t, { chain_id }, { opensLinks: false });
    await view.getByRole('button', { name: 'Open the approval page' }).click();
    await view.getByText('Copy its address').waitFor();
    assert.match(await view.locator('#link').innerText(), /\/approve\/ask_/);
  });

  test('the stages, the checklist and the last diff are shown as text, in either theme', async (t) => {
    const chain_id = await world.chain({ task: `Hours ${MARKUP}`, tasks: ['Edit the page', MARKUP, 'Tell \u202eus'] });
    await world.call('chain_tasks', { chain_id, done: [1], drop: [3], reason: 'Not needed' });
    await world.call('file_edit', {
      chain_id,
      edits: [{ path: 'index.html', old: '9 to 5', new: `8 to 6 ${MARKUP}` }],
    });
    const { page, view, calls } = await chat(t, { chain_id });
    assert.equal(await view.locator('[aria-current]').innerText(), 'Build');
    assert.equal(await view.locator('h1').innerText(), `Hours ${MARKUP}`);
    assert.deepEqual(await view.locator('#stages .done').allInnerTexts(), ['Spec', 'Clarify', 'Plan', 'Tasks']);
    const checklist = ['Edit the page', MARKUP, 'Tell <U+202E>us (dropped: Not needed)'];
    assert.deepEqual(await view.locator('#checklist li').allInnerTexts(), checklist);
    assert.deepEqual(calls, []);

    await view.getByText('Diff', { exact: true }).click();
    await view.locator('.added', { hasText: `+<p>Open 8 to 6 ${MARKUP}</p>` }).waitFor();
    assert.equal(await view.locator('img, b').count(), 0);
    await waitFor('the frame to fit', () => view.evaluate(() => document.body.offsetHeight === window.innerHeight));
    assert.ok(await view.evaluate(() => document.documentElement.scrollWidth <= window.innerWidth));

    for (const [theme, ground] of Object.entries({ dark: 'rgb(27, 33, 31)', light: 'rgb(255, 255, 255)' })) {
      await page.evaluate((context) => window.bridge.setHostContext(context), { theme });
      const colour = () => view.evaluate(() => window.getComputedStyle(document.body).backgroundColor);
      await waitFor(`the ${theme} theme`, async () => (await colour()) === ground);
      assert.deepEqual(await seriousViolations(view), []);
    }

    await world.chain({ chain_id, tasks: ['first', 'second'], until: 'DONE' });
    await view.getByRole('button', { name: 'Refresh' }).click();
    await view.getByText('Delivered').waitFor();
    assert.equal(await view.locator('#stages .done').count(), 10);
    assert.deepEqual(await page.evaluate(() => window.bridge.teardownResource({})), {});
  });

  test('a list of chains leads to each, and so does the output of one stage', async (t) => {
    const chain_id = await world.chain({ task: 'Renew the certificate', until: 'PLAN' });
    const list = await chat(t, {});
    await list.view.getByRole('button', { name: 'Renew the certificate' }).click();
    const stage = await chat(t, { chain_id, stage: 'SPEC' });
    await stage.answered;
    for (const { view } of [list, stage]) await view.getByRole('heading', { name: 'Renew the certificate' }).waitFor();
  });

  test('a refusal is shown in its own words', async (t) => {
    const { view } = await chat(t, { chain_id: 'chain_none' });
    await view.getByRole('alert').getByText('chain_start').waitFor();
  });
});
