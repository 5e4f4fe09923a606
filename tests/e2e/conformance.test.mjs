// The official conformance suite, in both eras, with its skills and authorization scenarios.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { http } from '../support/client.mjs';
import { clientFile, needsClients } from '../support/clients.mjs';
import { Flow, Owner } from '../support/oauth.mjs';
import { freePort } from '../support/ports.mjs';
import { startWorld } from '../support/world.mjs';

const SHARED = [
  'completion-complete',
  'dns-rebinding-protection',
  'prompts-get-simple',
  'prompts-get-with-args',
  'prompts-list',
  'resources-list',
  'tools-list',
];
const MUST_PASS = {
  '2025-11-25': [...SHARED, 'ping', 'server-initialize'],
  '2026-07-28': [
    ...SHARED,
    'caching',
    'http-header-validation',
    'input-required-result-unsupported-methods',
    'sep-2164-resource-not-found',
    'server-sse-multiple-streams',
    'server-stateless',
  ],
};

// Every scenario is run, and only these may fail.
const EXCUSED_SCENARIOS = [
  // They use the suite's own test_* tools, prompts and resources.
  /^(tools-call-|elicitation-|json-schema-|http-custom-header-|prompts-get-(embedded|with-image))/,
  /^resources-(read-|templates-read)/,
  /^input-required-result-(?!unsupported-methods|validate-input)/,
  // They test capabilities that the gateway does not declare.
  /^(logging-set-level|resources-(un)?subscribe)$/,
];
const CHECKS_OF_FIXTURE_TOOLS = [
  'sep-2575-server-rejects-undeclared-capability',
  'sep-2575-missing-capability-http-400',
  'sep-2575-http-server-no-independent-requests-on-stream',
  'sep-2575-server-no-log-without-loglevel',
];

// An owner can add prompts, so those of the suite's that are plain text are added in that way.
const PROMPTS = {
  test_simple_prompt: '---\ndescription: Plain\n---\nA prompt without arguments.\n',
  test_prompt_with_arguments: '---\ndescription: Filled in\nargument-hint: "<arg1> <arg2>"\n---\nGiven $1 and $2.\n',
};

/** The suite cannot send a token. This adds one, and passes a foreign Host or Origin on as it is. */
async function startProxy(world) {
  const proxy = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${world.token}` };
    if (headers.origin === origin) headers.origin = world.url;
    const onward = request(world.url + incoming.url, { method: incoming.method, headers }, (reply) =>
      reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
  await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
  const origin = `http://127.0.0.1:${proxy.address().port}`;
  return `${origin}/mcp`;
}

function assertPassed(scenario, checks = []) {
  const faults = checks.filter(
    ({ id, status }) => /FAILURE|WARNING/.test(status) && !CHECKS_OF_FIXTURE_TOOLS.includes(id),
  );
  assert.deepEqual(faults, [], scenario);
  assert.ok(
    checks.some(({ status }) => status === 'SUCCESS'),
    `${scenario} checked nothing`,
  );
}

describe('the conformance suite', needsClients, () => {
  let world, url;
  let runs = 0;
  before(async () => {
    world = await startWorld({
      local: true,
      env: ({ dir }) => ({ JISR_BUNDLE: `${dir}/bundle` }),
      prepare: ({ dir, write }) => {
        for (const [name, text] of Object.entries(PROMPTS)) write(`${dir}/bundle/command/${name}.md`, text);
      },
    });
    url = await startProxy(world);
  });
  after(() => world?.close());

  /** Returns each scenario's checks. `meanwhile` gets the running program. */
  async function runSuite(args, meanwhile) {
    const output = world.scratch.folder(`results-${++runs}`);
    const suite = world.scratch.start(clientFile('.bin/conformance'), [...args, '--output-dir', output]);
    await meanwhile?.(suite);
    await suite.closed;
    const files = readdirSync(output, { recursive: true }).filter((path) => path.endsWith('checks.json'));
    assert.ok(files.length > 0, suite.stdout + suite.stderr);
    const scenarioOf = (path) => path.replace(/^server-|-\d{4}-\d\d-\d\dT.*/g, '');
    return new Map(files.map((path) => [scenarioOf(path), JSON.parse(readFileSync(join(output, path)))]));
  }

  for (const [version, required] of Object.entries(MUST_PASS)) {
    test(`MCP ${version} passes wherever no fixture is needed`, async () => {
      const results = await runSuite(['server', '--url', url, '--suite', 'all', '--spec-version', version]);
      for (const scenario of required) assertPassed(scenario, results.get(scenario));
      for (const [scenario, checks] of results) {
        if (required.includes(scenario) || EXCUSED_SCENARIOS.some((pattern) => pattern.test(scenario))) continue;
        assert.deepEqual(
          checks.filter(({ status }) => status === 'FAILURE'),
          [],
          scenario,
        );
      }
    });

    test(`so does its authorization, in ${version}`, async () => {
      const port = await freePort();
      const flow = new Flow(world, { redirect_uri: `http://127.0.0.1:${port}/callback` });
      await flow.register();
      const client = ['--client-id', flow.client_id, '--resource', world.mcpUrl, '--port', `${port}`];
      const args = ['authorization', '--url', world.url, ...client, '--spec-version', version];
      const results = await runSuite(args, async (suite) => {
        const [link] = await suite.ready(() => /http:\S+\/authorize\?\S+(?=\s)/.exec(suite.stdout + suite.stderr));
        const callback = await new Owner(world).consent(link);
        await http(callback, { headers: { connection: 'close' } });
      });
      assert.equal(results.size, 2);
      for (const [scenario, checks] of results) assertPassed(scenario, checks);
    });
  }

  for (const scenario of ['sep-2640-skills-enumeration', 'sep-2640-skills-manifest', 'sep-2640-skills-directory'])
    test(`so does ${scenario}`, async () => {
      assertPassed(scenario, (await runSuite(['server', '--url', url, '--scenario', scenario])).get(scenario));
    });
});
