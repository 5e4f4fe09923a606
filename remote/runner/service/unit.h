/* One systemd unit: its state, its journal, and starting and stopping it. */
#pragma once
#include "remote/runner/op.h"

/* systemd's properties of the unit, under its own names. Fails with JISR_ERROR_NOT_FOUND if there is no such unit. */
json_t *unit_show(const Request *request, const char *name, GError **error);

/* Those properties as a result: {unit, state, sub_state, …}. Its environment and command line are left out. */
json_t *unit_describe(const json_t *unit);

/* The last entries, oldest first. `since` is in seconds since 1970, or NO_STAMP. */
GString *unit_journal(const Request *request, const char *name, gint64 entries, gint64 since, GError **error);

/* Sets "log" to its last few lines, or to why they cannot be read. */
void unit_add_log(json_t *result, const Request *request, const json_t *unit);

/* "service_write": {action, unit} → unit_describe, with "ok", "validated"?, "problem"? and "log"?. An action that was
 * tried and failed is a result, since it may have stopped the unit. */
json_t *op_service_write(Request *request, GError **error);
