/* The runner's share of database work. The gateway's clients speak to servers through "connect". */
#pragma once
#include "remote/runner/access/rules.h"
#include "remote/runner/op.h"

/* {"host", "port"} or {"socket"}: attaches a connection, for remote_stream_open. */
json_t *op_connect(Request *request, GError **error);

/* {"path"?}: the application's settings file, as the body, and {"path", "dialect"?, "sockets"[], "print"}: what the
 * files around it suggest, which of the engines' usual sockets exist, and a digest of the settings. */
json_t *op_app_env(Request *request, GError **error);

/* Fails with APP_ENV_CHANGED unless the settings are as `expected`, which is {"path"?, "print"} or NULL, says. */
bool app_env_check(const View *view, const json_t *expected, GError **error);

/* {"path"}: attaches a process that serves that database. sqlite_main is that process. */
json_t *op_sqlite(Request *request, GError **error);
bool sqlite_main(char **args, GError **error);

/* Fails if opening the database would leave -wal and -shm files of our account, which lock the application out. */
bool sqlite_check_account(const char *path, GError **error);

/* Makes the body durable as the permit's change; and {"change_id"} brings it back. Loading an id that has no record
 * fails with JISR_ERROR_NOT_FOUND, and sees to it that it never gets one. */
json_t *op_rows_save(Request *request, GError **error);
json_t *op_rows_load(Request *request, GError **error);
