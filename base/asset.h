/* Files built into the gateway: every file in a folder named migrations/ or assets/. */
#pragma once
#include <stddef.h>

typedef struct {
    const char *path; /* as in the source tree */
    const char *data; /* followed by a NUL */
    size_t size;
} Asset;

/* Sorted by path; ends with an empty row. */
extern const Asset assets[];

const Asset *asset_find(const char *path);
