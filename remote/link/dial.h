/* One attempt to reach a host's runner. It blocks, but each step ends within the patience, or when it is stopped. */
#pragma once
#include "remote/remote.h"
#include "remote/wire/carrier.h"

typedef struct {
    const RemoteConfig *config;
    char *prefix;  /* of the host's settings, for messages */
    char *runners; /* the local folder that holds jisr-runner-ARCH */
    int patience;  /* seconds that any one step may take */
    Deadline stop; /* only its cancellation counts */
} Dial;

/* With no runners, and nothing that stops it. `config` is borrowed. */
Dial dial_for(const RemoteConfig *config);
void dial_clear(Dial *dial);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dial, dial_clear)

/* A carrier to the runner, which has not yet been greeted. The rest of this file is its steps. */
Carrier *dial_runner(const Dial *dial, GError **error);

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
