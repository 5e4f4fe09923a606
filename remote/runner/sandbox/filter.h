/* The system calls of a read-only command. Landlock decides which files may be opened, made and removed; this is an
 * allow-list, and so shuts all that Landlock does not cover. */
#pragma once
#include "base/error.h"

#include <linux/filter.h>

typedef enum {
    FILTER_SOCKETS = 1 << 0,
    /* For a Landlock that cannot keep signals inside: each call that sends one is put to a listener. */
    FILTER_ASK_SIGNALS = 1 << 1,
    FILTER_KINDS = 1 << 2,
} FilterFlags;

/* Compiled once for each kind and kept. Not safe from several threads. */
const struct sock_fprog *filter_get(FilterFlags flags, GError **error);

/* Keeps all that the calling thread starts from signalling it, or the process that it is part of. */
bool filter_shield(GError **error);
