/* The confinement of a command that writes. Landlock allows writes only under its paths. It does not cover modes,
 * owners and times, and cannot except a folder inside an allowed one, so the command also gets a mount namespace in
 * which all else is read-only. Where the host allows none, rights go to the siblings of each protected path instead. */
#pragma once
#include "remote/runner/process/hooks.h"

#define FENCE_PROTECTED_MAX 10000

typedef struct {
    GPtrArray *writable, *protected; /* of physical paths */
    const char *cache;               /* one more writable folder, or NULL */
    const json_t *files;             /* [{"path", "base64", "executable"}] to put in the scratch folder, or NULL */
} Fence;

/* For Command.confiner. Fails with JISR_ERROR_UNSUPPORTED if this kernel could not keep the command in. */
json_t *fence_describe(const Runner *runner, const Fence *fence, GError **error);

extern const Confiner fence_confiner;
