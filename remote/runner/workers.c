#include "remote/runner/workers.h"

#include <glib.h>
#include <pthread.h>
#include <stdbool.h>

#define IDLE_LIMIT (5 * G_TIME_SPAN_MINUTE)

struct Workers {
    void (*work)(void *item);
    unsigned limit;

    GMutex lock; /* guards the rest */
    GQueue items;
    GQueue idle; /* of the conditions that idle threads wait on, the latest first */
    unsigned threads;
    bool closing;
    GCond retired;
};

Workers *workers_new(void (*work)(void *item), unsigned limit)
{
    Workers *workers = g_new0(Workers, 1);
    workers->work = work;
    workers->limit = limit;
    g_mutex_init(&workers->lock);
    g_cond_init(&workers->retired);
    return workers;
}

static void drain(Workers *workers)
{
    for (void *item; (item = g_queue_pop_head(&workers->items));) {
        g_mutex_unlock(&workers->lock);
        workers->work(item);
        g_mutex_lock(&workers->lock);
    }
}

static void *run(void *data)
{
    Workers *workers = data;
    GCond wanted;
    g_cond_init(&wanted);
    g_mutex_lock(&workers->lock);
    for (bool woken = true; woken || workers->items.length;) {
        drain(workers);
        g_queue_push_head(&workers->idle, &wanted);
        woken = !workers->closing && g_cond_wait_until(&wanted, &workers->lock, g_get_monotonic_time() + IDLE_LIMIT);
        g_queue_remove(&workers->idle, &wanted);
    }
    workers->threads--;
    g_cond_signal(&workers->retired);
    g_mutex_unlock(&workers->lock);
    g_cond_clear(&wanted);
    return NULL;
}

void workers_push(Workers *workers, void *item)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&workers->lock);
    g_queue_push_tail(&workers->items, item);
    pthread_t thread;
    if (workers->idle.length) {
        g_cond_signal(g_queue_pop_head(&workers->idle));
    } else if (workers->threads < workers->limit && pthread_create(&thread, NULL, run, workers) == 0) {
        pthread_detach(thread);
        workers->threads++;
    }
}

void workers_free(Workers *workers)
{
    g_mutex_lock(&workers->lock);
    workers->closing = true;
    while (workers->idle.length)
        g_cond_signal(g_queue_pop_head(&workers->idle));
    drain(workers);
    while (workers->threads)
        g_cond_wait(&workers->retired, &workers->lock);
    g_mutex_unlock(&workers->lock);

    g_cond_clear(&workers->retired);
    g_mutex_clear(&workers->lock);
    g_free(workers);
}
