#include "gateway/audit.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"

#define FIELD_LIMIT 512
#define DETAIL_LIMIT 4096
/* Entries read at a time, for which calls must wait. */
#define BATCH 500
#define FAULTS_NAMED 10

/* Trimming moves the start of the chain, which a verification under way would take for a gap. */
static GMutex start_lock;

static void set_short(json_t *row, const char *key, const char *text, size_t limit)
{
    g_autofree char *shortened = text ? text_shorten(text, limit) : NULL;
    field_set_text(row, key, shortened);
}

/* `row` has the table's columns, less "hash". */
static Digest link_hash(const char *previous, const json_t *row)
{
    g_autofree char *text = json_encode_sorted(row);
    g_autofree char *linked = g_strconcat(previous, text, NULL);
    return digest_of_text(linked);
}

static json_t *read_ends(Db *db, GError **error)
{
    return db_row(db, error, "SELECT *, (SELECT max(seq) FROM audit) AS last_seq FROM audit_ends");
}

bool audit_record(Db *db, DbDurability durability, const AuditEntry *entry, GError **error)
{
    json_auto_t *row = json_object();
    set_short(row, "kind", entry->kind, FIELD_LIMIT);
    set_short(row, "name", entry->name, FIELD_LIMIT);
    set_short(row, "outcome", entry->outcome, FIELD_LIMIT);
    set_short(row, "client", entry->client, FIELD_LIMIT);
    set_short(row, "host", entry->host, FIELD_LIMIT);
    set_short(row, "chain_id", entry->chain_id, FIELD_LIMIT);
    set_short(row, "path", entry->path, FIELD_LIMIT);
    set_short(row, "detail", entry->detail, DETAIL_LIMIT);

    g_autoptr(DbTransaction) transaction = db_begin(db, durability, error);
    json_auto_t *ends = transaction ? read_ends(db, error) : NULL;
    if (!ends)
        return false;
    /* The two differ only in a log that was tampered with, which must not stop the recording. */
    gint64 seq = MAX(field_int(ends, "head_seq", 0), field_int(ends, "last_seq", 0)) + 1;
    gint64 now = clock_now();
    field_set_int(row, "seq", seq);
    field_set_int(row, "at", now);
    Digest hash = link_hash(field_text_or(ends, "head_hash", ""), row);
    return db_run(db, error, "INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", seq, now,
                  field_text(row, "kind"), field_text(row, "name"), field_text(row, "outcome"),
                  field_text(row, "client"), field_text(row, "host"), field_text(row, "chain_id"),
                  field_text(row, "path"), field_text(row, "detail"), hash.hex) &&
           db_run(db, error, "UPDATE audit_ends SET head_seq = ?, head_hash = ?", seq, hash.hex) &&
           db_commit(transaction, error);
}

static char *head_of(const json_t *ends)
{
    gint64 seq = field_int(ends, "head_seq", 0);
    return seq ? g_strdup_printf("%" G_GINT64_FORMAT ":%s", seq, field_text_or(ends, "head_hash", "")) : NULL;
}

char *audit_head(Db *db)
{
    json_auto_t *ends = read_ends(db, NULL);
    return head_of(ends);
}

/* The last entry that a walk along the chain has passed. */
typedef struct {
    gint64 seq;
    Digest hash;
} Link;

static Link link_at(gint64 seq, const char *hash)
{
    Link link = { seq };
    g_strlcpy(link.hash.hex, hash ?: "", sizeof link.hash.hex);
    return link;
}

static Link link_at_base(const json_t *ends)
{
    return link_at(field_int(ends, "base_seq", 0), field_text(ends, "base_hash"));
}

static json_t *read_batch(Db *db, const Link *after, gint64 last, GError **error)
{
    return db_rows(db, error, "SELECT * FROM audit WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?", after->seq, last,
                   BATCH);
}

/* Moves on to `row`, and tells whether it is what its hash says. Takes the hash out of the row. */
static bool link_follow(Link *link, json_t *row)
{
    Link previous = *link;
    *link = link_at(field_int(row, "seq", 0), field_text(row, "hash"));
    json_object_del(row, "hash");
    return g_str_equal(link_hash(previous.hash.hex, row).hex, link->hash.hex);
}

typedef struct {
    Link link;
    Link expected;
    gint64 entries, since, faults;
    GString *findings;
} Verification;

static void find_fault(Verification *verification, gint64 first, gint64 last, const char *what)
{
    if (verification->faults++ >= FAULTS_NAMED)
        return;
    if (first == last)
        g_string_append_printf(verification->findings, " Entry %" G_GINT64_FORMAT " was %s.", first, what);
    else
        g_string_append_printf(verification->findings, " Entries %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT " were %s.",
                               first, last, what);
}

static void compare_link(Verification *verification, const Link *known)
{
    if (known->seq == verification->link.seq && !g_str_equal(known->hash.hex, verification->link.hash.hex))
        find_fault(verification, known->seq, known->seq, "rewritten, or one before it was");
}

static void verify_row(Verification *verification, json_t *row)
{
    gint64 due = verification->link.seq + 1;
    bool sound = link_follow(&verification->link, row);
    if (verification->link.seq != due)
        find_fault(verification, due, verification->link.seq - 1, "removed");
    else if (!sound)
        find_fault(verification, due, due, "edited");
    compare_link(verification, &verification->expected);
    if (verification->entries++ == 0)
        verification->since = field_int(row, "at", 0);
}

static bool verify_between(Db *db, const json_t *ends, Verification *verification, GError **error)
{
    Link head = link_at(field_int(ends, "head_seq", 0), field_text(ends, "head_hash"));
    for (size_t count = BATCH; count == BATCH;) {
        json_auto_t *rows = read_batch(db, &verification->link, head.seq, error);
        if (!rows)
            return false;
        FOR_JSON(row, rows)
            verify_row(verification, row);
        count = json_array_size(rows);
    }
    gint64 last = MAX(head.seq, verification->expected.seq);
    if (verification->link.seq < last)
        find_fault(verification, verification->link.seq + 1, last, "removed");
    compare_link(verification, &head);

    json_auto_t *stray = db_row(db, error,
                                "SELECT seq FROM audit_ends CROSS JOIN audit WHERE seq <= base_seq UNION ALL"
                                " SELECT seq FROM audit_ends CROSS JOIN audit WHERE seq > head_seq LIMIT 1");
    if (json_is_object(stray))
        find_fault(verification, field_int(stray, "seq", 0), field_int(stray, "seq", 0), "not written by the gateway");
    return stray != NULL;
}

static bool parse_head(const char *text, const Link *base, Link *ret_link, GError **error)
{
    if (!g_regex_match_simple("^[1-9][0-9]{0,17}:[0-9a-f]{64}\\z", text, 0, 0))
        return fail(error, JISR_ERROR_INVALID, "A head is SEQ:HASH, as an earlier `jisr audit --verify` printed it.");
    *ret_link = link_at(g_ascii_strtoll(text, NULL, 10), strchr(text, ':') + 1);
    return ret_link->seq > base->seq ||
           fail(error, JISR_ERROR_NOT_FOUND,
                "The log now starts after that head. If the head is older than JISR_AUDIT_DAYS, give a later one. If "
                "not, the start of the log was cut off.");
}

json_t *audit_verify(Db *db, const char *expected, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&start_lock);
    json_auto_t *ends = read_ends(db, error);
    g_autoptr(GString) findings = g_string_new(NULL);
    Verification verification = { .link = link_at_base(ends), .findings = findings };
    if (!ends || (expected && !parse_head(expected, &verification.link, &verification.expected, error)) ||
        !verify_between(db, ends, &verification, error))
        return NULL;
    if (json_is_null(ends) || verification.faults > 0)
        return fail_null(error, JISR_ERROR_CHECK_FAILED, "The audit log was tampered with.%s%s", findings->str,
                         verification.faults > FAULTS_NAMED ? " More faults follow." : "");
    g_autofree char *since = verification.entries ? clock_format(verification.since) : NULL;
    g_autofree char *head = head_of(ends);
    return json_pack("{s:I, s:s*, s:s*}", "entries", (json_int_t)verification.entries, "since", since, "head", head);
}

/* Only a sound entry's time is believed, so that backdating entries does not get them removed. */
static Link last_expired(const json_t *rows, Link link, gint64 cutoff)
{
    Link last = { 0 };
    FOR_JSON(row, rows) {
        if (!link_follow(&link, row))
            continue;
        if (field_int(row, "at", 0) >= cutoff)
            return last;
        last = link;
    }
    return last;
}

bool audit_trim(Db *db, gint64 cutoff, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&start_lock);
    json_auto_t *ends = read_ends(db, error);
    Link base = link_at_base(ends);
    json_auto_t *rows = ends ? read_batch(db, &base, G_MAXINT64, error) : NULL;
    Link last = last_expired(rows, base, cutoff);
    if (!last.seq)
        return false;
    g_autofree char *detail =
        g_strdup_printf("Removed the entries up to %" G_GINT64_FORMAT ":%s", last.seq, last.hash.hex);
    g_autoptr(DbTransaction) transaction = db_begin(db, DB_UNSYNCED, error);
    return transaction && db_run(db, error, "DELETE FROM audit WHERE seq <= ?", last.seq) &&
           db_run(db, error, "DELETE FROM audit_spans WHERE last <= ?", last.seq) &&
           db_run(db, error, "UPDATE audit_ends SET base_seq = ?, base_hash = ?", last.seq, last.hash.hex) &&
           audit_record(db, DB_UNSYNCED, &(AuditEntry){ "audit", "trim", "ok", .detail = detail }, error) &&
           db_commit(transaction, error);
}
