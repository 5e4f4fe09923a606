/* The way to a host's shell over SSH, directly or through a jump host. */
#include "remote/link/channel.h"

#include "base/fd.h"

#include <fcntl.h>

/* All that the login shell is asked to understand, whether it is bash, fish or tcsh. */
#define LOGIN_COMMAND "exec sh"
#define JUMP_BACKLOG ((size_t)256 << 10)

/* The thread that owns a jump host's session. It ends when either side does. */
static void *splice_carriers(void *data)
{
    g_autofree Carrier **sides = data;
    for (bool over = false; !over;) {
        struct pollfd fds[2 * CARRIER_FDS];
        for (int i = 0; i < 2; i++) {
            GByteArray *due = sides[!i]->input;
            if (due->len && !sides[i]->ended)
                g_byte_array_remove_range(due, 0, sides[i]->kind->send(sides[i], due->data, due->len));
        }
        for (int i = 0; i < 2; i++) {
            sides[i]->kind->watch(sides[i], sides[!i]->input->len, fds + i * CARRIER_FDS);
            if (sides[i]->input->len > JUMP_BACKLOG)
                fds[i * CARRIER_FDS].events &= ~POLLIN;
            over |= sides[i]->ended;
        }
        if (!over && poll(fds, G_N_ELEMENTS(fds), -1) > 0)
            for (int i = 0; i < 2; i++)
                sides[i]->kind->receive(sides[i], fds + i * CARRIER_FDS);
    }
    carrier_free(sides[0]);
    carrier_free(sides[1]);
    return NULL;
}

/* A socket that reaches `target`, or -1. */
static int connect_through_jump(const Dial *dial, const Login *target, GError **error)
{
    g_autofree char *url = g_strconcat("ssh://", dial->config->ssh_jump, NULL);
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    if (!uri || !*g_uri_get_host(uri) || *g_uri_get_path(uri) || strchr(url, ',')) {
        error_set(error, JISR_ERROR_INVALID, "%s_SSH_JUMP must name one host, as [user@]host[:port].", dial->prefix);
        return -1;
    }
    const Login jump = {
        .user = g_uri_get_userinfo(uri) ?: target->user,
        .host = g_uri_get_host(uri),
        .port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : 22,
        .pin = dial->config->ssh_jump_host_key,
        .pin_setting = "SSH_JUMP_HOST_KEY",
        .address_setting = "SSH_JUMP",
    };
    int fd = login_connect(dial, &jump, error);
    ssh_session session = fd < 0 ? NULL : login_start(dial, &jump, fd, error);
    g_autoptr(Carrier) tunnel = session ? channel_forward(dial, session, target, error) : NULL;
    if (!tunnel)
        return -1;

    auto_fd int near = -1, far = -1, far_out = -1;
    if (!socket_pair(&near, &far) || (far_out = fcntl(far, F_DUPFD_CLOEXEC, 0)) < 0) {
        error_set_errno(error, "Cannot set up the way through the jump host");
        return -1;
    }
    Carrier *sides[] = { g_steal_pointer(&tunnel), carrier_from_fds(g_steal_fd(&far), g_steal_fd(&far_out), -1) };
    g_thread_unref(g_thread_new("jump", splice_carriers, g_memdup2(sides, sizeof sides)));
    return g_steal_fd(&near);
}

static Login target_of(const RemoteConfig *config)
{
    return (Login){
        .user = config->ssh_user ?: "root",
        .host = config->ssh_host,
        .port = (int)config->ssh_port ?: 22,
        .pin = config->ssh_host_key,
        .pin_setting = "SSH_HOST_KEY",
        .address_setting = "SSH_HOST",
    };
}

char *remote_offered_host_key(const RemoteConfig *config, GError **error)
{
    g_auto(Dial) dial = dial_for(config);
    Login target = target_of(config);
    /* Any pin has the server offer the same kind of key as it will once one is set. */
    target.pin = "";
    int fd = login_connect(&dial, &target, error);
    return fd < 0 ? NULL : login_offered_key(&dial, &target, fd, error);
}

Carrier *ssh_start_shell(const Dial *dial, GError **error)
{
    const RemoteConfig *config = dial->config;
    if (!config->ssh_host)
        return fail_null(error, JISR_ERROR_UNREACHABLE, "Set %s_SSH_HOST to the server's address, or to \"local\".",
                         dial->prefix);
    const Login target = target_of(config);
    int fd = config->ssh_jump ? connect_through_jump(dial, &target, error) : login_connect(dial, &target, error);
    ssh_session session = fd < 0 ? NULL : login_start(dial, &target, fd, error);
    return session ? channel_exec(dial, session, LOGIN_COMMAND, error) : NULL;
}
