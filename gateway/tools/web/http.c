/* http_read and http_write. */
#include "base/text.h"
#include "gateway/tools/masking.h"
#include "gateway/tools/web/readable.h"
#include "gateway/tools/web/visit.h"

#define HTTP_SECONDS 40
#define PAGE_BYTES 30000
#define HEADER_SHOWN_BYTES 1000
#define HEADERS_MOST 100

/* They decide where a request goes and where it ends. */
static const char *const reserved_headers[] = { "host",       "content-length", "transfer-encoding",
                                                "connection", "upgrade",        "expect",
                                                NULL };

static json_t *shown_headers(const Mask *mask, json_t *headers)
{
    json_t *shown = json_object();
    const char *name;
    json_t *value;
    json_object_foreach(headers, name, value) {
        g_autofree char *masked = mask_text(mask, json_string_value(value));
        g_autofree char *text = text_shorten(masked, HEADER_SHOWN_BYTES);
        field_set_text(shown, name, text);
    }
    return shown;
}

/* Masked before it is cut, so that no offset can split a secret into parts that pass. */
static void add_content(const Call *call, const Mask *mask, const Visit *visit, json_t *result)
{
    const Fetched *fetched = visit->fetched;
    field_set_int(result, "size", (gint64)fetched->body->len);
    g_autofree char *text = readable_text(fetched->body, field_text(fetched->headers, "content-type"), visit->url->text,
                                          arg_flag(call, "raw"));
    if (!text) {
        field_set_text(result, "note", "The body is not text, so it is not shown.");
        return;
    }
    g_autofree char *masked = mask_text(mask, text);
    size_t size = strlen(masked);
    size_t start = text_boundary(masked, size, MIN((size_t)arg_int(call, "offset", 0), size));
    size_t end = text_boundary(masked, size, MIN(start + PAGE_BYTES, size));
    json_object_set_new(result, "content", json_from_bytes(masked + start, end - start));
    if (end < size || fetched->truncated)
        field_set_flag(result, "truncated", true);
    if (end < size && call->tool->effect == EFFECT_READ)
        field_set_format(result, "more", "For what follows call again with \"offset\":%zu.", end);
    else if (fetched->truncated)
        field_set_format(result, "more", "Only the first %d MiB of a body are read.", VISIT_BODY_BYTES >> 20);
}

static json_t *run_errand(Call *call, const Errand *errand, GError **error)
{
    Reach reach = reach_of(call);
    reach.deadline = deadline_within(&call->deadline, HTTP_SECONDS);
    GThread *refresh = masking_begin_refresh(call);
    g_autoptr(Visit) visit = visit_url(&reach, arg_text(call, "url"), errand, error);
    masking_end_refresh(call, refresh);
    if (!visit)
        return NULL;
    const Fetched *fetched = visit->fetched;
    json_t *result = json_pack("{s:i}", "status", (int)fetched->status);
    field_set_text(result, "url", visit->url->text);
    field_set_text(result, "from", visit->from == FROM_TARGET ? "target" : "gateway");
    field_set_text(result, "address", visit->address);
    field_set_int(result, "ms", visit->ms);
    if (json_array_size(visit->redirects))
        json_object_set(result, "redirects", visit->redirects);
    field_set_text(result, "location", fetched->location);
    if (visit->stopped)
        field_set_format(result, "not_followed", "%s: %s", error_word(visit->stopped), visit->stopped->message);
    if (visit->unverified)
        field_set_text(result, "certificate", "Not checked on the target's loopback. Call tls_check for it.");

    g_autoptr(Mask) mask = host_mask(call->host);
    json_object_set_new(result, "headers", shown_headers(mask, fetched->headers));
    if (visit->withheld)
        field_set_format(result, "note",
                         "The body is not shown, as the host could not say whether its path is hidden. %s",
                         visit->withheld->message);
    else if (!errand->status_only)
        add_content(call, mask, visit, result);
    return result;
}

static json_t *http_read(Call *call, GError **error)
{
    bool head = field_is(call->args, "method", "HEAD");
    return run_errand(call, &(Errand){ head ? "HEAD" : "GET", .follow = true, .status_only = head }, error);
}

const Tool tool_http_read = {
    .name = "http_read",
    .title = "Fetch a URL",
    .summary = "GET a URL: status, headers, and HTML as text. Reaches the owner's sites, your jobs' ports and allowed "
               "docs; others need a chain with url:HOST.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST | TOOL_OPEN_WORLD,
    .params = PARAMS({ "url", PARAM_TEXT, REQUIRED, "An http or https URL. Redirects are followed." },
                     { "method", PARAM_TEXT, OPTIONAL, "GET by default.", CHOICES("GET", "HEAD") }, REACH_FROM_PARAM,
                     { "raw", PARAM_FLAG, OPTIONAL, "Return HTML as its source." },
                     { "offset", PARAM_INT, OPTIONAL, "The content from this byte on." }, REACH_CHAIN_PARAM),
    .run = http_read,
};

/* A refusal never quotes a header, which may hold a credential. */
static bool check_write(Call *call, GError **error)
{
    if (json_array_size(arg_list(call, "headers")) > HEADERS_MOST)
        return fail(error, JISR_ERROR_TOO_LARGE, "A request takes at most %d headers.", HEADERS_MOST);
    FOR_TEXT(header, arg_list(call, "headers")) {
        if (!g_regex_match_simple("^[\\w!#$%&'*+.^`|~-]+:[^\\r\\n]*\\z", header, G_REGEX_RAW, 0))
            return fail(error, JISR_ERROR_INVALID, "Header %zu is not one line of the form \"Name: value\".",
                        header_item_index + 1);
        g_autofree char *name = g_ascii_strdown(header, strchr(header, ':') - header);
        if (g_strv_contains(reserved_headers, name))
            return fail(error, JISR_ERROR_INVALID, "Jisr sets the header %s itself. Leave it out.", name);
    }
    return reach_needs_scope(call, error);
}

static json_t *http_write(Call *call, GError **error)
{
    const char *method = field_text_or(call->args, "method", "POST");
    const char *text = field_text_or(call->args, "body", "");
    g_autoptr(GBytes) body = *text || *method == 'P' ? g_bytes_new_static(text, strlen(text)) : NULL;
    g_auto(GStrv) headers = json_to_strv(arg_list(call, "headers"));
    return run_errand(call, &(Errand){ method, (const char *const *)headers, body }, error);
}

const Tool tool_http_write = {
    .name = "http_write",
    .title = "Send a web request",
    .summary = "Send one request with headers (\"Name: value\") and a body. Needs scope url:HOST. Cannot be undone; "
               "follows no redirect.",
    .effect = EFFECT_WRITE,
    .flags = TOOL_OPEN_WORLD,
    .params = PARAMS({ "url", PARAM_TEXT, REQUIRED, "An http or https URL." },
                     { "method", PARAM_TEXT, OPTIONAL, "POST by default.",
                       CHOICES("POST", "PUT", "PATCH", "DELETE", "GET", "OPTIONS", "PURGE") },
                     { "headers", PARAM_TEXTS, OPTIONAL, "Each as \"Name: value\". Never recorded.", .secret = true },
                     { "body", PARAM_TEXT, OPTIONAL, "Sent as a form, unless Content-Type says otherwise." },
                     REACH_FROM_PARAM),
    .needs = check_write,
    .change_kind = "irreversible",
    .run = http_write,
};
