/* One Docker container: what may be shown of it, and its log. Its environment is as hidden as an env file. */
#pragma once
#include "remote/runner/op.h"

#define CONTAINER_NAME_OTHERS "-_."
#define COMPOSE_LABEL "com.docker.compose."

/* All that `docker inspect` says, secrets included. `name` is its whole name, or at least 12 digits of its id, so that
 * a name such as "db" never stands for an id that starts that way. Fails with JISR_ERROR_NOT_FOUND. */
json_t *container_inspect(const Request *request, const char *name, GError **error);

const char *container_label(const json_t *container, const char *name);

/* {container, state, exit_code, oom_killed, restarts, started, health?, …} */
json_t *container_state(const json_t *container);
/* That, with its image, command, ports, mounts, networks, limits, and the names in its environment. */
json_t *container_describe(const json_t *container);

/* The last lines of both streams, in order, with the secrets of its environment masked. `since` may be NO_STAMP. */
GString *container_log(const Request *request, const json_t *container, gint64 lines, gint64 since, GError **error);
