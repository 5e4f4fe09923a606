-- The skills whose scripts may run, each as it was when the owner trusted it.
CREATE TABLE trusted_skills (
    host TEXT NOT NULL, -- of a project's skill; empty for one on the gateway
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (host, name)
) WITHOUT ROWID;
