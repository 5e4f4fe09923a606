/* A request with its redirects, each of which is judged anew. */
#pragma once
#include "gateway/net/fetch.h"
#include "gateway/tools/web/reach.h"

#define VISIT_REDIRECTS 10
#define VISIT_BODY_BYTES (4 << 20)

typedef struct {
    const char *method;
    const char *const *headers;
    GBytes *body;
    bool follow;
    bool status_only; /* the body is not read, so no path is hidden */
} Errand;

typedef struct {
    Url *url; /* that gave the answer */
    Fetched *fetched;
    char *address;
    ReachFrom from;
    bool unverified;   /* the certificate was not checked, as the connection never left the target */
    json_t *redirects; /* [{"status", "url"}], in order */
    GError *stopped;   /* why the last redirect was not followed, or NULL */
    GError *withheld;  /* why the body was not read, or NULL */
    gint64 ms;
} Visit;

Visit *visit_url(const Reach *reach, const char *url, const Errand *errand, GError **error);
void visit_free(Visit *visit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Visit, visit_free)
