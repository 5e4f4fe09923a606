/* A compressed dump of a database, in the store. It is made by "jisr-runner dump", which runs as a job, so it outlasts
 * the call and the link. That process gets its order, password included, on standard input.
 *
 * An order is {"argv"[], "env", "plain_argv"?[]: to try if `argv` lacks a privilege, "trailer": the words near the end
 * of a whole dump} for an engine's own tool, or {"sqlite": a path}; and "table"?, "facts": to be recorded. */
#pragma once
#include "remote/runner/op.h"
#include "remote/runner/store/store.h"

/* "dump" takes an order and a "job", and answers as exec_reply does. Standard output is the record's facts, with
 * "dump": the blob, "location", "size", "flags"?; or {"error"}, which is JISR_ERROR_NOT_FOUND if there is nothing to
 * save. */
extern const Op dump_ops[];

bool dump_main(char **args, GError **error);

/* The rest joins the parts of that process. */

typedef struct Sink Sink;

/* Compresses into the store. Fails before the disk is full. */
bool sink_add(Sink *sink, const void *bytes, size_t size, GError **error);

/* Fails unless the disk has room for `bytes` more. */
bool dump_check_room(const StoreWork *work, guint64 bytes, GError **error);

/* Each writes a whole dump or fails. Warnings are added to `flags`. */
bool dump_by_tool(const json_t *order, const json_t *argv, Sink *sink, json_t *flags, GError **error);
bool dump_sqlite(const json_t *order, StoreWork *work, Sink *sink, GError **error);
