#include "remote/runner/process/keeper.h"

#include "base/fd.h"
#include "remote/runner/process/channel.h"
#include "remote/runner/process/supervise.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    int channel;
    int signals;
    Account *account; /* our own */
    /* For the commands that share a ruleset, one after another. */
    Scratch *scratch;
    Starter *starter;
    gint64 sight; /* the version of the ruleset that the starter is under */
} Keeper;

static bool ready_starter(Keeper *keeper, const Launch *details, GError **error)
{
    gint64 sight = field_int(details->order, "sight", 0);
    bool scratch_serves = keeper->scratch && scratch_empty(keeper->scratch);
    if (keeper->starter && scratch_serves && keeper->sight == sight)
        return true;
    g_clear_pointer(&keeper->starter, starter_free);
    if (!scratch_serves) {
        scratch_free(keeper->scratch);
        keeper->scratch = scratch_new(keeper->account);
    }
    keeper->sight = sight;
    g_autoptr(ReadOnly) read_only = read_only_new(details->readable, scratch_fd(keeper->scratch), NULL, error);
    return read_only && (keeper->starter = starter_new(read_only, error));
}

static bool obey_shared(Keeper *keeper, Launch *details)
{
    g_autoptr(GError) error = NULL;
    if (!ready_starter(keeper, details, &error))
        return supervise_refuse(keeper->channel, error);
    details->scratch = keeper->scratch;
    details->starter = keeper->starter;
    bool again = supervise(details, keeper->channel, keeper->signals);
    if (again && keeper->scratch)
        scratch_empty(keeper->scratch);
    return again;
}

/* Returns whether to wait for another. */
static bool obey(Keeper *keeper, const Message *order, int readable)
{
    g_autoptr(GError) error = NULL;
    const char *user = field_text(order->head, "user");
    g_autoptr(Account) other = user ? account_find(user, &error) : NULL;
    if (error)
        return supervise_refuse(keeper->channel, error);
    Launch details = { order->head, order->body, readable, other ?: keeper->account };

    if (json_object_get(order->head, "sight"))
        return obey_shared(keeper, &details);
    bool confined = json_object_get(order->head, "read_only") || json_object_get(order->head, "confiner");
    g_autoptr(Scratch) scratch = confined ? scratch_new(details.account) : NULL;
    details.scratch = scratch;
    return supervise(&details, keeper->channel, keeper->signals);
}

static bool take_order(Keeper *keeper)
{
    g_auto(Message) order = { 0 };
    auto_fd int readable = -1;
    struct pollfd events[] = { { keeper->channel, POLLIN }, { keeper->signals, POLLIN } };
    struct signalfd_siginfo signal = { 0 };
    poll(events, G_N_ELEMENTS(events), -1);
    if (!events[0].revents)
        return read(keeper->signals, &signal, sizeof signal) < 0 || signal.ssi_signo != SIGTERM;
    return channel_receive(keeper->channel, &order, &readable) && obey(keeper, &order, readable);
}

/* Leaves the runner's session and its care, so that neither a hang-up nor the runner's end reaches us. */
static bool detach(Keeper *keeper)
{
    pid_t pid = fork();
    if (pid > 0)
        _exit(EXIT_SUCCESS);
    sigset_t heard;
    sigemptyset(&heard);
    static const int numbers[] = { SIGCHLD, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&heard, numbers[i]);
    keeper->channel = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    keeper->signals = signalfd(-1, &heard, SFD_NONBLOCK | SFD_CLOEXEC);
    prctl(PR_SET_NAME, "jisr-keeper");
    return pid == 0 && keeper->channel >= 0 && keeper->signals >= 0 && dup2(STDOUT_FILENO, STDIN_FILENO) >= 0 &&
           sigprocmask(SIG_BLOCK, &heard, NULL) == 0 && setsid() >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

bool keeper_main(char **args G_GNUC_UNUSED, GError **error)
{
    closefrom(STDERR_FILENO + 1);
    Keeper keeper = { 0 };
    if (!detach(&keeper))
        return fail_errno(error, "Cannot become a keeper");
    umask(S_IWGRP | S_IWOTH);
    keeper.account = account_find(NULL, error);
    while (keeper.account && take_order(&keeper))
        continue;
    starter_free(keeper.starter);
    scratch_free(keeper.scratch);
    account_free(keeper.account);
    return true;
}
