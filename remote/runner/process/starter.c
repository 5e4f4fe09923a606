#include "remote/runner/process/starter.h"

#include "base/fd.h"
#include "remote/runner/sandbox/filter.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The two threads take turns, so the semaphores guard the rest. */
struct Starter {
    GThread *thread;
    sem_t asked, answered;
    const ReadOnly *read_only;
    GError *unconfined;
    int requests;
    pid_t (*start)(const void *data); /* NULL ends the thread */
    const void *data;
    pid_t started;
    int problem;
};

static void await(sem_t *semaphore)
{
    TEMP_FAILURE_RETRY(sem_wait(semaphore));
}

static void *serve(void *data)
{
    Starter *starter = data;
    if (filter_shield(&starter->unconfined))
        read_only_enter(starter->read_only, &starter->requests, &starter->unconfined);
    for (;;) {
        sem_post(&starter->answered);
        await(&starter->asked);
        if (!starter->start)
            return NULL;
        starter->started = starter->start(starter->data);
        starter->problem = errno;
    }
}

Starter *starter_new(const ReadOnly *read_only, GError **error)
{
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail_errno_null(error, "Cannot confine");
    g_autoptr(Starter) starter = g_new(Starter, 1);
    *starter = (Starter){ .read_only = read_only, .requests = -1 };
    sem_init(&starter->asked, false, 0);
    sem_init(&starter->answered, false, 0);
    starter->thread = g_thread_try_new("jisr-starter", serve, starter, NULL);
    if (!starter->thread)
        return fail_errno_null(error, "Cannot start a process on this host");
    await(&starter->answered);
    return !starter->unconfined || fail_with(error, &starter->unconfined) ? g_steal_pointer(&starter) : NULL;
}

void starter_free(Starter *starter)
{
    if (!starter)
        return;
    starter->start = NULL;
    sem_post(&starter->asked);
    g_clear_pointer(&starter->thread, g_thread_join);
    sem_destroy(&starter->asked);
    sem_destroy(&starter->answered);
    fd_clear(&starter->requests);
    g_free(starter);
}

int starter_requests(const Starter *starter)
{
    return starter->requests;
}

pid_t starter_call(Starter *starter, pid_t (*start)(const void *data), const void *data)
{
    starter->start = start;
    starter->data = data;
    sem_post(&starter->asked);
    await(&starter->answered);
    errno = starter->problem;
    return starter->started;
}
