/* The link to one target's runner. It connects on first use and again after a failure, and any number of threads
 * may call at once. Every call blocks, and ends by its deadline. Replies come from an untrusted machine. */
#pragma once
#include "base/clock.h"
#include "remote/wire/message.h"

typedef struct {
    const char *name; /* as in JISR_HOSTS */
    char *ssh_host;   /* "local" for this machine */
    gint64 ssh_port;
    char *ssh_user;
    char *ssh_key;
    char *ssh_passphrase_file;
    char *ssh_host_key;    /* the pinned fingerprint */
    char *ssh_known_hosts; /* consulted when nothing is pinned */
    char *ssh_jump;        /* [user@]host[:port] */
    char *ssh_jump_host_key;
    gint64 ssh_timeout; /* seconds of silence after which a host counts as gone; 0 for the default */
    char *run_as;
    char *runner; /* preinstalled on the target */
    char *store;  /* absolute, or starting with "~/" */
} RemoteConfig;

#define REMOTE_DEFAULT_TIMEOUT 15

typedef struct Remote Remote;

/* `config` is borrowed. `runners` is the local folder that holds jisr-runner-ARCH. `hello` is sent to each new runner
 * before any other request; see remote/runner/runner.h. */
Remote *remote_new(const RemoteConfig *config, const char *runners, json_t *hello);
/* No call may be under way, and no RemoteStream left. */
void remote_free(Remote *remote);

typedef enum {
    /* Sent again if the link is cut. */
    REMOTE_READ,
    /* Sent once. A cut link or a timeout after that fails with JISR_ERROR_OUTCOME_UNKNOWN; before it, never. */
    REMOTE_WRITE,
} RemoteEffect;

/* One round trip. An error of the runner arrives with its own code and message. */
bool remote_call(Remote *remote, const char *op, RemoteEffect effect, const Message *request, const Deadline *deadline,
                 Message *ret_reply, GError **error);

/* Sends an op that attaches a descriptor on the target (request_attach) and returns our end of a socket that is
 * relayed to it, with no round trip once the link is up. Closing either end closes the other. */
typedef struct RemoteStream RemoteStream;
RemoteStream *remote_stream_open(Remote *remote, const char *op, const Message *request, const Deadline *deadline,
                                 int *ret_fd, GError **error);
/* The same for a connected socket that the caller already has, and gives up. */
RemoteStream *remote_stream_adopt(Remote *remote, const char *op, const Message *request, const Deadline *deadline,
                                  int fd, GError **error);
/* Fails, with the reason, if the op failed or the link was cut. Ask when the socket ends early. */
bool remote_stream_check(RemoteStream *stream, GError **error);
/* The same, once the op has answered: for a caller who must know that nothing it sends goes astray. */
bool remote_stream_await(RemoteStream *stream, const Deadline *deadline, GError **error);
/* Forgets the stream; the relay lasts until the socket is closed. */
void remote_stream_free(RemoteStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RemoteStream, remote_stream_free)

/* The fingerprint that the host offers, for the owner to confirm. It does not log in. */
char *remote_offered_host_key(const RemoteConfig *config, GError **error);

/* Without connecting: {"state": "idle" | "connecting" | "connected" | "failed", "error"?, "runner"?: its hello} */
json_t *remote_status(Remote *remote);
