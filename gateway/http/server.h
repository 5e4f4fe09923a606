/* The HTTP listener: a thread per connection, so that handlers may block. */
#pragma once
#include "gateway/gateway.h"

typedef struct HttpServer HttpServer;

HttpServer *http_server_start(Gateway *gateway, GError **error);

/* Stops accepting, lets running requests answer, and frees the server. */
void http_server_stop(HttpServer *server);
