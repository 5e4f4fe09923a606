// Runs in a world of its own inside the page under test, so it shares the page's elements but none of its scripts.
const TEXT_MOST = 1_000_000;
const FIELDS = 'input:not([type=hidden]), textarea, select, [contenteditable]';
const CONTROLS = `a, button, summary, label, [role], [onclick], ${FIELDS}`;

/**
 * What a picture shows that `innerText` leaves out.
 * @param {Document | ShadowRoot} root
 * @returns {string[]}
 */
function asideOf(root) {
  return [...root.querySelectorAll('*')].flatMap((element) => {
    const { shadowRoot, contentDocument: frame, value, type } = /** @type {any} */ (element);
    if (shadowRoot) return [shadowRoot.textContent, ...asideOf(shadowRoot)];
    if (frame) return [frame.documentElement?.innerText, ...asideOf(frame)];
    return element.matches(FIELDS) && type !== 'password' ? [value] : [];
  });
}

function readPage() {
  const root = document.documentElement;
  return {
    title: document.title,
    text: (root?.innerText ?? root?.textContent ?? '').slice(0, TEXT_MOST),
    aside: asideOf(document).join('\n').slice(0, TEXT_MOST),
    width: root?.scrollWidth,
    height: root?.scrollHeight,
  };
}

/** @param {string | null | undefined} text */
const plain = (text) => text?.replace(/\s+/g, ' ').trim().toLowerCase();

/** @param {string} selector */
function visible(selector) {
  try {
    return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]).filter(
      (element) => element.getClientRects().length > 0,
    );
  } catch {
    return [];
  }
}

/**
 * @param {string} target
 * @param {string} kinds
 */
function find(target, kinds) {
  /** @param {any} element */
  const namesOf = (element) => [
    element.innerText,
    element.matches('[type=submit], [type=button]') ? element.value : null,
    ...['aria-label', 'placeholder', 'name'].map((name) => element.getAttribute(name)),
    ...[...(element.labels ?? [])].map((label) => label.innerText),
  ];
  const named = visible(kinds).filter((element) => namesOf(element).some((name) => plain(name) === plain(target)));
  // Words come first, as "Menu" and "Search" are also the names of tags. Of nested matches the innermost is meant.
  return named.length ? named.filter((a) => !named.some((b) => a !== b && a.contains(b))) : visible(target);
}

/**
 * Brings the one element into view and, if `text` is given, readies it for typing.
 * @param {string} target
 * @param {string | null} text
 */
function aimAt(target, text) {
  const found = find(target, text === null ? CONTROLS : FIELDS);
  if (found.length !== 1) return { problem: `matches ${found.length} visible elements, and must match one` };
  const [element] = found;
  if (element.matches(':disabled')) return { problem: 'is disabled' };
  element.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' });
  if (text === null) {
    const box = element.getClientRects()[0];
    const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
    const top = document.elementFromPoint(x, y);
    if (!element.contains(top)) return { problem: `is covered by a <${top?.localName}> element` };
    return { x: x - (visualViewport?.offsetLeft ?? 0), y: y - (visualViewport?.offsetTop ?? 0) };
  }
  if (!element.matches(FIELDS)) return { problem: 'is not a field' };
  element.focus();
  if (element instanceof HTMLSelectElement) {
    const option = [...element.options].find((one) => [one.text, one.value].map(plain).includes(plain(text)));
    if (!option) return { problem: 'has no such option' };
    option.selected = true;
    for (const name of ['input', 'change']) element.dispatchEvent(new Event(name, { bubbles: true }));
    return { chosen: true };
  }
  document.execCommand('selectAll');
  return {};
}

Object.assign(globalThis, { readPage, aimAt });
