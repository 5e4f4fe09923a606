/* What a list of parameters yields: a JSON Schema, checked arguments, and a form of them that is fit to record. */
#pragma once
#include "gateway/tools/tool.h"

/* `params` may be NULL in all of these. */
const Param *params_find(const Param *params, const char *name);

/* Keeps to the forms that every client accepts: one type to a property, no references, no alternatives. */
json_t *params_schema(const Param *params);

/* Returns the arguments in their declared types. What models commonly send and can mean only one thing is taken:
 * null or "" for an absent value, "5" for 5, one item for a list, a list as JSON text, a choice in any letter case.
 * `subject` names their owner in a refusal. */
json_t *params_check(const Param *params, const char *subject, json_t *args, GError **error);

/* Whether a value is missing, null or "". */
bool params_is_blank(const json_t *given);

/* A copy of `args`, checked or not, without the secret ones. */
json_t *params_recordable(const Param *params, json_t *args);
