// Keeps an open page up to date, and adds a few comforts. Every page works without it.
// It writes no markup of its own: all that it inserts was escaped by the gateway.
const POLL_MS = 2000;
const FOCUSABLE = 'a, button, summary';
const title = document.title;

/** @param {ParentNode} root */
const liveRegions = (root) => [...root.querySelectorAll('[data-live]')];

/** Each live region as the gateway last sent it. */
const sent = new Map(liveRegions(document).map((region) => [region.id, region.outerHTML]));

/** @param {Date} date */
function spell(date) {
  const minutes = Math.trunc((date.getTime() - Date.now()) / 60_000);
  if (minutes === 0) return 'just now';
  if (Math.abs(minutes) < 60) return new Intl.RelativeTimeFormat('en', { style: 'short' }).format(minutes, 'minute');
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : 'numeric';
  return date.toLocaleString([], { year, month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' });
}

function decorate() {
  for (const time of document.querySelectorAll('time')) {
    const text = spell(new Date(time.dateTime));
    if (time.textContent !== text) Object.assign(time, { textContent: text, title: time.dateTime });
  }
  if (navigator.clipboard)
    for (const button of document.querySelectorAll('[data-copy]')) button.removeAttribute('hidden');
  const waiting = document.getElementById('count')?.textContent;
  document.title = waiting ? `(${waiting}) ${title}` : title;
}

/** @param {string} url */
async function fetchPage(url) {
  const response = await fetch(url, { redirect: 'error', signal: AbortSignal.timeout(60_000) });
  return { ok: response.ok, page: new DOMParser().parseFromString(await response.text(), 'text/html') };
}

/**
 * Keeps what the reader has opened, and their place. Focus moves only to the very same link or button.
 * @param {Element} region
 * @param {Element} fresh
 */
function replace(region, fresh) {
  const opened = [...region.querySelectorAll('details[open] > summary')].map((summary) => summary.textContent);
  for (const details of fresh.querySelectorAll('details'))
    details.open ||= opened.includes(details.firstElementChild?.textContent ?? '');
  /** @param {Element} element */
  const name = (element) => element.getAttribute('href') ?? element.textContent;
  const focused = region.contains(document.activeElement) && document.activeElement;
  region.replaceWith(fresh);
  const same = focused && [...fresh.querySelectorAll(FOCUSABLE)].find((element) => name(element) === name(focused));
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
}

async function refresh() {
  const { ok, page } = await fetchPage(document.querySelector('main [data-live]') ? location.href : '/pulse');
  for (const fresh of liveRegions(page)) {
    const region = document.getElementById(fresh.id);
    if (!region || sent.get(fresh.id) === fresh.outerHTML) continue;
    sent.set(fresh.id, fresh.outerHTML);
    replace(region, fresh);
  }
  decorate();
  return ok;
}

async function follow() {
  if (!document.hidden) {
    const current = await refresh().catch(() => false);
    document.getElementById('offline')?.toggleAttribute('hidden', current);
  }
  setTimeout(follow, POLL_MS);
}

/**
 * Puts the content of a page that has to ask a host in place of the link to it.
 * @param {HTMLAnchorElement} link
 */
async function load(link) {
  const label = link.textContent;
  link.textContent = 'Looking…';
  try {
    link.replaceWith(...(await fetchPage(link.href)).page.querySelectorAll('main > :not(h1)'));
    decorate();
  } catch {
    link.textContent = label;
  }
}

document.addEventListener('click', async ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.matches('[data-copy]')) return;
  await navigator.clipboard.writeText(target.previousElementSibling?.textContent ?? '');
  target.textContent = 'Copied';
});

for (const link of document.querySelectorAll('a')) if (link.hasAttribute('data-load')) load(link);
decorate();
setTimeout(follow, POLL_MS);
