/* Front matter as people write it, which is often not YAML.
 *
 * Valid YAML is taken as it is. Otherwise each top-level field is read alone, and one that still fails is kept as
 * plain text, with a warning. A field that restricts an agent is never guessed at: if it cannot be read, neither
 * can the file. */
#pragma once
#include "chain/bundle/problem.h"

#define FRONT_MATTER_LIMIT ((size_t)64 << 10)

/* `text` is UTF-8 with LF line ends. Returns the fields, which are none if there is no front matter, and points
 * `ret_body` at what follows them. NULL means that the file must not be used; `problems` then says why. */
json_t *front_parse(const char *text, const char **ret_body, const Problems *problems);

/* The line at which a top-level field is set, or 1. */
unsigned front_line(const char *text, const char *key);
