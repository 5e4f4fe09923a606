/* One check: the tool that runs it, and what counts as passing. */
#pragma once
#include "gateway/tools/call.h"

/* `sandbox` is whether the host has one. */
bool check_is_runnable(const json_t *check, const json_t *scope, bool sandbox);

/* The text of "command", "url" or "sql", or NULL if it is absent or blank. */
const char *check_field(const json_t *check, const char *field);

/* Whichever of those it has. */
const char *check_text(const json_t *check);

/* Starts the check of one of a proof's results, or looks at its job, and updates the result (see chain/proof.h).
 * Fails only if that told nothing about the check, as when the host is unreachable or the owner must be asked first. */
bool check_run(Call *call, const Chain *chain, json_t *proof, json_t *result, GError **error);

/* For a result with "daemon", the job of the processes that its command left running. */
bool check_end_daemon(Call *call, const Chain *chain, json_t *proof, json_t *result, GError **error);
