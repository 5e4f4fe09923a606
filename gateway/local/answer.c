#include "gateway/local/answer.h"

#include "gateway/local/socket.h"
#include "gateway/mcp/mcp.h"
#include "gateway/owner/owner.h"

#include <poll.h>
#include <sys/socket.h>

void local_peer_send(LocalPeer *peer, const json_t *message)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&peer->writing);
    if (!socket_send(peer->fd, message))
        shutdown(peer->fd, SHUT_RDWR);
}

static void notify(void *peer, const json_t *notification)
{
    local_peer_send(peer, notification);
}

/* A client that has only finished writing still awaits its answers. */
static bool has_hung_up(void *data)
{
    const LocalPeer *peer = data;
    return poll(&(struct pollfd){ .fd = peer->fd }, 1, 0) > 0;
}

static json_t *answer_assistant(LocalPeer *local, json_t *message)
{
    McpPeer peer = {
        .gateway = local->gateway,
        .who = &(Principal){ .grant = "local", .name = "local" },
        .cancelled = has_hung_up,
        .notify = local->fd >= 0 ? notify : NULL,
        .data = local,
        .connection = local,
    };
    unsigned http_status = 0;
    return mcp_answer(&peer, message, &http_status);
}

static json_t *owner_error(const GError *why)
{
    return json_pack("{s:o}", "error", json_from_error(why));
}

static json_t *answer_owner(LocalPeer *peer, json_t *message)
{
    g_autoptr(GError) error = NULL;
    json_t *result = owner_run(peer->gateway, VIA_COMMAND_LINE, field_text(message, "action"),
                               json_object_get(message, "args"), &error);
    return result ? json_pack("{s:o}", "result", result) : owner_error(error);
}

const LocalService service_assistants = { SOCKET_ASSISTANTS, false, answer_assistant, mcp_parse_error };
const LocalService service_owner = { SOCKET_OWNER, true, answer_owner, owner_error };
