/* A scope is an array of entries, each of which allows one kind of write. scope.c holds the table of kinds. */
#pragma once
#include "base/json.h"

/* The entries in their normal spelling, each once. Fails with JISR_ERROR_INVALID, and then lists the forms. */
json_t *scope_parse(const json_t *entries, GError **error);

/* The paths that the scope's entries name, in order. */
json_t *scope_paths(const json_t *scope);

/* The scope with those paths replaced by `physical`, so that no link changed later can move it. */
json_t *scope_pin(const json_t *scope, const json_t *physical, GError **error);

bool scope_covers(const json_t *scope, const char *entry);

/* Whether the entry allows commands that write under the scope's paths. */
bool scope_entry_runs_commands(const char *entry);

/* For the owner: [{"entry", "meaning", "undoable", "secrets"}]. */
json_t *scope_explain(const json_t *scope);
