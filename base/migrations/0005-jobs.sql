-- Whose each job is, and whether it may still be running. Its command, state and output are in the host's store.
CREATE TABLE jobs (
    seq INTEGER PRIMARY KEY,
    job_id TEXT NOT NULL UNIQUE,
    host TEXT NOT NULL,
    grant_id TEXT,
    -- Both are NULL for a read-only command.
    chain_id TEXT,
    change_id TEXT UNIQUE,
    live INTEGER NOT NULL,
    -- Its chain has stopped, so it must end even if that chain is approved again.
    doomed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX jobs_live ON jobs (host) WHERE live;
CREATE INDEX jobs_by_grant ON jobs (grant_id, host);
