/* jisr-runner: the program that a gateway starts on a target. It is not meant to be run by hand. */
#include "base/digest.h"
#include "base/fd.h"
#include "remote/runner/db/db.h"
#include "remote/runner/dump/dump.h"
#include "remote/runner/process/keeper.h"
#include "remote/runner/process/pool.h"
#include "remote/runner/serve.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* Enough for hundreds of calls in flight, and low enough for commands that inherit it and close every descriptor. */
#define DESCRIPTORS_WANTED 8192

static void carry_on(int number G_GNUC_UNUSED)
{
}

/* Unlike ignoring them, a handler is not passed on to the commands that we start. */
static void survive_signals(void)
{
    const struct sigaction action = { .sa_handler = carry_on, .sa_flags = SA_RESTART };
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < DESCRIPTORS_WANTED) {
        limit.rlim_cur = MIN(limit.rlim_max, DESCRIPTORS_WANTED);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Moves the link off the standard descriptors, so that no stray print and no child can reach it. */
static Carrier *take_link(GError **error)
{
    closefrom(STDERR_FILENO + 1);
    auto_fd int in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    auto_fd int out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    auto_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (in < 0 || out < 0 || null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
        return fail_errno_null(error, "Cannot take over standard input and output");
    return carrier_from_fds(g_steal_fd(&in), g_steal_fd(&out), -1);
}

/* The greeting ends whatever the login printed; only frames follow it. */
static bool serve(char **args, GError **error)
{
    survive_signals();
    allow_many_descriptors();
    pool_enable();
    if (chdir("/") < 0 || dprintf(STDOUT_FILENO, "\n%s ready %s\n", args[0], JISR_VERSION) < 0)
        return fail_errno(error, "Cannot start");
    Carrier *carrier = take_link(error);
    return carrier && runner_serve(carrier, op_find, error);
}

/* A target need not have sha256sum. `args[0]` is the runner's own file. */
static bool print_hash(char **args, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(args[0], false, error);
    if (file)
        puts(digest_of(g_mapped_file_get_contents(file), g_mapped_file_get_length(file)).hex);
    return file;
}

static bool print_version(char **args G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return puts(JISR_VERSION) >= 0;
}

static const struct {
    const char *name;
    int arguments;
    bool (*run)(char **args, GError **error);
} verbs[] = {
    { "serve", 1, serve },    { "keep", 0, keeper_main }, { "sqlite", 1, sqlite_main },
    { "dump", 0, dump_main }, { "hash", 1, print_hash },  { "version", 0, print_version },
};

int main(int argc, char **argv)
{
    json_object_seed(0);
    /* Each arena keeps the most that it ever held, and by default there are eight for each core. */
    mallopt(M_ARENA_MAX, (int)g_get_num_processors());
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (argc != verbs[i].arguments + 2 || !g_str_equal(argv[1], verbs[i].name))
            continue;
        g_autoptr(GError) error = NULL;
        if (verbs[i].run(argv + 2, &error))
            return 0;
        fprintf(stderr, "jisr-runner: %s\n", error ? error->message : "Failed.");
        return 1;
    }
    fputs("jisr-runner is started by a Jisr gateway. \"jisr-runner version\" prints its version.\n", stderr);
    return 2;
}
