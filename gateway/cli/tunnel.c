#include "gateway/cli/tunnel.h"

#include "base/fd.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_SECONDS 45
#define STOP_SECONDS 3
#define OUTPUT_KEPT 2000

static const struct Provider {
    /* The listener's URL is appended. */
    const char *const *argv;
    /* Its first group is the public origin. It ends with what follows the URL, since output comes in pieces. */
    const char *announcement;
} providers[] = {
    { WORDS("cloudflared", "tunnel", "--no-autoupdate", "--url"),
      "(https://(?!api\\.)[a-z0-9-]+\\.trycloudflare\\.com)\\s" },
    { WORDS("ngrok", "http", "--log=stdout", "--log-format=json"), "\"url\":\"(https://[a-z0-9.-]+)\"" },
};

struct Tunnel {
    const struct Provider *provider;
    GPid pid;
    int output;
    GString *said; /* the end of its output */
    char *origin;
    GThread *listener;
    atomic_bool stopping, ended;
};

/* It must not keep our blocked signals, get the terminal's, or outlive even a killed gateway. */
static void prepare_child(G_GNUC_UNUSED void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool spawn(Tunnel *tunnel, const Settings *settings, GError **error)
{
    const char *name = tunnel->provider->argv[0];
    g_autofree char *installed = g_find_program_in_path(name);
    if (!installed)
        return fail(error, JISR_ERROR_UNSUPPORTED, "%s is not on the PATH. Install it; Jisr downloads nothing.", name);

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)tunnel->provider->argv);
    g_strv_builder_add(builder, settings->listener_origin);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "Cannot start %s", name);
    tunnel->output = ends[0];
    auto_fd int far = ends[1];
    return g_spawn_async_with_fds(NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
                                  NULL, &tunnel->pid, -1, far, far, error);
}

/* False at the end of the output. */
static bool read_output(Tunnel *tunnel)
{
    if (tunnel->said->len > OUTPUT_KEPT)
        g_string_erase(tunnel->said, 0, tunnel->said->len - OUTPUT_KEPT);
    char buffer[4096];
    ssize_t count = TEMP_FAILURE_RETRY(read(tunnel->output, buffer, sizeof buffer));
    g_string_append_len(tunnel->said, buffer, MAX(count, 0));
    return count > 0;
}

static bool fail_with_output(const Tunnel *tunnel, const char *what, GError **error)
{
    g_autofree char *valid = g_utf8_make_valid(tunnel->said->str, tunnel->said->len);
    g_autofree char *visible = text_make_visible(g_strstrip(valid));
    return fail(error, JISR_ERROR_UNREACHABLE, "%s %s. It said:\n%s", tunnel->provider->argv[0], what, visible);
}

static bool await_origin(Tunnel *tunnel, GError **error)
{
    g_autoptr(GRegex) announcement = g_regex_new(tunnel->provider->announcement, G_REGEX_RAW, 0, NULL);
    Deadline patience = deadline_in(START_SECONDS);
    while (!tunnel->origin && deadline_poll(&patience, tunnel->output, POLLIN, NULL) && read_output(tunnel)) {
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match(announcement, tunnel->said->str, 0, &match))
            tunnel->origin = g_match_info_fetch(match, 1);
    }
    return tunnel->origin || fail_with_output(tunnel, "gave no public URL", error);
}

static void *listen_to_the_end(void *data)
{
    Tunnel *tunnel = data;
    while (read_output(tunnel))
        continue;
    tunnel->ended = true;
    if (!tunnel->stopping)
        kill(getpid(), SIGTERM);
    return NULL;
}

Tunnel *tunnel_start(const char *name, const Settings *settings, GError **error)
{
    g_autoptr(Tunnel) tunnel = g_new0(Tunnel, 1);
    tunnel->output = -1;
    tunnel->said = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (g_str_equal(providers[i].argv[0], name))
            tunnel->provider = &providers[i];
    if (!tunnel->provider)
        return fail_null(error, JISR_ERROR_INVALID, "--tunnel takes cloudflared or ngrok, not \"%s\".", name);
    if (!spawn(tunnel, settings, error) || !await_origin(tunnel, error))
        return NULL;
    tunnel->listener = g_thread_new("tunnel", listen_to_the_end, tunnel);
    return g_steal_pointer(&tunnel);
}

const char *tunnel_origin(const Tunnel *tunnel)
{
    return tunnel->origin;
}

bool tunnel_check(Tunnel *tunnel, GError **error)
{
    return !tunnel->ended || fail_with_output(tunnel, "has ended", error);
}

void tunnel_stop(Tunnel *tunnel)
{
    tunnel->stopping = true;
    if (tunnel->pid) {
        kill(-tunnel->pid, SIGTERM);
        Deadline patience = deadline_in(STOP_SECONDS);
        deadline_poll(&patience, tunnel->output, 0, NULL);
        kill(-tunnel->pid, SIGKILL);
        waitpid(tunnel->pid, NULL, 0);
    }
    g_clear_pointer(&tunnel->listener, g_thread_join);
    fd_clear(&tunnel->output);
    g_string_free(tunnel->said, true);
    g_free(tunnel->origin);
    g_free(tunnel);
}
