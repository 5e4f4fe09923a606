#include "remote/link/dial.h"

Dial dial_for(const RemoteConfig *config)
{
    return (Dial){
        .config = config,
        .prefix = g_strdelimit(g_ascii_strup(config->name, -1), "-", '_'),
        .patience = (int)config->ssh_timeout ?: REMOTE_DEFAULT_TIMEOUT,
    };
}

void dial_clear(Dial *dial)
{
    g_free(dial->prefix);
    g_free(dial->runners);
}

Carrier *dial_runner(const Dial *dial, GError **error)
{
    g_autoptr(Carrier) shell = dial_is_local(dial) ? local_start_shell(dial, error) : ssh_start_shell(dial, error);
    if (shell && bootstrap_runner(dial, shell, error))
        return g_steal_pointer(&shell);
    g_prefix_error(error, "Host %s: ", dial->config->name);
    return NULL;
}
