// A scripted model behind OpenAI's chat API, on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

function deltaOf(step, id) {
  if (typeof step === 'string') return { delta: { role: 'assistant', content: step }, finish_reason: 'stop' };
  const call = { index: 0, id, type: 'function', function: { name: step.tool, arguments: JSON.stringify(step.args) } };
  return { delta: { role: 'assistant', tool_calls: [call] }, finish_reason: 'tool_calls' };
}

/**
 * Each request takes the next of `model.steps`: a text, `{ tool, args }`, or `{ status }` for an error. With none
 * left, it is never answered. `model.requests` holds the bodies, each with its `key`.
 */
export async function startModel() {
  const model = { steps: [], requests: [] };
  const server = createServer(async (request, response) => {
    model.requests.push({ ...(await json(request)), key: request.headers.authorization });
    const step = model.steps.shift();
    if (step?.status) {
      response.writeHead(step.status, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ error: { message: 'The scripted model refuses.' } }));
    } else if (step) {
      const id = `call_${model.requests.length}`;
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.end(
        `data: ${JSON.stringify({ id, choices: [{ index: 0, ...deltaOf(step, id) }] })}\n\ndata: [DONE]\n\n`,
      );
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  model.url = `http://127.0.0.1:${server.address().port}/v1`;
  model.close = () => server.close().closeAllConnections();
  return model;
}
