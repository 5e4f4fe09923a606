/* Reading the gateway's own folders. */
#pragma once
#include "base/error.h"

#define FOLDER_DEPTH_LIMIT 12

/* The names in a folder, sorted. */
GStrv folder_names(const char *path, GError **error);

/* The content of a regular file. Anything else is refused without waiting on it. */
GBytes *folder_read_file(const char *path, size_t limit, GError **error);

/* Removes a scratch folder and all beneath it, as far as it can, following no link. */
void folder_remove(const char *path);
