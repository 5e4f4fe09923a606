/* One HTTP request, and the reply that its handler makes. */
#pragma once
#include "gateway/gateway.h"
#include "gateway/http/route.h"
#include "gateway/http/site.h"

#include <microhttpd.h>

#define EVENT_STREAM "text/event-stream"

typedef struct Metrics Metrics;
typedef struct Traffic Traffic;

struct Request {
    Gateway *gateway;
    const Site *site;
    Traffic *traffic;
    Metrics *metrics;
    struct MHD_Connection *connection;
    const char *method;
    char *target; /* the path and query, as sent */
    char *path;   /* not decoded */
    const Route *route;
    const char *tail;
    GString *body;

    /* Set by the guards. */
    json_t *grant;
    Principal who; /* borrows from `grant` */
    char *csrf;    /* of the owner's session */

    json_t *query, *form; /* read through request_query and request_form */
    void *kept;
    GDestroyNotify release;
    size_t received;
    bool running;
    unsigned status;
    struct MHD_Response *response;
    GPtrArray *headers; /* names and values in turn */
};

void request_free(Request *request);

/* Ties a handler's state to the request. `release` runs however the request ends, while it is still whole. */
void request_keep(Request *request, void *state, GDestroyNotify release);

/* NULL if absent. */
const char *request_header(const Request *request, const char *name);
const char *request_cookie(const Request *request, const char *name);
/* What follows `scheme` in the Authorization header, or NULL. */
const char *request_credentials(const Request *request, const char *scheme);

/* Parameters by name, borrowed. One that is empty or malformed is absent. One that is repeated with different
 * values is an array, and so absent for field_text. */
json_t *request_query(Request *request);
json_t *request_form(Request *request);

/* The client's address: the peer's, or the one that a trusted proxy reports. IPv6 is cut to its /64. */
char *request_source(const Request *request);

/* Whether the client has closed its connection. Callable from any thread. */
bool request_abandoned(const Request *request);

/* Before or after the reply is made; the header is sent with an error too. */
void reply_header(Request *request, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* These yield true, so that a handler can end with one. */
bool reply_take(Request *request, unsigned status, const char *type, GString *body);
bool reply_json(Request *request, unsigned status, const json_t *value);
bool reply_empty(Request *request, unsigned status);
bool reply_redirect(Request *request, const char *location);
/* {"error": word, "error_description": description}, which is OAuth's form and serves for every API. */
bool reply_problem(Request *request, unsigned status, const char *word, const char *description);

/* A body of unknown length. `read` blocks until it has bytes; `data` must outlive the reply, as by request_keep. */
bool reply_stream(Request *request, const char *type, MHD_ContentReaderCallback read, void *data);

/* Hands the reply to the library. */
enum MHD_Result reply_send(Request *request);
