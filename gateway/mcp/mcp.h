/* MCP of both eras, apart from any transport. */
#pragma once
#include "gateway/gateway.h"

/* What HTTP says about a message, to be compared with its body. Absent headers are NULL. */
typedef struct {
    const char *version;
    const char *method;
    const char *name;
} McpHeaders;

typedef struct {
    Gateway *gateway;
    const Principal *who;
    const McpHeaders *headers; /* NULL on a socket */
    /* Optional: the OAuth challenge by which a read-only client can ask the owner for more. */
    const char *write_challenge;
    /* Optional: whether the client has given this request up. */
    bool (*cancelled)(void *data);
    /* Optional: sends a notification ahead of the answer. */
    void (*notify)(void *data, const json_t *notification);
    void *data;
    /* Tells apart the streams of one grant, on which request ids may repeat. NULL over HTTP. */
    const void *connection;
} McpPeer;

/* Answers one message, or one batch. NULL means that no answer is due. */
json_t *mcp_answer(const McpPeer *peer, json_t *message, unsigned *ret_http_status);

/* The answer to bytes that are not JSON. */
json_t *mcp_parse_error(const GError *why);
