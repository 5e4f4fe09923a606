-- The entry before the first that is kept, and the last one written. With them, a cut at either end leaves a gap.
CREATE TABLE audit_ends (
    base_seq INTEGER NOT NULL,
    base_hash TEXT NOT NULL,
    head_seq INTEGER NOT NULL,
    head_hash TEXT NOT NULL
);
INSERT INTO audit_ends SELECT 0, '', coalesce(max(seq), 0), coalesce(hash, '') FROM audit;

-- The values that occur in each 512 entries. A search passes over the spans that lack its own, so filters need no
-- index that every call would have to update. Paths come last: they are the bulk, and only their filter reads them.
CREATE TABLE audit_spans (
    last INTEGER PRIMARY KEY,
    kinds TEXT,
    names TEXT,
    outcomes TEXT,
    clients TEXT,
    chains TEXT,
    paths TEXT
);
CREATE TRIGGER audit_span_ends AFTER INSERT ON audit WHEN new.seq % 512 = 0 BEGIN
    INSERT OR REPLACE INTO audit_spans
    SELECT new.seq, group_concat(DISTINCT kind), group_concat(DISTINCT name), group_concat(DISTINCT outcome),
           group_concat(DISTINCT client), group_concat(DISTINCT chain_id), group_concat(DISTINCT path)
    FROM audit WHERE seq > new.seq - 512 AND seq <= new.seq;
END;
