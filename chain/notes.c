#include "chain/notes.h"

#include "base/text.h"
#include "chain/engine.h"
#include "chain/limits.h"

static bool make_room(Chains *chains, const Chain *chain, const char *key, GError **error)
{
    if (!key)
        return db_run(chains->db, error,
                      "DELETE FROM chain_notes WHERE seq IN (SELECT seq FROM chain_notes"
                      " WHERE chain_id = ? AND key IS NULL ORDER BY seq DESC LIMIT -1 OFFSET ?)",
                      chain->id, THOUGHTS_KEPT - 1);
    json_auto_t *others = db_row(
        chains->db, error, "SELECT count(*) AS n FROM chain_notes WHERE chain_id = ? AND key != ?", chain->id, key);
    return others && (field_int(others, "n", 0) < NOTES_MAX ||
                      fail(error, JISR_ERROR_TOO_LARGE,
                           "A chain keeps at most %d notes. Call chain_note "
                           "{\"chain_id\":\"%s\",\"action\":\"forget\",\"key\":\"<an old one>\"} first.",
                           NOTES_MAX, chain->id));
}

bool notes_keep(Chains *chains, const Chain *chain, const char *key, const char *text, GError **error)
{
    if (!check_size("`key`", key, NOTE_KEY_BYTES_MAX, error) || !check_size("`text`", text, NOTE_BYTES_MAX, error))
        return false;
    g_autoptr(DbTransaction) transaction = db_begin(chains->db, DB_SYNCED, error);
    return transaction && make_room(chains, chain, key, error) &&
           db_run(chains->db, error, "REPLACE INTO chain_notes (chain_id, key, text) VALUES (?, ?, ?)", chain->id, key,
                  text) &&
           db_commit(transaction, error);
}

bool notes_forget(Chains *chains, const Chain *chain, const char *key, GError **error)
{
    return db_run(chains->db, error, "DELETE FROM chain_notes WHERE chain_id = ? AND key = ?", chain->id, key);
}

json_t *notes_recall(Chains *chains, const Chain *chain, const char *key, size_t budget, GError **error)
{
    json_auto_t *notes =
        db_rows(chains->db, error,
                "SELECT key, text FROM chain_notes WHERE chain_id = ? AND key IS coalesce(?, key) ORDER BY seq",
                chain->id, key);
    if (notes && key && json_array_size(notes) == 0)
        return fail_null(
            error, JISR_ERROR_NOT_FOUND,
            "The chain has no note of that key. Call chain_note {\"chain_id\":\"%s\",\"action\":\"recall\"} "
            "to see them all.",
            chain->id);
    size_t left = json_array_size(notes);
    FOR_JSON(note, notes) {
        const char *text = field_text(note, "text");
        size_t share = budget / left--;
        budget -= MIN(share, strlen(text));
        if (strlen(text) > share) {
            g_autofree char *start = text_shorten(text, share);
            field_set_text(note, "text", start);
            field_set_flag(note, "cut", true);
        }
    }
    return g_steal_pointer(&notes);
}
