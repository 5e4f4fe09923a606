-- Every change to a host. What is needed to undo one is in that host's store, under the same id.
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY,
    change_id TEXT NOT NULL UNIQUE,
    chain_id TEXT,
    host TEXT NOT NULL,
    tool TEXT NOT NULL,
    kind TEXT NOT NULL,
    summary TEXT,
    at INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'applied', 'undone')),
    undone_by TEXT,
    job_id TEXT,
    files JSON_TEXT,
    flags JSON_TEXT,
    undoes JSON_TEXT,
    recovery JSON_TEXT,
    diff TEXT
);
CREATE INDEX changes_by_chain ON changes (chain_id);
CREATE INDEX changes_pending ON changes (host) WHERE state = 'pending';
