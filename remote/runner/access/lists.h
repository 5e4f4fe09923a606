/* The lists of what is hidden and shown: Jisr's own, the owner's settings, and a .jisrignore. */
#pragma once
#include "base/json.h"
#include "remote/runner/access/patterns.h"

#define IGNORE_FILE ".jisrignore"
#define IGNORE_FILE_LIMIT ((size_t)1 << 20)

/* For paths from the root folder. */
Patterns *list_built_in(void);

/* From the entries of a HIDE or SHOW setting, less those for tables. */
Patterns *list_to_hide(const json_t *entries);
Patterns *list_to_show(const json_t *entries);

/* From the .jisrignore of `folder`, which may be absent. One that cannot be read is an error. */
Patterns *list_from_folder(const char *folder, GChecksum *checksum, GError **error);
