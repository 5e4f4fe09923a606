CREATE TABLE chains (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    grant_id TEXT NOT NULL,
    host TEXT NOT NULL,
    stage INTEGER NOT NULL DEFAULT 0,
    -- NULL while the chain is live; then delivered, aborted or expired.
    ending TEXT,
    -- Counts moves between stages, so that work done outside a transaction can tell that it is stale.
    revision INTEGER NOT NULL DEFAULT 0,
    -- The digest of the call that made the last move, by which its double is known.
    last_call TEXT,
    approval_id TEXT,
    started_at INTEGER NOT NULL,
    touched_at INTEGER NOT NULL,
    task TEXT NOT NULL,
    scope JSON_TEXT NOT NULL DEFAULT '[]',
    checks JSON_TEXT NOT NULL DEFAULT '[]',
    checklist JSON_TEXT NOT NULL DEFAULT '[]',
    plan TEXT,
    -- The latest run of the checks.
    proof JSON_TEXT
);
CREATE INDEX chains_live ON chains (seq) WHERE ending IS NULL;
CREATE INDEX chains_by_idleness ON chains (touched_at) WHERE ending IS NULL;

-- Append-only: how the chain left each stage. The action is finish, rework, replan, abort or expire.
CREATE TABLE chain_steps (
    seq INTEGER PRIMARY KEY,
    chain_id TEXT NOT NULL REFERENCES chains (id),
    at INTEGER NOT NULL,
    stage TEXT NOT NULL,
    action TEXT NOT NULL,
    output TEXT NOT NULL
);
CREATE INDEX chain_steps_by_chain ON chain_steps (chain_id);

-- A thought is a note without a key.
CREATE TABLE chain_notes (
    seq INTEGER PRIMARY KEY,
    chain_id TEXT NOT NULL REFERENCES chains (id),
    key TEXT,
    text TEXT NOT NULL,
    UNIQUE (chain_id, key)
);

-- What the owner was asked. The subject is what they are shown, and never changes.
CREATE TABLE approvals (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    grant_id TEXT NOT NULL,
    host TEXT,
    chain_id TEXT REFERENCES chains (id),
    digest TEXT NOT NULL,
    requested_at INTEGER NOT NULL,
    decided_at INTEGER,
    -- For a single call: when the request or the decision lapses, and the folder whose reads it also allows.
    until INTEGER,
    covers TEXT,
    reason TEXT,
    subject JSON_TEXT NOT NULL
);
CREATE INDEX approvals_by_state ON approvals (state);
CREATE INDEX approvals_by_chain ON approvals (chain_id);
CREATE INDEX approvals_by_digest ON approvals (digest);
CREATE INDEX approvals_by_until ON approvals (until) WHERE until IS NOT NULL;
