/* A route is one row. Its guard is passed before a byte of the body is kept, and no handler repeats it. */
#pragma once
#include "base/error.h"

typedef struct Request Request;

typedef enum {
    /* The owner's session, and on a POST its CSRF token. First, so that a row which names no guard is closed. */
    GUARD_OWNER,
    /* An assistant's token. */
    GUARD_BEARER,
    /* The same, or JISR_METRICS_TOKEN, which opens nothing else. */
    GUARD_MONITOR,
    GUARD_PUBLIC,
} Guard;

typedef enum {
    /* For the owner's browser: errors are pages, and no other origin is answered. */
    AUDIENCE_PAGE,
    /* Errors are JSON. JISR_ALLOWED_ORIGINS are answered too, unless the guard is the owner's. */
    AUDIENCE_API,
    /* Errors are OAuth's, and every origin is answered, since no cookie is looked at. */
    AUDIENCE_OAUTH,
} Audience;

#define BODY_NONE 0
#define BODY_FORM (64 << 10)
/* Room for a 16 MiB file in base64. */
#define BODY_MCP (32 << 20)

/* Makes the reply, or fails; the error is then sent in the form that the route's audience reads. */
typedef bool Handler(Request *request, GError **error);

typedef struct {
    const char *method; /* GET serves HEAD too */
    const char *path;   /* a final * matches the rest, which becomes request->tail */
    Guard guard;
    Audience audience;
    size_t body_limit;
    Handler *run;
} Route;

/* Ends with an empty row. */
extern const Route routes[];
