/* jisr serve, which runs the gateway until a signal ends it, and jisr stop. */
#include "base/fd.h"
#include "gateway/chores.h"
#include "gateway/cli/tunnel.h"
#include "gateway/cli/verb.h"
#include "gateway/http/server.h"
#include "gateway/local/client.h"
#include "gateway/local/server.h"
#include "gateway/local/socket.h"
#include "gateway/tools/call.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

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

/* systemd's protocol: one datagram to a path, or to an abstract name if it starts with "@". */
static void notify_manager(const char *state)
{
    const char *name = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!name || g_strlcpy(address.sun_path, name, sizeof address.sun_path) >= sizeof address.sun_path)
        return;
    if (*name == '@')
        address.sun_path[0] = '\0';
    auto_fd int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, state, strlen(state), 0, (struct sockaddr *)&address,
           offsetof(struct sockaddr_un, sun_path) + strlen(name));
}

static bool serve(const Settings *settings, const sigset_t *stop, GError **error)
{
    g_autoptr(Gateway) gateway = open_alone(settings, error);
    HttpServer *http = gateway ? http_server_start(gateway, error) : NULL;
    g_autoptr(LocalServer) local = http ? local_server_start(gateway, error) : NULL;
    if (local) {
        g_message("Serving MCP at %s", settings->public_mcp_url);
        notify_manager("READY=1");
        g_autoptr(Chores) chores = chores_start(gateway);
        sigwait(stop, &(int){ 0 });
        notify_manager("STOPPING=1");
        g_message("Stopping, once the calls in progress have finished.");
        /* A second signal ends the process at once; the target's journal makes that safe. */
        pthread_sigmask(SIG_UNBLOCK, stop, NULL);
    }
    g_clear_pointer(&http, http_server_stop);
    return local != NULL;
}

/* Root's rights are given up first, or the gateway could not end the tunnel. */
static bool serve_through_tunnel(const Command *command, const sigset_t *stop, GError **error)
{
    g_autoptr(Settings) settings = settings_load(command->env_file, error);
    if (!settings || !become_owner_of(settings->state_dir, error))
        return false;
    g_autoptr(Tunnel) tunnel = tunnel_start(field_text(command->options, "tunnel"), settings, error);
    if (!tunnel)
        return false;
    settings_move_to(settings, tunnel_origin(tunnel));
    return serve(settings, stop, error) && tunnel_check(tunnel, error);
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
    return field_text(command->options, "tunnel") ? serve_through_tunnel(command, &stop, error)
                                                  : serve(command->settings, &stop, error);
}

static bool run_stop(const Command *command, GError **error)
{
    auto_fd int fd = socket_connect(command->settings->state_dir, SOCKET_OWNER);
    struct ucred peer = { 0 };
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) < 0)
        return fail_errno(error, "No gateway answers in %s", command->settings->state_dir);
    auto_fd int process = pidfd_open(peer.pid, 0);
    if (process < 0 || pidfd_send_signal(process, SIGTERM, NULL, 0) < 0)
        return fail_errno(error, "Cannot stop the gateway");
    Deadline patience = deadline_in(2 * CALL_SECONDS);
    return deadline_poll(&patience, process, POLLIN, NULL) ||
           fail(error, JISR_ERROR_TIMEOUT, "The gateway is still finishing a call. `kill %d` ends it at once.",
                peer.pid);
}

const Verb serve_verbs[] = {
    { "serve", NULL, 0, 0, "Run the gateway: /mcp, OAuth and the owner's console.",
      OPTIONS({ "tunnel", "PROGRAM", "Publish it through an installed cloudflared or ngrok." }), .run = run_serve },
    { "stop", NULL, 0, 0, "Stop the running gateway, once its calls have finished.", .run = run_stop },
    { 0 },
};
