// The console in a real browser, at the size of a phone.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { needsBrowser, seriousViolations, startBrowser } from '../support/browser.mjs';
import { startWorld } from '../support/world.mjs';

const MARKUP = `"'><img src=x onerror=alert(1)>&amp;${'wide'.repeat(30)}`;
const files = { 'index.html': 'one\n-- a\nthree\n', '.env': 'A=b\n', [`${MARKUP}.csv`]: MARKUP };

describe('the console', needsBrowser, () => {
  let world, browser, page;
  const complaints = [];

  const open = (path) => page.goto(new URL(path, world.url).href);
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  const see = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
  const reveal = (label) => page.locator('summary', { hasText: label }).first().click();
  const write = (chain_id, content) => ({ chain_id, path: 'index.html', content, again: true });
  const asks = async (tool, args) => (await world.refused('needs_approval', tool, args)).match(/http\S+ask_\w+/)[0];

  before(async () => {
    [world, browser] = await Promise.all([startWorld({ files, local: true }), startBrowser()]);
    page = await browser.newPage({ viewport: { width: 320, height: 640 } });
    page.on('pageerror', ({ message }) => complaints.push(message));
    page.on('console', (line) => line.text().includes('Content Security') && complaints.push(line.text()));
    const { password } = world;
    await open('/approvals');
    await page.getByLabel('password').fill(password);
    await page.keyboard.press('Enter');
    await see('Nothing is waiting');
  });
  after(async () => {
    await browser.close();
    await world.close();
    assert.deepEqual(complaints, []);
  });

  test('a request appears by itself, and is approved by keyboard', async () => {
    const chain_id = await world.chain({ task: 'Fix the footer', approve: false });
    await see('Fix the footer');
    assert.match(await page.title(), /^\(1\)/);
    for (const target of [/Fix the footer/, /^Approve$/]) {
      for (
        let tabs = 0;
        !target.test(await page.evaluate('document.activeElement.closest("a, button")?.innerText'));
        tabs++
      ) {
        assert.ok(tabs < 20, `Tab never reaches ${target}`);
        await page.keyboard.press('Tab');
      }
      await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
    }
    await see('You approved this');
    await world.call('file_write', write(chain_id, files['index.html'] + 'four\n'));

    await reveal('Revoke approval');
    await page.getByLabel('why').fill('Second thoughts');
    await press('Revoke approval');
    await see('You revoked this');
    assert.match(await world.refused('denied', 'file_write', write(chain_id, '')), /Second thoughts/);
  });

  test('the gravest entry leads, and a denial reaches the assistant with its reason', async () => {
    const chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell', 'git:push'], approve: false });
    await open(`/approve/${chain_id}`);
    assert.match(await page.locator('.verdict').innerText(), /cannot be undone.*secrets/);
    assert.match(await page.locator('main li').first().innerText(), /^Push commits/);
    await reveal('Deny');
    await page.getByLabel('why').fill('ليس الآن');
    await press('Deny');
    await see('You denied this');
    assert.equal((await world.call('chain_status', { chain_id })).reason, 'ليس الآن');
  });

  test('a diff is coloured, and an undo does only what its preview showed', async () => {
    world.write('index.html', files['index.html']);
    const chain_id = await world.chain();
    await world.call('file_write', write(chain_id, 'one\n++ a\nthree\n'));
    await open(`/chains/${chain_id}`);
    await page.getByRole('link', { name: 'file_write' }).click();
    await page.locator('.diff').waitFor();
    assert.deepEqual(await page.locator('.diff :is(.del, .add)').allInnerTexts(), ['--- a', '+++ a']);

    await open(`/undo/${chain_id}`);
    await world.call('file_write', { chain_id, path: 'late.html', content: 'late\n' });
    await press('Undo');
    await see('changed since the preview');
    assert.equal(world.read('late.html'), 'late\n');

    world.write('late.html', 'by hand\n');
    await open(`/undo/${chain_id}`);
    await page.getByLabel('One file').fill(world.path('late.html'));
    await press('Preview again');
    await press('Undo');
    await page.waitForURL(/\/changes\//);
    assert.deepEqual([world.read('index.html'), world.read('late.html')], [files['index.html'], 'by hand\n']);
  });

  test('pause, resume, abort and the revoking of a token take effect at once', async () => {
    const chain_id = await world.chain();
    await open('/');
    await press('Pause all writes');
    await see('Writes paused');
    await world.refused('refused', 'file_write', write(chain_id, 'paused\n'));
    await press('Resume writes');
    await see('Writes are allowed');
    await world.call('file_write', write(chain_id, 'resumed\n'));

    await open(`/chains/${chain_id}`);
    await reveal('Abort chain');
    await press('Abort chain');
    await see(/^aborted$/);
    await world.refused('no_chain', 'file_write', write(chain_id, 'late\n'));

    const laptop = await world.newAssistant('laptop');
    await open('/clients');
    await reveal('Revoke');
    await Promise.all([page.waitForEvent('load'), press('Revoke')]);
    await assert.rejects(laptop.call('chain_status'), /401/);
  });

  test('a mistyped code keeps the key that the app was given, and a new set-up does not', async () => {
    const key = () => page.locator('.copy code').innerText();
    await open('/clients');
    await press('Set up codes');
    const first = await key();
    await page.getByLabel('code').fill('12345');
    await press('Require codes');
    await see('code is wrong');
    assert.equal(await key(), first);
    assert.deepEqual(await seriousViolations(page), []);
    await open('/clients');
    await press('Set up codes');
    assert.notEqual(await key(), first);
  });

  async function assertSound(path) {
    assert.equal((await open(path)).status(), 200, path);
    await page.locator('[data-load]').waitFor({ state: 'detached' });
    await page.evaluate('document.querySelectorAll("details").forEach((details) => (details.open = true))');
    assert.equal(await page.locator('main img').count(), 0, path);
    assert.ok((await page.locator('main').innerText()).includes(MARKUP.slice(0, 60)), path);
    assert.ok(await page.evaluate('document.documentElement.scrollWidth <= innerWidth'), `${path} overflows`);
    assert.deepEqual(await seriousViolations(page), [], path);
  }

  test('markup in all that a model writes stays text, on pages that fit and that axe accepts', async () => {
    const model = await world.newAssistant(MARKUP.slice(0, 60));
    const command = `cat <<'END'\n${MARKUP}\nEND`;
    const { chain_id } = await model.call('chain_start', { task: MARKUP });
    const advance = (stage, more) => model.call('chain_advance', { chain_id, stage, output: MARKUP, ...more });
    await advance('SPEC');
    await advance('CLARIFY');
    const scope = [`path:${world.root}`, `path:${world.path(MARKUP)}`, 'shell', `redis:${MARKUP}`];
    await advance('PLAN', { scope, checks: [{ command, expect: MARKUP }] });
    await advance('TASKS', { tasks: [MARKUP, 'Two'] });
    for (const path of ['/', '/approvals', `/approve/${chain_id}`]) await assertSound(path);

    await world.jisr(['approve', chain_id]);
    const { change_id } = await model.call('file_write', { chain_id, path: MARKUP, content: MARKUP });
    const { job_id } = await model.call('shell_run', { chain_id, command, background: true });
    await model.call('job_read', { job_id, wait_s: 45 });
    await model.call('chain_note', { chain_id, action: 'remember', key: MARKUP, text: MARKUP });
    await model.call('chain_tasks', { chain_id, done: [1], drop: [2], reason: MARKUP });
    for (const stage of 'BUILD TEST SECURITY QUALITY REVIEW DELIVER'.split(' ')) await advance(stage);
    await assert.rejects(model.raw(MARKUP));

    await page.emulateMedia({ colorScheme: 'dark' });
    const query = (path) => new URLSearchParams({ path });
    const paths = `/chains /chains/${chain_id} /changes/${change_id} /undo/${change_id} /jobs/${job_id} /files /clients
      /files?${query(world.root)} /files/read?${query(world.path(MARKUP))} /audit?${query(MARKUP)}`;
    for (const path of paths.split(/\s+/)) await assertSound(path);
    await open('/audit');
    assert.equal(await page.locator('main img').count(), 0);
  });

  test('a single call is shown exactly, and a read can be allowed for a folder and a time', async () => {
    const chain_id = await world.chain({ scope: [`path:${world.root}`, 'shell'] });
    await world.restart({ env: { JISR_APPROVAL: 'all' } });
    await assertSound(await asks('file_write', write(chain_id, MARKUP)));
    await assertSound(await asks('shell_run', { chain_id, command: `cat أول/ثان \u2066${MARKUP}` }));
    assert.deepEqual(await page.locator('dd :is(bdi, mark)').allInnerTexts(), ['أول', 'ثان', 'U+2066']);
    await see('can read your secrets');
    await see(`under ${world.root}`);

    await assertSound(await asks('file_read', { path: MARKUP }));
    await page.reload();
    await page.getByLabel('Allow').selectOption(world.root);
    await press('Approve');
    await see('need no approval');
    await world.call('file_read', { path: 'index.html' });
  });
});
