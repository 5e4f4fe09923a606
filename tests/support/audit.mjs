// The audit log, as its owner exports it.

/** One line an entry, newest first: kind, name, outcome, client and detail. */
export async function auditLog(world) {
  const lines = (await world.gateway.output(['audit', '--export'])).split('\n').filter(Boolean);
  const describe = ({ kind, name, outcome, client, detail }) => [kind, name, outcome, client, JSON.stringify(detail)];
  return lines.map((line) => describe(JSON.parse(line)).join(' ')).join('\n');
}
