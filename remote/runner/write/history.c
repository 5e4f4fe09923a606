#include "remote/runner/write/history.h"

#include "base/text.h"
#include "remote/runner/secrets/secrets.h"
#include "remote/runner/write/apply.h"
#include "remote/runner/write/report.h"

json_t *history_settle(Request *request, GError **error)
{
    const char *id = field_text(request->args, "change_id");
    g_autoptr(StoreWork) work = store_open(request->runner->store, &request->deadline, error);
    if (!work || !record_check_id(id, error) || !store_lock(work, error))
        return NULL;
    if (!apply_recover(work, NULL) && apply_is_stuck(work, id))
        return json_pack("{s:s}", "state", "pending");
    if (!record_fence(work, id, error))
        return NULL;
    g_autoptr(GError) problem = NULL;
    g_autoptr(Record) record = record_load(work, id, &problem);
    if (error_is(problem, JISR_ERROR_NOT_FOUND))
        return json_pack("{s:s}", "state", "none");
    /* A record gets its name only once its change is made, so even one that cannot be read settles it. */
    if (!record)
        return json_pack("{s:s, s:[s]}", "state", "applied", "flags", "its record in the store cannot be read");
    bool pending = field_flag(record->facts, "pending");
    json_t *reply = json_pack("{s:s, s:O}", "state", pending ? "pending" : "applied", "facts", record->facts);
    field_copy(reply, record->facts, "undoes", "left", "files", NULL);
    g_autoptr(View) view = view_open(request->runner->rules, NULL);
    if (view && !pending && !json_object_get(reply, "files"))
        report_files(reply, view, record->entries);
    return reply;
}

typedef struct {
    GPtrArray *entries;
    GHashTable *by_place; /* the entries other than moves, by where they are now */
} Net;

static void net_clear(Net *net)
{
    g_hash_table_unref(net->by_place);
    g_ptr_array_unref(net->entries);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Net, net_clear)

static void follow_move(Net *net, const Entry *move)
{
    for (guint i = 0; i < net->entries->len; i++) {
        Entry *entry = net->entries->pdata[i];
        if (entry->from || !path_within(entry->source, move->from))
            continue;
        g_autofree char *old = entry->source;
        g_hash_table_remove(net->by_place, old);
        entry->source = g_strconcat(move->path, old + strlen(move->from), NULL);
        g_hash_table_replace(net->by_place, entry->source, entry);
    }
}

static void add_entry(Net *net, const Entry *done)
{
    Entry *entry = done->from ? NULL : g_hash_table_lookup(net->by_place, done->path);
    if (entry) {
        /* A change of mode does not record the content, which is then the one before or after it. */
        Digest digest = entry->after.digest;
        if (S_ISREG(entry->before.mode) && !*entry->before.digest.hex)
            entry->before.digest = done->before.digest;
        state_assign(&entry->after, &done->after);
        if (S_ISREG(entry->after.mode) && !*entry->after.digest.hex)
            entry->after.digest = digest;
        return;
    }
    if (done->from)
        follow_move(net, done);
    entry = entry_new(done->path, &done->before, &done->after);
    entry->from = g_strdup(done->from);
    entry->source = g_strdup(done->path);
    g_ptr_array_add(net->entries, entry);
    if (!done->from)
        g_hash_table_insert(net->by_place, entry->source, entry);
}

json_t *history_show(Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    g_autoptr(StoreWork) work = view ? store_open(request->runner->store, &request->deadline, error) : NULL;
    if (!work)
        return NULL;
    g_auto(Net) net = { entries_new(), g_hash_table_new(g_str_hash, g_str_equal) };
    FOR_TEXT(id, json_object_get(request->args, "changes")) {
        g_autoptr(Record) record = record_load(work, id, error);
        if (!record)
            return NULL;
        for (guint i = 0; i < record->entries->len && !field_flag(record->facts, "pending"); i++)
            add_entry(&net, record->entries->pdata[i]);
    }

    g_autoptr(GPtrArray) differing = g_ptr_array_new();
    for (guint i = 0; i < net.entries->len; i++) {
        Entry *entry = net.entries->pdata[i];
        StateDepth depth = *entry->before.digest.hex || !S_ISREG(entry->before.mode) ? STATE_HASHED : STATE_METADATA;
        if (field_flag(request->args, "present") && !entry->from &&
            !(deadline_check(&request->deadline, error) &&
              state_read(NULL, entry->source, depth, &entry->after, error)))
            return NULL;
        if (!state_same(&entry->before, &entry->after))
            g_ptr_array_add(differing, entry);
    }
    if (field_flag(request->args, "new_secrets")) {
        g_autoptr(Mask) mask = secrets_mask(request->runner->secrets);
        return json_pack("{s:o}", "new_secrets", report_secrets(mask, work, view, differing));
    }
    json_t *reply = json_object();
    report_files(reply, view, differing);
    request->reply_body = report_windows(reply, work, view, differing);
    return reply;
}
