/* The runner's share of database work. The gateway's clients speak to servers through "connect". */
#pragma once
#include "remote/runner/op.h"

/* {"host", "port"} or {"socket"}: attaches a connection, for remote_stream_open. */
json_t *op_connect(Request *request, GError **error);

/* {"path"?}: the application's settings file, as the body, and {"path", "dialect"?, "sockets"[]}: what the files
 * around it suggest, and which of the engines' usual sockets exist. */
json_t *op_app_env(Request *request, GError **error);
