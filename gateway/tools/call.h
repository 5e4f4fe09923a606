/* What a handler is given. By then the caller is known, the arguments fit the row, and the gate has been passed. */
#pragma once
#include "gateway/gateway.h"
#include "gateway/tools/tool.h"

/* Clients give up at about a minute. */
#define CALL_SECONDS 50
/* The usual bound on a result. A handler that can page should stay within it and say how to get the rest. */
#define CALL_BUDGET 40000

struct Call {
    Gateway *gateway;
    const Principal *who;
    const Tool *tool;
    json_t *args;
    gint64 began; /* monotonic */
    Deadline deadline;
    Host *host;   /* for TOOL_HOST, and whenever a chain is named */
    Chain *chain; /* or NULL */
    /* The scope entries that call_needs has granted. */
    json_t *needed;
    /* Writes only. The dispatcher adds the id to the result. */
    char *change_id;
    const char *change_kind;
    bool dry_run;
    /* A handler raises it when the caller has asked for more. */
    size_t budget;
    /* The host is not asked for its secrets before the result is masked. A handler sets it if the result holds nothing
     * that the host keeps to itself. */
    bool last_secrets_do;
};

static inline const char *arg_text(const Call *call, const char *name)
{
    return field_text(call->args, name);
}

static inline gint64 arg_int(const Call *call, const char *name, gint64 fallback)
{
    return field_int(call->args, name, fallback);
}

static inline bool arg_flag(const Call *call, const char *name)
{
    return field_flag(call->args, name);
}

static inline json_t *arg_list(const Call *call, const char *name)
{
    return json_object_get(call->args, name);
}

/* Fails unless the call has a chain whose scope covers the entry. */
bool call_needs(Call *call, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Runs a runner op on the call's host, and returns the head of its reply. `body` and `ret_body` may be NULL.
 * call_write adds the permit, and is the only way to obtain one. */
json_t *call_read(Call *call, const char *op, json_t *args, GBytes *body, GBytes **ret_body, GError **error);
json_t *call_write(Call *call, const char *op, json_t *args, GBytes *body, GBytes **ret_body, GError **error);
