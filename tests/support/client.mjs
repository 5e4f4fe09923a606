// A light MCP client over keep-alive HTTP, for tests whose subject is not the protocol.
import assert from 'node:assert/strict';
import { Agent, request } from 'node:http';
import { globalAgent as tlsAgent } from 'node:https';
import { text as readText } from 'node:stream/consumers';

const plainAgent = new Agent({ keepAlive: true, noDelay: true });

/** One HTTP exchange in which, unlike with fetch, any header can be set: { status, headers, text, json }. */
export async function http(url, { method = 'GET', headers, body, signal } = {}) {
  const agent = String(url).startsWith('https:') ? tlsAgent : plainAgent;
  const response = await new Promise((resolve, reject) => {
    request(url, { method, headers, agent, signal }, resolve).on('error', reject).end(body);
  });
  const text = await readText(response);
  return {
    status: response.statusCode,
    headers: response.headers,
    text,
    get json() {
      return JSON.parse(text);
    },
  };
}

export function textOf(result) {
  return result.content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
}

/** Each method's last argument may hold another `token`, more `headers` and an abort `signal`. */
export function mcpClient(url, ownToken) {
  let lastId = 0;

  /** Sends text or bytes as they are, and anything else as JSON. */
  function post(message, { token = ownToken, headers, signal } = {}) {
    return http(url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        accept: 'application/json, text/event-stream',
        ...(token && { authorization: `Bearer ${token}` }),
        ...headers,
      },
      body: typeof message === 'string' || Buffer.isBuffer(message) ? message : JSON.stringify(message),
      signal,
    });
  }

  /** The result of a JSON-RPC request. */
  async function rpc(method, params = {}, options = {}) {
    const headers = { 'mcp-protocol-version': '2025-11-25', ...options.headers };
    const response = await post({ jsonrpc: '2.0', id: ++lastId, method, params }, { ...options, headers });
    const result = response.status === 200 && response.json.result;
    if (!result) throw new Error(`${method} was answered with HTTP ${response.status}: ${response.text}`);
    return result;
  }

  /** The whole result of a tool. */
  const raw = (name, args = {}, options = {}) => rpc('tools/call', { name, arguments: args }, options);

  /** The structured result of a tool that must succeed. */
  async function call(name, args, options) {
    const result = await raw(name, args, options);
    if (result.isError) throw new Error(`${name}: ${textOf(result)}`);
    return result.structuredContent;
  }

  /** The text of a call that must fail with `code`. */
  async function refused(code, name, args, options) {
    const result = await raw(name, args, options);
    const text = textOf(result);
    assert.ok(result.isError && text.startsWith(`${code}: `), `${name} should fail with ${code}, but said: ${text}`);
    return text;
  }

  return { token: ownToken, post, rpc, raw, call, refused };
}
