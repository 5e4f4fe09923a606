/* The DevTools protocol over Chromium's pipe, for one thread. Events are handled while a reply is awaited. */
#pragma once
#include "base/json.h"
#include "gateway/browser/chromium.h"

typedef struct {
    const Chromium *chromium;
    const Deadline *deadline;
    /* May send, but not call. */
    void (*on_event)(void *data, const char *method, const json_t *params);
    void *data;

    char *session; /* of the page; commands go there unless their domain is the browser's */
    gint64 last_id;
    GString *unread;
    size_t searched; /* how much of it is known to hold no end of a message */
} DevTools;

void devtools_clear(DevTools *devtools);

/* Both take `params`, which may be NULL. devtools_send does not wait for the reply. */
json_t *devtools_call(DevTools *devtools, const char *method, json_t *params, GError **error);
bool devtools_send(DevTools *devtools, const char *method, json_t *params, GError **error);

/* Handles events for that long. */
bool devtools_listen(DevTools *devtools, double seconds, GError **error);
