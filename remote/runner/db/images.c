/* Keeps the images of changed rows in the store. Only the gateway knows what they mean. */
#include "remote/runner/db/db.h"
#include "remote/runner/store/blob.h"
#include "remote/runner/store/record.h"

static bool save(Request *request, GError **error)
{
    g_autoptr(StoreWork) work = store_open(request->runner->store, &request->deadline, error);
    size_t size = g_bytes_get_size(request->body);
    Digest digest = digest_of(g_bytes_get_data(request->body, NULL), size);
    g_autoptr(Record) record = record_new(request->permit);
    field_set_text(record->facts, "rows", digest.hex);
    return work && store_check_room(work, size, error) && blob_save_bytes(work, request->body, &digest, error) &&
           record_add(work, record, error);
}

json_t *op_rows_save(Request *request, GError **error)
{
    if (!request->body || request->permit->dry_run)
        return fail_null(error, JISR_ERROR_INVALID, "There are no rows to save.");
    if (!save(request, error))
        return NULL;
    store_tidy(request->runner->store, json_object_get(request->args, "live_chains"), &request->deadline);
    return json_object();
}

json_t *op_rows_load(Request *request, GError **error)
{
    const char *id = field_text(request->args, "change_id");
    g_autoptr(StoreWork) work = store_open(request->runner->store, &request->deadline, error);
    g_autoptr(Record) record = work && record_fence(work, id, error) ? record_load(work, id, error) : NULL;
    if (!record)
        return NULL;
    Digest digest = blob_digest(field_text_or(record->facts, "rows", ""));
    request->reply_body = blob_read(work, &digest, MESSAGE_BODY_LIMIT, error);
    return request->reply_body ? json_object() : NULL;
}
