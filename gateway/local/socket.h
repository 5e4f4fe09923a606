/* The gateway's two Unix sockets, in its state folder. Each carries one JSON message to a line. */
#pragma once
#include "base/json.h"

/* MCP, for `jisr call` and `jisr stdio`. JISR_SOCKET_GROUP may use it too. */
#define SOCKET_ASSISTANTS "assistants.sock"
/* {"action", "args"} answered by {"result"} or {"error"}. Only the gateway's own account and root may use it. */
#define SOCKET_OWNER "owner.sock"

#define LINE_LIMIT_MIB 32

/* Each returns a descriptor, or -1 with errno set. */
int socket_listen(const char *state_dir, const char *name);
int socket_connect(const char *state_dir, const char *name);

/* On failure errno says why. */
bool socket_send(int fd, const json_t *message);

typedef struct MessageReader MessageReader;
MessageReader *message_reader_new(int fd);
void message_reader_free(MessageReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MessageReader, message_reader_free)

/* The next message. NULL with an error is a line that is malformed or too long, and reading may go on.
 * NULL without one is the end. */
json_t *message_reader_next(MessageReader *reader, GError **error);
