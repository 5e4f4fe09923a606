/* What the gateway and the runner say to each other: a JSON head, and a body for bytes that need no escaping. */
#pragma once
#include "base/json.h"

#define MESSAGE_HEAD_LIMIT ((size_t)16 << 20)
#define MESSAGE_BODY_LIMIT ((size_t)64 << 20)

/* Where a target keeps its backups and its copy of the runner, unless the owner says otherwise. */
#define STORE_DEFAULT "~/.local/state/jisr"

typedef struct {
    json_t *head; /* an object */
    GBytes *body; /* or NULL */
} Message;

static inline void message_clear(Message *message)
{
    g_clear_pointer(&message->head, json_release);
    g_clear_pointer(&message->body, g_bytes_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Message, message_clear)
