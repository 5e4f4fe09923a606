/* The host "local": a shell on this machine, which sees none of the gateway's environment or descriptors. */
#include "remote/link/dial.h"

#include "base/fd.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static GStrv clean_environment(void)
{
    static const char *const kept[] = { "LANG",          "TZ",           "ASAN_OPTIONS", "LSAN_OPTIONS",
                                        "UBSAN_OPTIONS", "TSAN_OPTIONS", "G_DEBUG",      "G_SLICE" };
    GStrv environment = g_environ_setenv(NULL, "PATH", "/usr/local/bin:/usr/bin:/bin", true);
    environment = g_environ_setenv(environment, "HOME", g_get_home_dir(), true);
    environment = g_environ_setenv(environment, "USER", g_get_user_name(), true);
    environment = g_environ_setenv(environment, "LOGNAME", g_get_user_name(), true);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (g_getenv(kept[i]))
            environment = g_environ_setenv(environment, kept[i], g_getenv(kept[i]), true);
    return environment;
}

/* In a session of its own, so that Ctrl-C at the gateway's terminal does not cut a write short. */
static int spawn_shell(pid_t *ret_pid, int in, int out, int complaints)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, complaints, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);

    g_auto(GStrv) environment = clean_environment();
    int failure = posix_spawn(ret_pid, "/bin/sh", &actions, &attributes, (char *[]){ "sh", NULL }, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* A runner outlives its link for as long as a write takes, and nothing should wait for that. */
static void *reap(void *pid)
{
    TEMP_FAILURE_RETRY(waitpid(GPOINTER_TO_INT(pid), NULL, 0));
    return NULL;
}

Carrier *local_start_shell(const Dial *dial G_GNUC_UNUSED, GError **error)
{
    auto_fd int its_in = -1, our_out = -1, our_in = -1, its_out = -1, our_complaints = -1, its_complaints = -1;
    pid_t pid = 0;
    if (!socket_pair(&our_out, &its_in) || !socket_pair(&our_in, &its_out) ||
        !socket_pair(&our_complaints, &its_complaints) || (errno = spawn_shell(&pid, its_in, its_out, its_complaints)))
        return fail_errno_null(error, "Cannot start /bin/sh");
    g_thread_unref(g_thread_new("reap", reap, GINT_TO_POINTER(pid)));
    return carrier_from_fds(g_steal_fd(&our_in), g_steal_fd(&our_out), g_steal_fd(&our_complaints));
}
