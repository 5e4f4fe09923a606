#include "gateway/mcp/running.h"

#include <stdatomic.h>

struct Running {
    GList link;
    const McpRequest *request;
    atomic_bool cancelled;
};

static GMutex lock;
static GQueue all;

Running *running_begin(const McpRequest *request)
{
    Running *running = g_new0(Running, 1);
    running->link.data = running;
    running->request = request;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_queue_push_tail_link(&all, &running->link);
    return running;
}

void running_end(Running *running)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_queue_unlink(&all, &running->link);
    g_free(running);
}

bool running_is_cancelled(void *data)
{
    Running *running = data;
    const McpPeer *peer = running->request->peer;
    return running->cancelled || (peer->cancelled && peer->cancelled(peer->data));
}

void running_cancel(const McpPeer *peer, const json_t *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    Running *found = NULL;
    for (GList *link = all.head; link; link = link->next) {
        Running *running = link->data;
        const McpPeer *other = running->request->peer;
        if (other->connection != peer->connection || !g_str_equal(other->who->grant, peer->who->grant) ||
            !json_equal(running->request->id, id))
            continue;
        if (found)
            return;
        found = running;
    }
    if (found)
        found->cancelled = true;
}
