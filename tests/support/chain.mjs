// Walks chains through their real stages, as an assistant and its owner would.
export const STAGES = 'SPEC CLARIFY PLAN TASKS BUILD TEST SECURITY QUALITY REVIEW DELIVER DONE'.split(' ');

/**
 * Advances a chain from where it stands to the stage `until`, and returns its id; without `chain_id`, starts one.
 * `call(tool, args)` is the assistant, and `grant(chain_id, reply)` the owner. With `approve: false` the walk ends
 * at the request for approval.
 */
export async function walkChain(call, grant, options) {
  const { scope, host, checks = [{ command: 'true' }], tasks = ['Make the change'] } = options;
  const { task = 'Change the site as its owner asked', until = 'BUILD', approve = true } = options;
  if (!STAGES.includes(until)) throw new Error(`There is no stage ${until}.`);

  let reply = await (options.chain_id
    ? call('chain_status', { chain_id: options.chain_id })
    : call('chain_start', { task, host }));
  const chain_id = options.chain_id ?? reply.chain_id;
  const extras = { PLAN: { scope, checks }, TASKS: { tasks } };

  while (STAGES.indexOf(reply.stage) < STAGES.indexOf(until)) {
    const { stage } = reply;
    if (stage === 'BUILD') await call('chain_tasks', { chain_id, done: tasks.map((_, index) => index + 1) });
    const output = `The ${stage} stage is finished, with nothing left open.`;
    reply = await call('chain_advance', { chain_id, stage, output, ...extras[stage] });
    if (!reply.approval_url) continue;
    if (!approve) break;
    await grant(chain_id, reply);
    reply = await call('chain_status', { chain_id });
  }
  return chain_id;
}
