/* The ops behind docker_read and docker_write. Each takes the tool's arguments. */
#pragma once
#include "remote/runner/op.h"

/* ps, stats, compose_ps and inspect; and "watch", which answers as op_docker_write does without acting. */
json_t *op_docker_read(Request *request, GError **error);

/* start, stop and restart → container_state, with "ok", "problem"? and "log"?. */
json_t *op_docker_write(Request *request, GError **error);

/* exec and compose_up, which may become jobs, and answer through exec_reply. */
json_t *op_docker_run(Request *request, GError **error);
