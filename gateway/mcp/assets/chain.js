// A chain inside the chat. It talks only to its host, calls only read tools, and sets nothing but textContent.

/**
 * @typedef {{ state: string, text: string, reason?: string }} Item
 * @typedef {{ change_id: string, state: string, summary?: string }} Change
 * @typedef {{ chain_id: string, stage: string, state: string, host: string, task?: string, reason?: string,
 *   approval_url?: string, checklist?: Item[], changes?: Change[] }} Chain
 * @typedef {Chain | { chains: Chain[] }} Status
 * @typedef {{ isError?: boolean, content?: { text?: string }[], structuredContent?: unknown }} ToolResult
 * @typedef {{ theme?: string }} HostContext
 */

const STAGES = ['Spec', 'Clarify', 'Plan', 'Tasks', 'Build', 'Test', 'Security', 'Quality', 'Review', 'Deliver'];
/** @type {Record<string, string>} */
const STATES = {
  active: 'In progress',
  awaiting_approval: 'Waiting for your approval',
  denied: 'Denied',
  delivered: 'Delivered',
  aborted: 'Aborted',
  expired: 'Expired',
};
/** @type {Record<string, string>} */
const LINE_KINDS = { '+': 'added', '-': 'removed' };
const WAIT_SECONDS = 45;

/** @type {Map<number, { resolve: (result: unknown) => void, reject: (error: Error) => void }>} */
const awaited = new Map();
let lastId = 0;
/** Counts what has been asked for or shown, so that a slow answer never replaces a later one. */
let turn = 0;
/** @type {Chain | undefined} */
let shown;

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const details = /** @type {HTMLDetailsElement} */ (part('details'));

/**
 * Spells out the characters that would reorder the text around them.
 * @param {HTMLElement} node
 * @param {string} text
 */
function write(node, text) {
  const spell = (/** @type {string} */ mark) => `<U+${mark.charCodeAt(0).toString(16).toUpperCase()}>`;
  node.textContent = text.replace(/[\u202a-\u202e\u2066-\u2069]/g, spell);
  return node;
}

/** @type {(tag: string, text: string, className?: string) => HTMLElement} */
const element = (tag, text, className = '') => write(Object.assign(document.createElement(tag), { className }), text);

/** @param {object} message */
const send = (message) => window.parent.postMessage({ jsonrpc: '2.0', ...message }, '*');

/** @type {(method: string, params: object) => Promise<unknown>} */
const request = (method, params) =>
  new Promise((resolve, reject) => {
    awaited.set(++lastId, { resolve, reject });
    send({ id: lastId, method, params });
  });

/** @param {ToolResult} result */
function contentOf({ isError, content, structuredContent }) {
  if (isError || !structuredContent) throw new Error(content?.[0]?.text ?? 'The call gave no result.');
  return structuredContent;
}

/** @type {(name: 'chain_status' | 'change_read', args: object) => Promise<unknown>} */
const call = async (name, args) =>
  contentOf(/** @type {ToolResult} */ (await request('tools/call', { name, arguments: args })));

/** @param {() => unknown} action */
async function attempt(action) {
  try {
    write(part('problem'), '');
    await action();
  } catch (error) {
    write(part('problem'), /** @type {Error} */ (error).message);
    if (!shown) write(part('state'), '');
  }
}

/** @param {Chain} chain */
function stagesOf({ stage }) {
  const reached = [...STAGES, 'Done'].findIndex((name) => name.toUpperCase() === stage);
  return STAGES.map((name, index) => {
    const node = element('li', name, index < reached ? 'done' : '');
    if (index === reached) node.setAttribute('aria-current', 'step');
    return node;
  });
}

/** @param {Item} item */
const itemOf = ({ state, text, reason }) =>
  element('li', state === 'dropped' ? `${text} (dropped: ${reason})` : text, state);

/** @param {Chain} chain */
function choiceOf({ chain_id, task = chain_id, state }) {
  const node = document.createElement('li');
  const button = node.appendChild(element('button', `${task} · ${STATES[state]}`));
  button.onclick = () => attempt(() => load({ chain_id }));
  return node;
}

/** @param {Status} status */
function show(status) {
  const chains = 'chains' in status ? status.chains : [];
  const chain = 'chains' in status ? undefined : status;
  const change = chain?.changes?.at(-1);
  if (change?.change_id !== shown?.changes?.at(-1)?.change_id) details.open = false;
  shown = chain;
  turn++;

  const facts = chain ? [STATES[chain.state], chain.reason, chain.host] : [`Live chains: ${chains.length}`];
  write(part('task'), chain?.task ?? 'Jisr');
  write(part('state'), facts.filter(Boolean).join(' · '));
  write(part('link'), chain?.approval_url ?? '');
  write(part('summary'), change ? `${change.summary ?? change.change_id} (${change.state})` : '');
  part('chains').replaceChildren(...chains.map(choiceOf));
  part('stages').replaceChildren(...(chain ? stagesOf(chain) : []));
  part('checklist').replaceChildren(...(chain?.checklist ?? []).map(itemOf));
  part('approval').hidden = !chain?.approval_url;
  part('tasks').hidden = !chain?.checklist?.length;
  part('change').hidden = !change;
}

/** @param {{ chain_id?: string, wait_s?: number }} args */
async function load(args) {
  const mine = ++turn;
  const status = /** @type {Status} */ (await call('chain_status', args));
  if (mine === turn) show(status);
}

/** A diff is read from the server, which the owner may have to approve, so it is fetched only when asked for. */
async function loadDiff() {
  const change_id = shown?.changes?.at(-1)?.change_id;
  write(part('diff'), 'Loading…');
  const reply = await call('change_read', { change_id }).catch((error) => ({ more: error.message }));
  if (change_id !== shown?.changes?.at(-1)?.change_id) return;
  const { diff, diff_truncated, more } = /** @type {{ diff?: string, diff_truncated?: boolean, more?: string }} */ (
    reply
  );
  const lines = (diff || more || 'This change has no diff.').replace(/\n$/, '').split('\n');
  if (diff_truncated) lines.push('… The rest is left out.');
  part('diff').replaceChildren(...lines.map((line) => element('span', `${line}\n`, LINE_KINDS[line[0]])));
}

async function openApproval() {
  const { chain_id, approval_url: url } = shown ?? {};
  const { isError } = /** @type {{ isError?: boolean }} */ (await request('ui/open-link', { url }));
  if (isError) throw new Error('This chat would not open the page. Copy its address into your browser.');
  await load({ chain_id, wait_s: WAIT_SECONDS });
}

/** @param {HostContext} context */
function follow({ theme }) {
  if (theme) document.documentElement.style.colorScheme = theme;
}

/** @type {{ chain_id?: string, wait_s?: number, stage?: string }} */
let input = {};

/** @type {Record<string, (params: never) => unknown>} */
const NOTIFICATIONS = {
  'ui/notifications/host-context-changed': follow,
  // A call that waits for the owner has no result until they decide, and they need the link before that.
  'ui/notifications/tool-input': (/** @type {{ arguments?: typeof input }} */ params) => {
    input = params.arguments ?? {};
    return (input.wait_s || input.stage) && load({ chain_id: input.chain_id });
  },
  // The result for one stage lacks the task and the checklist.
  'ui/notifications/tool-result': (/** @type {ToolResult} */ result) => {
    const status = /** @type {Status} */ (contentOf(result));
    if (!input.stage) show(status);
  },
};

window.addEventListener('message', ({ source, data }) => {
  if (source !== window.parent || data?.jsonrpc !== '2.0') return;
  const { id, method, params, result, error } = data;
  if (!method) {
    if (error) awaited.get(id)?.reject(new Error(error.message));
    else awaited.get(id)?.resolve(result);
    awaited.delete(id);
  } else if (id !== undefined) {
    const known = method === 'ping' || method === 'ui/resource-teardown';
    send(known ? { id, result: {} } : { id, error: { code: -32601, message: 'This view has no such method.' } });
  } else if (Object.hasOwn(NOTIFICATIONS, method)) {
    attempt(() => NOTIFICATIONS[method](/** @type {never} */ (params)));
  }
});

part('refresh').onclick = () => attempt(() => load({ chain_id: shown?.chain_id ?? input.chain_id }));
part('open').onclick = () => attempt(openApproval);
details.ontoggle = () => details.open && attempt(loadDiff);

attempt(async () => {
  const hello = { appInfo: { name: 'jisr-chain', version: '1' }, appCapabilities: {}, protocolVersion: '2026-01-26' };
  const { hostContext = {} } = /** @type {{ hostContext?: HostContext }} */ (await request('ui/initialize', hello));
  follow(hostContext);
  part('refresh').hidden = false;
  send({ method: 'ui/notifications/initialized' });
  new ResizeObserver(() =>
    send({ method: 'ui/notifications/size-changed', params: { height: Math.ceil(document.body.offsetHeight) } }),
  ).observe(document.body);
});
