#include "gateway/http/request.h"

#include "gateway/net/address.h"

#include <poll.h>

#define STREAM_BLOCK (16 << 10)

void request_free(Request *request)
{
    g_clear_pointer(&request->response, MHD_destroy_response);
    g_ptr_array_unref(request->headers);
    g_string_free(request->body, true);
    json_decref(request->grant);
    json_decref(request->query);
    json_decref(request->form);
    g_free(request->csrf);
    g_free(request->path);
    g_free(request->target);
    g_free(request);
}

void request_keep(Request *request, void *state, GDestroyNotify release)
{
    request->kept = state;
    request->release = release;
}

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_cookie(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, name);
}

const char *request_credentials(const Request *request, const char *scheme)
{
    const char *header = request_header(request, "Authorization");
    size_t length = strlen(scheme);
    if (!header || g_ascii_strncasecmp(header, scheme, length) != 0 || header[length] != ' ')
        return NULL;
    return header + length + strspn(header + length, " ");
}

static void add_parameter(json_t *parameters, const char *name, const char *text)
{
    json_auto_t *value = json_from_bytes(text, strlen(text));
    json_t *earlier = json_object_get(parameters, name);
    if (!earlier)
        json_object_set(parameters, name, value);
    else if (json_is_array(earlier))
        json_array_append(earlier, value);
    else if (!json_equal(earlier, value))
        json_object_set_new(parameters, name, json_pack("[OO]", earlier, value));
}

/* GLib's parser refuses the whole text for one name without a value, and OAuth wants such names ignored. */
static json_t *parse_parameters(const char *text)
{
    json_t *parameters = json_object();
    g_auto(GStrv) pairs = g_strsplit(text, "&", -1);
    for (char **pair = pairs; *pair; pair++) {
        const char *equals = strchr(g_strdelimit(*pair, "+", ' '), '=');
        if (!equals)
            continue;
        g_autofree char *name = g_uri_unescape_segment(*pair, equals, NULL);
        g_autofree char *value = g_uri_unescape_string(equals + 1, NULL);
        if (name && value && *value)
            add_parameter(parameters, name, value);
    }
    return parameters;
}

json_t *request_query(Request *request)
{
    const char *mark = strchr(request->target, '?');
    if (!request->query)
        request->query = parse_parameters(mark ? mark + 1 : "");
    return request->query;
}

json_t *request_form(Request *request)
{
    if (!request->form)
        request->form = parse_parameters(request->body->str);
    return request->form;
}

/* A proxy may add a line of its own instead of extending the client's, so all lines count, in order. */
static enum MHD_Result join_forwarded(void *chain, G_GNUC_UNUSED enum MHD_ValueKind kind, const char *name,
                                      const char *value)
{
    if (value && g_ascii_strcasecmp(name, "X-Forwarded-For") == 0)
        g_string_append_printf(chain, ",%s", value);
    return MHD_YES;
}

char *request_source(const Request *request)
{
    Address address = { 0 };
    address_from_socket(MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
                        &address);
    g_autoptr(GString) chain = g_string_new(NULL);
    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, join_forwarded, chain);

    /* Each proxy appends its peer, so the list is believed from its end for as long as the speaker is trusted. */
    char *comma;
    while (address_within_any(&address, request->gateway->settings->trusted_proxies) &&
           (comma = strrchr(chain->str, ',')) && address_parse(g_strstrip(comma + 1), &address))
        *comma = '\0';
    return address_subscriber(&address);
}

bool request_abandoned(const Request *request)
{
    struct pollfd watch = {
        .fd = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .events = POLLRDHUP,
    };
    return poll(&watch, 1, 0) > 0;
}

void reply_header(Request *request, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_ptr_array_add(request->headers, g_strdup(name));
    g_ptr_array_add(request->headers, g_strdup_vprintf(format, args));
    va_end(args);
}

static bool reply_with(Request *request, unsigned status, const char *type, struct MHD_Response *response)
{
    g_clear_pointer(&request->response, MHD_destroy_response);
    request->status = status;
    request->response = response;
    if (response && type)
        MHD_add_response_header(response, "Content-Type", type);
    return true;
}

bool reply_take(Request *request, unsigned status, const char *type, GString *body)
{
    size_t size = body->len;
    return reply_with(request, status, type,
                      MHD_create_response_from_buffer_with_free_callback(size, g_string_free(body, false), g_free));
}

bool reply_json(Request *request, unsigned status, const json_t *value)
{
    GString *body = g_string_new(NULL);
    json_encode_to(body, value);
    return reply_take(request, status, "application/json", body);
}

bool reply_empty(Request *request, unsigned status)
{
    return reply_take(request, status, NULL, g_string_new(NULL));
}

/* Always 303: after a 307 the browser would post the form again, to the new place. */
bool reply_redirect(Request *request, const char *location)
{
    reply_header(request, "Location", "%s", location);
    return reply_empty(request, MHD_HTTP_SEE_OTHER);
}

bool reply_problem(Request *request, unsigned status, const char *word, const char *description)
{
    json_auto_t *problem = json_object();
    field_set_text(problem, "error", word);
    field_set_text(problem, "error_description", description);
    return reply_json(request, status, problem);
}

bool reply_stream(Request *request, const char *type, MHD_ContentReaderCallback read, void *data)
{
    reply_header(request, "X-Accel-Buffering", "no");
    return reply_with(request, MHD_HTTP_OK, type,
                      MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read, data, NULL));
}

/* The library refuses a header that holds a line break, so no value can start another. */
enum MHD_Result reply_send(Request *request)
{
    if (!request->response)
        return MHD_NO;
    for (unsigned i = 0; i < request->headers->len; i += 2)
        MHD_add_response_header(request->response, request->headers->pdata[i], request->headers->pdata[i + 1]);
    if (!MHD_get_response_header(request->response, "Cache-Control"))
        MHD_add_response_header(request->response, "Cache-Control", "no-store");
    MHD_add_response_header(request->response, "X-Content-Type-Options", "nosniff");
    return MHD_queue_response(request->connection, request->status, request->response);
}
