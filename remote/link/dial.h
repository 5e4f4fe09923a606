/* One attempt to reach a host's runner. It all happens on the link's own thread, and blocks. */
#pragma once
#include "remote/remote.h"
#include "remote/wire/carrier.h"

typedef struct {
    const RemoteConfig *config;
    const char *prefix;  /* of the host's settings, for messages */
    const char *runners; /* the local folder that holds jisr-runner-ARCH */
    int patience;        /* seconds that any one step may take */
    Deadline stop;       /* only its cancellation counts */
} Dial;

static inline Deadline dial_step(const Dial *dial)
{
    return deadline_from(&dial->stop, dial->patience);
}

static inline bool dial_is_local(const Dial *dial)
{
    return g_strcmp0(dial->config->ssh_host, "local") == 0;
}

/* Each yields a carrier to an `sh` on the host that is reading its standard input. */
Carrier *local_start_shell(const Dial *dial, GError **error);
Carrier *ssh_start_shell(const Dial *dial, GError **error);

/* Turns that shell into the runner, uploading it if need be. All that is left in the carrier is frames. */
bool bootstrap_runner(const Dial *dial, Carrier *shell, GError **error);
