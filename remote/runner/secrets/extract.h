/* Which parts of a hidden file are worth masking wherever else they turn up. */
#pragma once
#include "base/json.h"

/* Each adds texts as keys of the object `found`. `text` is UTF-8, and `name` is the file's. */

/* Values that have a secret's name or look random, and passwords in URLs: from .env, PHP, INI, YAML and JSON. */
void extract_settings(json_t *found, const char *name, const char *text);

/* The lines of an export or a dump, less those that any file of its format would have. Stops when `room` is used. */
void extract_data(json_t *found, const char *name, const char *text, size_t *room);

/* By its name: whether a file holds data, rather than settings or code. */
bool is_data_file(const char *name);
