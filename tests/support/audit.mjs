// The audit log, read from the database so that it can be looked at whether or not the gateway runs.
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';

/** One line an entry: kind, name, outcome, client and detail. */
export function auditLog(world) {
  const db = new DatabaseSync(join(world.state, 'jisr.db'), { readOnly: true });
  try {
    const rows = db.prepare('SELECT kind, name, outcome, client, detail FROM audit ORDER BY seq').all();
    return rows.map((row) => Object.values(row).join(' ')).join('\n');
  } finally {
    db.close();
  }
}
