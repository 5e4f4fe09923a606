/* The owner's actions by name: for forms that only act and return, and as JSON. */
#include "gateway/console/pages.h"
#include "gateway/owner/owner.h"
#include "gateway/tools/params.h"

bool post_action(Request *request, GError **error)
{
    json_auto_t *args = json_copy(request_form(request));
    json_object_del(args, "csrf");
    json_object_del(args, "next");
    json_auto_t *result = owner_run(request->gateway, VIA_CONSOLE, request->tail, args, error);
    return result && reply_redirect(request, next_page(request_form(request)));
}

static bool reply_index(Request *request)
{
    json_auto_t *index = json_pack("{s:s, s:[]}", "csrf", request->csrf, "actions");
    FOR_ACTION(action)
        if (!action->terminal_only)
            json_array_append_new(json_object_get(index, "actions"),
                                  json_pack("{s:s, s:s, s:s, s:o}", "name", action->name, "method",
                                            action->changes ? "POST" : "GET", "summary", action->summary, "arguments",
                                            params_schema(action->params)));
    return reply_json(request, MHD_HTTP_OK, index);
}

static json_t *arguments_of(Request *request, GError **error)
{
    const OwnerAction *action = owner_find(request->tail);
    if (g_str_equal(request->method, "POST"))
        return request->body->len ? json_decode(request->body->str, request->body->len, error)
                                  : json_copy(request_query(request));
    if (action && action->changes)
        return fail_null(error, JISR_ERROR_INVALID, "%s changes something, so it needs a POST.", action->name);
    return json_copy(request_query(request));
}

bool serve_api(Request *request, GError **error)
{
    if (!*request->tail)
        return reply_index(request);
    if (request->body->len && json_object_size(request_query(request)))
        return fail(error, JISR_ERROR_INVALID, "Give the arguments in the body or in the query, not in both.");
    json_auto_t *args = arguments_of(request, error);
    json_auto_t *result = args ? owner_run(request->gateway, VIA_API, request->tail, args, error) : NULL;
    return result && reply_json(request, MHD_HTTP_OK, result);
}
