/* The runners that this gateway can upload: the files jisr-runner-ARCH in one folder. Safe from any thread. */
#pragma once
#include "base/digest.h"
#include "base/error.h"

typedef struct {
    const char *arch;     /* as in the file's name */
    const char *machines; /* a shell pattern for what `uname -m` prints there */
} Architecture;

/* Ends with an empty row. */
extern const Architecture architectures[];

char *build_path(const char *runners, const char *arch);

/* False if there is no such runner. A file is hashed again only when it has changed. */
bool build_identify(const char *runners, const char *arch, Digest *ret_digest, size_t *ret_size);
