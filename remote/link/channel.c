#include "remote/link/channel.h"

#include <libssh/callbacks.h>

/* libssh reads 4 KiB at a time. This many reads are made before the link's other work gets a turn. */
#define READS_PER_TURN 64

typedef struct {
    Carrier carrier;
    ssh_session session;
    ssh_channel channel;
    ssh_event event;
    struct ssh_channel_callbacks_struct callbacks;
    bool stalled; /* libssh takes nothing until it hears from the server, as during a new key exchange */
} Channel;

static int on_data(ssh_session session G_GNUC_UNUSED, ssh_channel channel G_GNUC_UNUSED, void *bytes, uint32_t size,
                   int is_stderr, void *carrier)
{
    if (is_stderr)
        carrier_add_complaint(carrier, bytes, size);
    else
        g_byte_array_append(((Carrier *)carrier)->input, bytes, size);
    return (int)size;
}

static void on_end(ssh_session session G_GNUC_UNUSED, ssh_channel channel G_GNUC_UNUSED, void *carrier)
{
    ((Carrier *)carrier)->ended = true;
}

static bool has_unsent(const Channel *self)
{
    return ssh_get_status(self->session) & SSH_WRITE_PENDING;
}

static void note_end(Channel *self)
{
    if (ssh_get_status(self->session) & (SSH_CLOSED | SSH_CLOSED_ERROR) || !ssh_is_connected(self->session))
        self->carrier.ended = true;
}

static void watch_channel(Carrier *carrier, bool sending, struct pollfd fds[CARRIER_FDS])
{
    const Channel *self = (Channel *)carrier;
    bool writes = has_unsent(self) || (sending && !self->stalled && ssh_channel_window_size(self->channel));
    fds[0] = (struct pollfd){ ssh_get_fd(self->session), POLLIN | (writes ? POLLOUT : 0) };
    fds[1] = fds[2] = (struct pollfd){ -1 };
}

static void receive_from_channel(Carrier *carrier, const struct pollfd fds[CARRIER_FDS])
{
    Channel *self = (Channel *)carrier;
    int result = fds[0].revents ? SSH_OK : SSH_AGAIN;
    for (int i = 0; i < READS_PER_TURN && result == SSH_OK && !carrier->ended; i++) {
        result = ssh_event_dopoll(self->event, 0);
        self->stalled = false;
        note_end(self);
    }
    carrier->ended |= result == SSH_ERROR;
}

static size_t send_to_channel(Carrier *carrier, const void *bytes, size_t size)
{
    Channel *self = (Channel *)carrier;
    size_t room = has_unsent(self) ? 0 : MIN(size, ssh_channel_window_size(self->channel));
    if (!room)
        return 0;
    int count = ssh_channel_write(self->channel, bytes, room);
    self->stalled = count == 0;
    carrier->ended |= count < 0;
    note_end(self);
    return MAX(count, 0);
}

static void close_channel(Carrier *carrier)
{
    Channel *self = (Channel *)carrier;
    if (self->event) {
        ssh_event_remove_session(self->event, self->session);
        ssh_event_free(self->event);
    }
    ssh_free(self->session);
}

static Carrier *new_channel(ssh_session session)
{
    static const CarrierKind kind = { watch_channel, receive_from_channel, send_to_channel, close_channel };
    Channel *self = carrier_new(&kind, sizeof *self);
    self->session = session;
    self->channel = ssh_channel_new(session);
    self->callbacks = (struct ssh_channel_callbacks_struct){
        .size = sizeof self->callbacks,
        .userdata = self,
        .channel_data_function = on_data,
        .channel_eof_function = on_end,
        .channel_close_function = on_end,
    };
    ssh_set_channel_callbacks(self->channel, &self->callbacks);
    return &self->carrier;
}

static bool start_events(Channel *self)
{
    self->event = ssh_event_new();
    return ssh_event_add_session(self->event, self->session) == SSH_OK;
}

/* Until a session starts, sshd holds a small packet back while its last one is unacknowledged, and our kernel would
 * sit on that acknowledgement for 40 ms. Any packet of ours carries it at once, through a jump host too. */
static bool await_opening(ssh_session session, const Deadline *deadline)
{
    return login_wait(session, deadline) && ssh_send_ignore(session, "") == SSH_OK;
}

static const char *reason(ssh_session session, int result)
{
    return result == SSH_AGAIN ? "no answer" : ssh_get_error(session);
}

Carrier *channel_exec(const Dial *dial, ssh_session session, const char *command, GError **error)
{
    g_autoptr(Carrier) carrier = new_channel(session);
    Channel *self = (Channel *)carrier;
    Deadline deadline = dial_step(dial);
    int result = SSH_AGAIN;
    while ((result = ssh_channel_open_session(self->channel)) == SSH_AGAIN && await_opening(session, &deadline))
        continue;
    if (result == SSH_OK)
        while ((result = ssh_channel_request_exec(self->channel, command)) == SSH_AGAIN &&
               login_wait(session, &deadline))
            continue;
    if (result != SSH_OK || !start_events(self))
        return fail_null(error, JISR_ERROR_UNREACHABLE,
                         "The server accepted the login but would not run a command (%s). Jisr needs one session: "
                         "check MaxSessions in sshd_config.",
                         reason(session, result));
    return g_steal_pointer(&carrier);
}

Carrier *channel_forward(const Dial *dial, ssh_session session, const Login *onward, GError **error)
{
    g_autoptr(Carrier) carrier = new_channel(session);
    Channel *self = (Channel *)carrier;
    Deadline deadline = dial_step(dial);
    int result = SSH_AGAIN;
    while ((result = ssh_channel_open_forward(self->channel, onward->host, onward->port, "127.0.0.1", 0)) ==
               SSH_AGAIN &&
           login_wait(session, &deadline))
        continue;
    if (result != SSH_OK || !start_events(self))
        return fail_null(error, JISR_ERROR_UNREACHABLE,
                         "The jump host %s could not connect to %s port %d (%s). Check %s_SSH_HOST as the jump host "
                         "sees it, and AllowTcpForwarding in the jump host's sshd_config.",
                         dial->config->ssh_jump, onward->host, onward->port, reason(session, result), dial->prefix);
    return g_steal_pointer(&carrier);
}
