/* jisr serve: runs the gateway until a signal ends it. */
#include "base/fd.h"
#include "gateway/cli/verb.h"
#include "gateway/http/server.h"
#include "gateway/local/client.h"
#include "gateway/local/server.h"
#include "gateway/local/socket.h"

#include <signal.h>
#include <sys/resource.h>

static Gateway *open_alone(const Settings *settings, GError **error)
{
    auto_fd int other = -1;
    g_autoptr(Gateway) gateway = NULL;
    if (!local_connect_or_open(settings, SOCKET_OWNER, &other, &gateway, error))
        return NULL;
    if (!gateway)
        return fail_null(error, JISR_ERROR_CONFLICT,
                         "A gateway is already running on %s. Stop it first, or give this one its own JISR_STATE_DIR.",
                         settings->state_dir);
    for (GStrv name = settings->host_names; *name; name++)
        if (!gateway_host(gateway, *name, error))
            return NULL;
    return g_steal_pointer(&gateway);
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static bool run_serve(const Command *command, GError **error)
{
    /* Blocked before any thread starts, so that only sigwait sees them. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    raise_descriptor_limit();

    g_autoptr(Gateway) gateway = open_alone(command->settings, error);
    g_autoptr(LocalServer) local = gateway ? local_server_start(gateway, error) : NULL;
    HttpServer *http = local ? http_server_start(gateway, error) : NULL;
    if (!http)
        return false;
    g_message("Serving MCP at %s", command->settings->public_mcp_url);

    int received = 0;
    sigwait(&stop, &received);
    g_message("Stopping, once the calls in progress have finished.");
    /* A second signal ends the process at once; the target's journal makes that safe. */
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    http_server_stop(http);
    return true;
}

const Verb serve_verbs[] = {
    { "serve", NULL, 0, 0, "Run the gateway: /mcp, OAuth and the owner's console.", .run = run_serve },
    { 0 },
};
