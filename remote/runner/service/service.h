/* The ops for systemd and Docker, and their logs as log_read takes them. */
#pragma once
#include "remote/runner/op.h"

/* A search goes back this many lines. */
#define SERVICE_LOG_SEARCHED 50000

extern const Op service_ops[];

/* A file in memory with the last `lines` of the request's "unit" or "container", or -1. `since` may be NO_STAMP. */
int service_log_open(const Request *request, gint64 lines, gint64 since, GError **error);
