#include "gateway/browser/chromium.h"

#include "base/fd.h"
#include "chain/bundle/folder.h"
#include "gateway/net/fetch.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LAST_WORDS_BYTES 600
#define EXIT_SECONDS 2

static const char *const usual_names[] = { "chromium-headless-shell", "chrome-headless-shell", "chromium",
                                           "chromium-browser",        "google-chrome",         NULL };

static const char *const switches[] = {
    "--headless",
    "--remote-debugging-pipe",
    /* Nothing passes the proxy by: not loopback, not a lookup, and not UDP. */
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    /* For workers and new windows; the page itself gets a fuller one. */
    ("--user-agent=Mozilla/5.0 " FETCH_ASSISTANT_AGENT JISR_VERSION),
    /* Nothing is asked for but what the page asks for. */
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--disable-extensions",
    "--disable-default-apps",
    "--disable-breakpad",
    "--disable-crash-reporter",
    "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter,OptimizationHints,Translate,AutofillServerCommunication",
    "--no-first-run",
    "--no-pings",
    /* For a server, which has no screen, no keyring, and often little shared memory. */
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--password-store=basic",
    "--hide-scrollbars",
    "--mute-audio",
    "--js-flags=--max-old-space-size=512",
    NULL,
};

static struct {
    GMutex lock;
    GCond freed;
    int taken;
} seats;

static bool take_seat(const Deadline *deadline, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&seats.lock);
    while (seats.taken >= CHROMIUM_MOST)
        if (!deadline_wait(deadline, &seats.freed, &seats.lock))
            return fail(error, JISR_ERROR_TIMEOUT, "%d other pages are being checked. Call again when they are done.",
                        CHROMIUM_MOST);
    seats.taken++;
    return true;
}

static void leave_seat(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&seats.lock);
    seats.taken--;
    g_cond_broadcast(&seats.freed);
}

static char *find_program(const char *given, GError **error)
{
    for (const char *const *name = given ? (const char *const[]){ given, NULL } : usual_names; *name; name++) {
        char *path = g_find_program_in_path(*name);
        if (path)
            return path;
    }
    return fail_null(error, JISR_ERROR_UNSUPPORTED,
                     "The gateway has no %s. The owner can install the package chromium-headless-shell there, or name "
                     "a Chromium in JISR_BROWSER. http_read works without it.",
                     given ?: "Chromium");
}

static GStrv arguments_for(const char *program, const char *folder, int proxy_port)
{
    g_autofree char *proxy = g_strdup_printf("--proxy-server=socks5://127.0.0.1:%d", proxy_port);
    g_autofree char *profile = g_strconcat("--user-data-dir=", folder, "/profile", NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, program, proxy, profile, NULL);
    g_strv_builder_addv(builder, (const char **)switches);
    /* As root it refuses to start with its sandbox. */
    if (geteuid() == 0)
        g_strv_builder_add(builder, "--no-sandbox");
    g_strv_builder_add(builder, "about:blank");
    return g_strv_builder_end(builder);
}

/* None of the gateway's own, which may hold its settings. */
static GStrv environment_for(const char *folder)
{
    GStrv environment = g_environ_setenv(NULL, "PATH", g_getenv("PATH") ?: "/usr/bin:/bin", true);
    environment = g_environ_setenv(environment, "HOME", folder, true);
    return g_environ_setenv(environment, "TMPDIR", folder, true);
}

static void prepare_child(G_GNUC_UNUSED void *data)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    setsid();
}

static bool open_pipe(int *ret_read, int *ret_write)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *ret_read = ends[0];
    *ret_write = ends[1];
    return true;
}

static bool spawn(Chromium *chromium, const char *program, int proxy_port, GError **error)
{
    g_autofree char *log_path = g_build_filename(chromium->folder, "log", NULL);
    auto_fd int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    auto_fd int reads = -1, writes = -1;
    if (log < 0 || !open_pipe(&reads, &chromium->commands) || !open_pipe(&chromium->replies, &writes))
        return fail_errno(error, "Cannot start the browser");
    g_auto(GStrv) argv = arguments_for(program, chromium->folder, proxy_port);
    g_auto(GStrv) environment = environment_for(chromium->folder);
    return g_unix_set_fd_nonblocking(chromium->commands, true, error) &&
           g_unix_set_fd_nonblocking(chromium->replies, true, error) &&
           g_spawn_async_with_pipes_and_fds(chromium->folder, (const char *const *)argv,
                                            (const char *const *)environment, G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
                                            NULL, -1, log, log, (int[]){ reads, writes }, (int[]){ 3, 4 }, 2,
                                            &chromium->pid, NULL, NULL, NULL, error);
}

static char *make_folder(GError **error)
{
    g_autofree char *path = g_build_filename(g_getenv("TMPDIR") ?: "/tmp", "jisr-browser-XXXXXX", NULL);
    return mkdtemp(path) ? g_steal_pointer(&path) : fail_errno_null(error, "Cannot make the browser's folder %s", path);
}

Chromium *chromium_start(const char *program, int proxy_port, const Deadline *deadline, GError **error)
{
    g_autofree char *path = find_program(program, error);
    if (!path || !take_seat(deadline, error))
        return NULL;
    g_autoptr(Chromium) chromium = g_new(Chromium, 1);
    *chromium = (Chromium){ -1, -1, .folder = make_folder(error) };
    return chromium->folder && spawn(chromium, path, proxy_port, error) ? g_steal_pointer(&chromium) : NULL;
}

bool chromium_explain_end(const Chromium *chromium, GError **error)
{
    g_autofree char *path = g_build_filename(chromium->folder, "log", NULL);
    g_autofree char *log = NULL;
    size_t size = 0;
    g_file_get_contents(path, &log, &size, NULL);
    if (log && g_regex_match_simple("No usable sandbox|SUID sandbox|new namespace", log, G_REGEX_RAW, 0))
        return fail(error, JISR_ERROR_UNSUPPORTED,
                    "Chromium cannot set up its sandbox on the gateway, and is not run without it. The owner can allow "
                    "unprivileged user namespaces there, or install the package chromium-sandbox.");
    g_autofree char *words = g_utf8_make_valid(log ? log + size - MIN(size, LAST_WORDS_BYTES) : "", -1);
    return fail(error, JISR_ERROR_FAILED, "The browser ended unexpectedly. Its last words: %s", g_strstrip(words));
}

void chromium_free(Chromium *chromium)
{
    if (chromium->pid > 0) {
        /* Before the leader is reaped, the group's id cannot be anyone else's. */
        kill(-chromium->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(chromium->pid, NULL, 0));
    }
    fd_clear(&chromium->commands);
    fd_clear(&chromium->replies);
    /* A process that is still dying can make one more file. */
    Deadline patience = deadline_in(EXIT_SECONDS);
    while (chromium->folder && (folder_remove(chromium->folder), access(chromium->folder, F_OK) == 0) &&
           deadline_check(&patience, NULL))
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    g_free(chromium->folder);
    g_free(chromium);
    leave_seat();
}
