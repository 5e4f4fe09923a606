// What the benchmarks share: a bare MCP client on pipes, timing, and tables in Markdown.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export const figure = (value) =>
  value === undefined ? '' : value >= 100 ? value.toFixed(0) : value.toPrecision(value >= 1 ? 3 : 2);

export async function milliseconds(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const statusMiB = (pid, field) =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
export const residentMiB = (pid) => statusMiB(pid, 'VmRSS');
export const peakMiB = (pid) => statusMiB(pid, 'VmHWM');

/** Repeatable whole numbers below a limit, cheap enough to draw by the million. */
export function randomFrom(seed) {
  return (limit) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
}

export function printTable(head, rows) {
  for (const cells of [head, head.map(() => '---'), ...rows]) console.log(`| ${cells.join(' | ')} |`);
  console.log();
}

/** Completes `total` calls with `width` in flight: { perSecond, failures }. */
export async function inFlight(width, total, work) {
  let [started, failures] = [0, 0];
  async function lane() {
    while (started++ < total) await work().catch(() => failures++);
  }
  const elapsed = await milliseconds(() => Promise.all(Array.from({ length: width }, lane)));
  return { perSecond: ((total - failures) * 1000) / elapsed, failures };
}

/** Initialises the server that `program` runs, and returns a function that calls a tool and gives its whole result. */
export async function stdioClient(program) {
  const { stdin, stdout } = program.child;
  const waiting = new Map();
  let lastId = 0;
  stdout.removeAllListeners('data');
  createInterface({ input: stdout }).on('line', (line) => {
    const message = JSON.parse(line);
    waiting.get(message.id)?.(message);
    waiting.delete(message.id);
  });
  program.closed.then(() => waiting.forEach((answer) => answer({ error: program.stderr })));
  const send = (message) => stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  async function request(method, params) {
    const id = ++lastId;
    const answer = new Promise((resolve) => waiting.set(id, resolve));
    send({ id, method, params });
    const { result, error } = await answer;
    if (error || result.isError) throw new Error(JSON.stringify(error ?? result.content));
    return result;
  }

  const clientInfo = { name: 'bench', version: '1' };
  await request('initialize', { protocolVersion: '2025-11-25', capabilities: {}, clientInfo });
  send({ method: 'notifications/initialized' });
  return (name, args) => request('tools/call', { name, arguments: args });
}

/** Seeded text that looks like source code, of exactly `size` bytes. */
export function sourceText(size, seed = 1) {
  const words =
    'public function return $this->request if ($user) { } "name" null string \'config\' order => item;'.split(' ');
  const random = randomFrom(seed);
  let text = '';
  while (text.length < size)
    text += `    ${Array.from({ length: 2 + random(9) }, () => words[random(words.length)]).join(' ')}\n`;
  return `${text.slice(0, size - 2)};\n`;
}

/** The result of a call, or of the job that it became. */
export async function finished(call, result) {
  const { job_id } = result;
  while (job_id && result.state === 'running') result = await call('job_read', { job_id, wait_s: 45 });
  return result;
}
