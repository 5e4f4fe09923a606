-- Single values: the gateway's id, the owner's password hash, the pause switch.
CREATE TABLE facts (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

-- Names this gateway's journal in a target's store, which several gateways may share.
INSERT INTO facts VALUES ('gateway_id', lower(hex(randomblob(8))));

-- Append-only. Each hash covers its entry and the hash before it.
CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    outcome TEXT NOT NULL,
    client TEXT,
    host TEXT,
    chain_id TEXT,
    path TEXT,
    detail TEXT,
    hash TEXT NOT NULL
);
CREATE INDEX audit_by_chain ON audit (chain_id) WHERE chain_id IS NOT NULL;
