// page_check with a real Chromium, against servers of our own. Names under .localhost never reach a resolver.
import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { after, before, describe, test } from 'node:test';
import { needsBrowser } from '../support/browser.mjs';
import { waitFor } from '../support/wait.mjs';
import { redirectTo, replyWith, startSite } from '../support/web.mjs';
import { startWorld } from '../support/world.mjs';

const SECRET = 'swordfish-9f8e7d6c5b4a';
let world, site, second, stranger, udp, temporary;

/** Tries every way out that a page has, and stays loading until each has failed. */
const everyWayOut = (url, udpPort) => `
  <link rel=preconnect href=${url}><link rel=stylesheet href=${url}/css><img src=${url}/img><img src=/away>
  <iframe src=${url}/frame></iframe><img src=${url.replace('127.0.0.1', 'data.localhost')}/name><img src=/hold>
  <script>
    const ended = (thing, event) => new Promise((resolve) => thing.addEventListener(event, resolve));
    const peer = new RTCPeerConnection({ iceServers: [{ urls: 'stun:127.0.0.1:${udpPort}' }] });
    peer.createDataChannel('x');
    const gathered = new Promise((resolve) => (peer.onicecandidate = ({ candidate }) => candidate || resolve()));
    navigator.sendBeacon('${url}/beacon');
    Promise.allSettled([
      fetch('${url}/fetch'),
      ended(new WebSocket('${url.replace('http', 'ws')}/socket'), 'close'),
      ended(new Worker(URL.createObjectURL(new Blob(["fetch('${url}/worker').catch(() => postMessage(1))"]))), 'message'),
      peer.setLocalDescription().then(() => Promise.race([gathered, new Promise((go) => setTimeout(go, 1000))])),
    ]).then(() => { document.body.append('all tried'); fetch('/release'); });
  </script>`;

const routes = {
  '/': `<meta name=viewport content="width=device-width"><title>Shop</title><h1>Café جسر</h1><div style="width:900px">wide</div>
    <img src=/missing.png><p id=late></p>
    <script>late.textContent = 'drawn at ' + innerWidth + location.hash + ' \\ud800'; console.error('cart', 3); alert('hello'); nope()</script>`,
  '/missing.png': replyWith(404, 'text/plain', 'no'),
  '/away': redirectTo(() => stranger.url),
  '/to-env': redirectTo('/.env'),
  '/framed': '<iframe src=/.env></iframe><script>fetch("/.git/config")</script>',
  '/debug': `<input value=${SECRET}>`,
  '/spin': '<script>for (;;);</script>',
  '/cookie':
    '<script>document.write("had " + (document.cookie || "none")); document.cookie = "a=1; max-age=99"</script>',
  '/form': `<form method=post action=/sent><label>Your name <input name=who value=old></label>
    <select name=size><option>S<option value=l>Large</select><button>Send</button></form>`,
};
const sent = () => site.requests.filter(({ url }) => url === '/sent').map(({ body }) => body);
const look = (path, more) => world.call('page_check', { url: site.url + path, ...more });
const SEND = [{ action: 'click', target: 'Send' }];

/** Processes whose command line names our folder for profiles. */
function browserProcesses() {
  const commandOf = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'latin1');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && commandOf(pid).includes(temporary));
}

function jpegSize(base64) {
  const bytes = Buffer.from(base64, 'base64');
  let at = 2;
  while (bytes[at + 1] !== 0xc0) at += 2 + bytes.readUInt16BE(at + 2);
  return [bytes.readUInt16BE(at + 7), bytes.readUInt16BE(at + 5)];
}

describe('page_check', needsBrowser, () => {
  before(async () => {
    [site, second, stranger] = [await startSite(routes), await startSite(routes), await startSite()];
    temporary = mkdtempSync('/tmp/jisr-profiles-');
    udp = createSocket('udp4');
    await once(udp.bind(0, '127.0.0.1'), 'listening');
    world = await startWorld({
      files: { '.env': `DB_PASSWORD=${SECRET}\n` },
      env: { MAIN_SITES: `${site.url},${second.url},http://site.localhost:${site.port}`, JISR_FETCH_ALLOW: 'none' },
      processEnv: { TMPDIR: temporary },
    });
  });
  after(async () => {
    for (const server of [site, second, stranger, udp]) server?.close();
    await world?.close();
    rmSync(temporary, { recursive: true });
  });

  test('shows a page as drawn, with what went wrong on it', async () => {
    const url = `http://site.localhost:${site.port}/`;
    const { structuredContent: page, content } = await world.raw('page_check', { url: `${url}#cart` });
    assert.deepEqual([page.status, page.title, page.dialogs], [200, 'Shop', ['alert: hello']]);
    assert.match(page.text, /Café جسر[^]*drawn at 1280#cart \uFFFD/);
    assert.deepEqual(page.failed_requests, [`404 ${url}missing.png`]);
    assert.match(page.console_errors.join('\n'), /^cart 3\nUncaught ReferenceError: nope is not defined/);
    assert.equal(page.blocked_hosts, undefined);
    assert.deepEqual(jpegSize(content.find(({ type }) => type === 'image').data), [1280, 800]);
  });

  test("shows a phone's view of a page on the target's loopback", async () => {
    const { structuredContent: page, content } = await world.raw('page_check', { url: site.url, viewport: 'phone' });
    assert.match(page.page_size, /wider than the screen/);
    assert.match(site.requests.at(-1).headers['user-agent'], /Mobile/);
    assert.deepEqual(jpegSize(content.find(({ type }) => type === 'image').data), [780, 1688]);
  });

  test('lets nothing that a page does reach a host that is not allowed', async () => {
    let packets = 0;
    udp.on('message', () => packets++);
    const released = new Promise((resolve) => (routes['/release'] = (request, response) => resolve(response.end())));
    routes['/hold'] = (request, response) => released.then(() => response.end());
    routes['/leaky'] = everyWayOut(stranger.url, udp.address().port);
    const page = await look('/leaky');
    assert.match(page.text, /all tried/);
    assert.deepEqual(page.blocked_hosts.sort(), [`127.0.0.1:${stranger.port}`, `data.localhost:${stranger.port}`]);
    await world.refused('no_chain', 'page_check', { url: `${site.url}/away` });
    assert.deepEqual([stranger.connections, packets], [0, 0]);
  });

  test('opens no hidden file and pictures no secret', async () => {
    await world.refused('hidden', 'page_check', { url: `${site.url}/to-env` });
    assert.equal((await look('/framed')).failed_requests.length, 2);
    assert.ok(!site.requests.some(({ url }) => url.startsWith('/.')));
    const { content } = await world.raw('page_check', { url: `${site.url}/debug` });
    assert.deepEqual(content.length, 1);
    assert.match(content[0].text, /Withheld/);
  });

  test('types and clicks within a chain, once, and only on a host in its scope', async () => {
    routes['/form'] += `<a href=${second.url}/form>Partner</a>`;
    const chain_id = await world.chain({ scope: [`url:127.0.0.1:${site.port}`] });
    const fill = [
      { action: 'type', target: 'your name', text: '"Zoë"' },
      { action: 'type', target: 'select', text: 'Large' },
    ];
    const page = await look('/form', { chain_id, actions: [...fill, ...SEND] });
    assert.deepEqual([page.actions_done, page.text], [3, 'served /sent']);
    assert.equal((await look('/form', { chain_id, actions: [...fill, ...SEND] })).repeated, true);
    await look('/form', { chain_id, viewport: 'phone', actions: [{ action: 'type', target: 'who', text: '\n' }] });
    assert.deepEqual(sent(), ['who=%22Zo%C3%AB%22&size=l', 'who=&size=S']);
    assert.equal((await world.call('change_read', { chain_id })).changes.length, 2);

    const strayed = await look('/form', { chain_id, actions: [{ action: 'click', target: 'Partner' }, ...SEND] });
    assert.match(strayed.action_failed, /^Action 2 .* out_of_scope/);
    assert.ok(!second.requests.some(({ method }) => method === 'POST'));
  });

  test('holds actions to all that a write must obey', async () => {
    const asked = site.requests.length;
    const args = { url: `${site.url}/form`, actions: SEND };
    await world.refused('no_chain', 'page_check', args);
    await world.refused('out_of_scope', 'page_check', { ...args, chain_id: await world.chain() });
    args.chain_id = await world.chain({ scope: ['url:127.0.0.1'] });
    await (await world.newAssistant('reader', { readOnly: true })).refused('denied', 'page_check', args);
    await world.jisr(['pause']);
    await world.refused('refused', 'page_check', args);
    await world.jisr(['resume']);
    await world.restart({ env: { JISR_APPROVAL: 'writes' } });
    await world.refused('needs_approval', 'page_check', args);
    assert.equal(site.requests.length, asked);
  });

  test('runs two browsers at most, and each starts with an empty profile', async () => {
    let most = 0;
    const counting = setInterval(() => (most = Math.max(most, readdirSync(temporary).length)), 10);
    const pages = await Promise.all([1, 2, 3].map(() => look('/cookie'))).finally(() => clearInterval(counting));
    assert.deepEqual([most, ...pages.map(({ text }) => text)], [2, 'had none', 'had none', 'had none']);
  });

  test('kills a page that never yields, and leaves nothing behind', async () => {
    await world.refused('timeout', 'page_check', { url: `${site.url}/spin`, timeout_s: 3 });
    assert.deepEqual(readdirSync(temporary), []);
    await waitFor('the end of the browser', () => browserProcesses().length === 0);
  });

  test('the browser does not outlive a gateway that is killed', async () => {
    const asked = site.requests.length;
    const cut = assert.rejects(look('/spin'));
    await waitFor('the request', () => site.requests.length > asked);
    assert.notEqual(browserProcesses().length, 0);
    await world.restart({ signal: 'SIGKILL' });
    await cut;
    await waitFor('the end of the browser', () => browserProcesses().length === 0);
  });

  test('says what to install when there is no browser', async () => {
    await world.restart({ env: { JISR_BROWSER: '/nonexistent/chromium' } });
    assert.match(await world.refused('unsupported', 'page_check', { url: site.url }), /chromium-headless-shell/);
  });
});
