/* An SSH session with one server: its key is verified first, and only then do we say who we are. */
#pragma once
#include "remote/link/dial.h"

#include <libssh/libssh.h>

typedef struct {
    const char *user;
    const char *host;
    int port;
    const char *pin;         /* or NULL, to consult known_hosts */
    const char *pin_setting; /* this name and the next follow the prefix of the host's settings */
    const char *address_setting;
} Login;

/* A TCP socket with no delay and with keepalive, or -1. */
int login_connect(const Dial *dial, const Login *login, GError **error);

/* Takes `fd`, which reaches the server. The session does not block; ssh_free closes it. */
ssh_session login_start(const Dial *dial, const Login *login, int fd, GError **error);

/* Takes `fd`. The fingerprint that the server offers, unverified; nothing is said about who we are. */
char *login_offered_key(const Dial *dial, const Login *login, int fd, GError **error);

/* For a loop around a libssh call that answers "again": waits for the session's socket. */
bool login_wait(ssh_session session, const Deadline *deadline);

typedef struct ssh_session_struct SshSession;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SshSession, ssh_free)
