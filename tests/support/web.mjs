// Web servers on loopback that remember what they were asked, and certificates for them.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { join } from 'node:path';

/** `routes` maps a path to HTML, or to a handler of (request, response). Any other path answers with its own name. */
export async function startSite(routes = {}, tls = null) {
  const site = { requests: [], connections: 0 };
  const answer = async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    site.requests.push({ method: request.method, url: request.url, headers: request.headers, body });
    const route = routes[request.url.split('?')[0]] ?? `served ${request.url}`;
    if (typeof route === 'function') return route(request, response);
    response.writeHead(200, { 'content-type': 'text/html; charset=utf-8' }).end(route);
  };
  const server = tls ? https.createServer(tls, answer) : http.createServer(answer);
  server.on('connection', () => site.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const close = () => server.close().closeAllConnections();
  return Object.assign(site, { server, port, close, url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}` });
}

export const redirectTo = (location) => (request, response) =>
  response.writeHead(302, { location: typeof location === 'function' ? location() : location }).end();

export const replyWith = (status, type, body) => (request, response) =>
  response.writeHead(status, { 'content-type': type }).end(body);

/** A self-signed certificate for site.localhost and 127.0.0.1, which is in `file`. With `days` -1 it has expired. */
export function makeCertificate(dir, name, days) {
  const [file, keyFile] = [join(dir, `${name}.crt`), join(dir, `${name}.key`)];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'.split(' ');
  const subject = ['-subj', `/CN=${name}`, '-addext', 'subjectAltName=DNS:site.localhost,IP:127.0.0.1'];
  const input = execFileSync('openssl', [...request, ...subject, '-keyout', keyFile], { stdio: 'pipe' });
  execFileSync('openssl', ['x509', '-key', keyFile, '-days', `${days}`, '-out', file], { input, stdio: 'pipe' });
  return { file, cert: readFileSync(file), key: readFileSync(keyFile) };
}
