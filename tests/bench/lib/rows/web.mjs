// Requests, certificates and the browser, against sites on loopback.
import assert from 'node:assert/strict';
import { times } from '../../../support/limits.mjs';
import { sourceText } from '../measure.mjs';

const page = (scale) => times(200 * scale, (n) => `<p>Item <a href="/i">${n}</a></p>`).join('');
export const ROUTES = { '/1': page(1), '/10': page(10) };

const pageOf = ({ site, scale }) => ({ url: `${site.url}/${scale}` });

export const WEB_ROWS = [
  {
    tool: 'http_read',
    size: '7 KB of HTML',
    args: pageOf,
    check: ({ status, content }) => assert.ok(status === 200 && content.includes('199')),
  },
  {
    tool: 'http_write',
    size: 'a body of 10 KB',
    scope: ({ site }) => [`url:${new URL(site.url).host}`],
    args: ({ site, scale, serial }) => ({ url: `${site.url}/hook`, body: sourceText(10_000 * scale, serial) }),
    check: ({ status }, { site, args }) => assert.deepEqual([status, site.requests.at(-1).body], [200, args.body]),
  },
  {
    tool: 'tls_check',
    fixed: 'one certificate',
    args: ({ secureSite }) => ({ name: secureSite.url }),
    check: ({ verified }) => assert.ok(verified),
  },
  {
    tool: 'page_check',
    size: '7 KB of HTML',
    args: pageOf,
    check: ({ status, text }) => assert.ok(status === 200 && text.includes('Item 199')),
  },
];
