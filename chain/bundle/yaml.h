/* YAML as JSON, within limits. Keys keep their order. */
#pragma once
#include "base/json.h"

#define YAML_DEPTH_LIMIT 32
/* Bytes of values once every alias is expanded. */
#define YAML_EXPANDED_LIMIT ((size_t)256 << 10)

/* The first document; JSON null if there is none. A repeated key is an error.
 * On failure `ret_line` is the line of the fault, counted from 1. */
json_t *yaml_to_json(const char *text, size_t size, unsigned *ret_line, GError **error);
