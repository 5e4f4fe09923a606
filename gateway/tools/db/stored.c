#include "gateway/tools/db/stored.h"

#include "gateway/tools/change/files.h"

bool stored_save(Call *call, GBytes *body, GError **error)
{
    json_auto_t *args = json_object();
    files_allow_tidying(call, args);
    g_autoptr(GError) failure = NULL;
    json_auto_t *reply = call_write(call, "rows_save", args, body, NULL, &failure);
    if (error_is(failure, JISR_ERROR_OUTCOME_UNKNOWN))
        return fail(error, JISR_ERROR_UNREACHABLE,
                    "The link to %s was cut while the backup was being saved. Nothing was changed. Call again.",
                    call->host->name);
    return reply || fail_with(error, &failure);
}

GBytes *stored_load(Call *call, const json_t *change, GError **error)
{
    json_auto_t *args = json_object();
    field_copy(args, change, "change_id", NULL);
    GBytes *body = NULL;
    json_decref(call_read(call, "rows_load", args, NULL, &body, error));
    return body;
}
