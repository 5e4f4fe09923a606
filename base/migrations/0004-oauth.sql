-- No secret is stored: a column named hash or *_hash holds the SHA-256 of 256 random bits.

-- The programs that may ask the owner for access.
CREATE TABLE clients (
    client_id TEXT PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('dynamic', 'document', 'owner')),
    name TEXT NOT NULL,
    redirect_uris JSON_TEXT NOT NULL,
    secret_hash TEXT,
    created_at INTEGER NOT NULL,
    fresh_until INTEGER, -- of a metadata document
    registered_from TEXT, -- the network of a dynamic registration
    approved INTEGER NOT NULL DEFAULT 0
);

-- What the owner allowed one client. A token from the command line is a grant with no client.
CREATE TABLE grants (
    grant_id TEXT PRIMARY KEY,
    client_id TEXT REFERENCES clients ON DELETE CASCADE,
    name TEXT NOT NULL,
    read_only INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    used_at INTEGER
);
CREATE UNIQUE INDEX grants_by_token_name ON grants (name) WHERE client_id IS NULL;

-- A refresh token stays after its rotation, so that a replay is recognised.
CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    grant_id TEXT NOT NULL REFERENCES grants ON DELETE CASCADE,
    kind TEXT NOT NULL CHECK (kind IN ('access', 'refresh')),
    expires_at INTEGER,
    rotated_at INTEGER
) WITHOUT ROWID;
CREATE INDEX tokens_by_grant ON tokens (grant_id);
CREATE INDEX tokens_by_expiry ON tokens (expires_at);

-- One sign-in under way: validated, then given a code by the owner's consent, then exchanged for a grant.
CREATE TABLE authorizations (
    id TEXT PRIMARY KEY,
    client_id TEXT NOT NULL REFERENCES clients ON DELETE CASCADE,
    redirect_uri TEXT NOT NULL,
    state TEXT,
    challenge TEXT NOT NULL,
    read_only INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    code_hash TEXT UNIQUE,
    grant_id TEXT
);

-- The owner's browsers: a session is signed in, and a device has signed in before.
CREATE TABLE cookies (
    hash TEXT PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('session', 'device')),
    expires_at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE login_attempts (
    source TEXT PRIMARY KEY,
    failures INTEGER NOT NULL,
    last_at INTEGER NOT NULL
) WITHOUT ROWID;
