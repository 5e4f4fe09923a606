/* What the browser's events tell of one page: how far it has loaded, and what went wrong on the way. It also answers
 * those that wait for an answer: dialogs, and requests whose path must be held to the hidden rules. */
#pragma once
#include "gateway/browser/devtools.h"
#include "gateway/browser/proxy.h"

/* Of console errors, and of failed requests. */
#define WATCH_LISTED 30

typedef struct {
    DevTools *devtools;
    const Reach *reach;
    Proxy *proxy;
    bool agree; /* to what a dialog asks */

    char *frame; /* the main one */
    bool loading;
    bool crashed;
    gint64 status;
    GError *failure;     /* why the main frame's last navigation led to no page */
    GError *host_silent; /* why paths cannot be judged, once that has happened */
    GError *barred;      /* why the main frame's last request was stopped here */
    json_t *pending;     /* URLs, by request id */
    gint64 stirred;      /* when a request last began or ended; monotonic */
    json_t *console_errors, *failed_requests, *dialogs;
    gint64 unlisted;
} Watch;

Watch watch_new(DevTools *devtools, const Reach *reach, Proxy *proxy);
void watch_clear(Watch *watch);

/* For DevTools.on_event. */
void watch_event(void *watch, const char *method, const json_t *params);
