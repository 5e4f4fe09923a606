#include "gateway/audit.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"

#define FIELD_LIMIT 512
#define DETAIL_LIMIT 4096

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
    json_auto_t *last = transaction ? db_row(db, error, "SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1") : NULL;
    if (!last)
        return false;
    gint64 seq = field_int(last, "seq", 0) + 1;
    gint64 now = clock_now();
    field_set_int(row, "seq", seq);
    field_set_int(row, "at", now);
    Digest hash = link_hash(field_text_or(last, "hash", ""), row);
    return db_run(db, error, "INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", seq, now,
                  field_text(row, "kind"), field_text(row, "name"), field_text(row, "outcome"),
                  field_text(row, "client"), field_text(row, "host"), field_text(row, "chain_id"),
                  field_text(row, "path"), field_text(row, "detail"), hash.hex) &&
           db_commit(transaction, error);
}
