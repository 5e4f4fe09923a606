/* The one way in which the web tools and the browser get a connection: rules.h applied, from the gateway or the
 * target. Any number of threads may use one Reach at once. */
#pragma once
#include "gateway/net/url.h"
#include "gateway/tools/call.h"

#define REACH_FROM_PARAM                                                                                               \
    {                                                                                                                  \
        "from", PARAM_TEXT, OPTIONAL, "Who connects. By default the target for a loopback address, else the gateway.", \
            CHOICES("gateway", "target")                                                                               \
    }
#define REACH_CHAIN_PARAM                                                                  \
    {                                                                                      \
        "chain_id", PARAM_TEXT, OPTIONAL, "A chain whose url: entries open further hosts." \
    }

typedef enum { FROM_FITTING, FROM_GATEWAY, FROM_TARGET } ReachFrom;

typedef struct {
    const Call *call;
    Deadline deadline;
    ReachFrom from;
    const json_t *scope; /* the chain's, if it is open for writing */
    bool handshake;      /* as in WebRules */
} Reach;

/* With the call's own deadline, chain and `from`. */
Reach reach_of(const Call *call);

/* FROM_GATEWAY or FROM_TARGET. */
ReachFrom reach_side(const Reach *reach, const Url *url);

typedef struct {
    int fd;
    char *address;
    /* To the target's own loopback, so that nobody can stand between. */
    bool inside;
    RemoteStream *stream;
} Connection;

void connection_free(Connection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Connection, connection_free)

/* Nothing is looked up before the name is admitted. From the target, a site is sought on loopback first, so that the
 * answer is the server's own and not a CDN's. */
Connection *reach_connect(const Reach *reach, const Url *url, GError **error);

/* Fails with JISR_ERROR_HIDDEN if the URL's path may name a hidden file, and with another code if the host cannot be
 * asked. */
bool reach_check_path(const Reach *reach, const Url *url, GError **error);

/* Fails unless the chain's scope has the URL's host. The second is for a Tool's `needs`, and takes the argument `url`.
 */
bool reach_needs_url(Call *call, const Url *url, GError **error);
bool reach_needs_scope(Call *call, GError **error);
