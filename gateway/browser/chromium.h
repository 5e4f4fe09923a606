/* One headless Chromium for one call, with a profile of its own that is deleted afterwards. Its only ways out are the
 * DevTools pipe and a SOCKS proxy. It dies with the pipe, so it cannot outlive the gateway either. */
#pragma once
#include "base/clock.h"

/* Running at once. A further call waits for its turn. */
#define CHROMIUM_MOST 2

typedef struct {
    int commands, replies; /* the pipe; neither blocks */
    GPid pid;
    char *folder;
} Chromium;

/* `program` is a path or a name, or NULL for the usual names. Fails with JISR_ERROR_UNSUPPORTED if there is none. */
Chromium *chromium_start(const char *program, int proxy_port, const Deadline *deadline, GError **error);

/* Why it ended by itself, from its last words. */
bool chromium_explain_end(const Chromium *chromium, GError **error);

/* Kills it, with all its processes. */
void chromium_free(Chromium *chromium);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chromium, chromium_free)
