/* A command's template and its arguments. Expanding one only replaces text: nothing is run, and no file is read.
 *
 * $ARGUMENTS (or {ARGS}) is all that the user gave. $1 to $9 are its words, and the highest takes the rest.
 * `argument-hint` names them in order, as <required> or [optional]. */
#pragma once
#include "chain/bundle/item.h"

/* The name under which any command takes its arguments as one text. */
#define COMMAND_TEXT "arguments"

/* [{"name", "required", "description"?}]; never empty. */
json_t *command_arguments(const Item *command);

/* `given` holds texts by those names. Fails with JISR_ERROR_INVALID if one is missing, unknown or not text. */
char *command_expand(const Item *command, const json_t *given, GError **error);
