#include "remote/wire/carrier.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#define COMPLAINT_LIMIT 2048
#define READ_SIZE ((size_t)64 << 10)

void *carrier_new(const CarrierKind *kind, size_t size)
{
    Carrier *carrier = g_malloc0(size);
    *carrier = (Carrier){ kind, g_byte_array_new(), g_string_new(NULL) };
    return carrier;
}

void carrier_free(Carrier *carrier)
{
    carrier->kind->close(carrier);
    g_byte_array_unref(carrier->input);
    g_string_free(carrier->complaint, true);
    g_free(carrier);
}

void carrier_add_complaint(Carrier *carrier, const void *bytes, size_t size)
{
    g_string_append_len(carrier->complaint, bytes, size);
    if (carrier->complaint->len > COMPLAINT_LIMIT)
        g_string_erase(carrier->complaint, 0, carrier->complaint->len - COMPLAINT_LIMIT);
}

char *carrier_last_words(const Carrier *carrier)
{
    g_autofree char *words = g_utf8_make_valid(carrier->complaint->str, carrier->complaint->len);
    for (char *letter = words; *letter; letter++)
        if (g_ascii_iscntrl(*letter))
            *letter = ' ';
    return *g_strstrip(words) ? g_strdup_printf(" It said: \"%s\"", words) : g_strdup("");
}

enum { IN, OUT, COMPLAINTS };

typedef struct {
    Carrier carrier;
    int fds[CARRIER_FDS];
} Descriptors;

static void descriptors_watch(Carrier *carrier, bool sending, struct pollfd fds[CARRIER_FDS])
{
    const Descriptors *self = (Descriptors *)carrier;
    fds[IN] = (struct pollfd){ self->fds[IN], POLLIN };
    fds[OUT] = (struct pollfd){ sending ? self->fds[OUT] : -1, POLLOUT };
    fds[COMPLAINTS] = (struct pollfd){ self->fds[COMPLAINTS], POLLIN };
}

static bool is_end(ssize_t count)
{
    return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

static void descriptors_receive(Carrier *carrier, const struct pollfd fds[CARRIER_FDS])
{
    Descriptors *self = (Descriptors *)carrier;
    if (fds[IN].revents & ~POLLOUT) {
        size_t before = carrier->input->len;
        g_byte_array_set_size(carrier->input, before + READ_SIZE);
        ssize_t count = read(self->fds[IN], carrier->input->data + before, READ_SIZE);
        carrier->ended = is_end(count);
        g_byte_array_set_size(carrier->input, before + MAX(count, 0));
    }
    if (self->fds[COMPLAINTS] >= 0 && (fds[COMPLAINTS].revents || carrier->ended)) {
        char bytes[4 * COMPLAINT_LIMIT];
        ssize_t count = read(self->fds[COMPLAINTS], bytes, sizeof bytes);
        if (is_end(count))
            fd_clear(&self->fds[COMPLAINTS]);
        carrier_add_complaint(carrier, bytes, MAX(count, 0));
    }
}

/* Bytes that cannot be delivered are dropped: the end shows on the reading side, after what the other side said. */
static size_t descriptors_send(Carrier *carrier, const void *bytes, size_t size)
{
    int fd = ((Descriptors *)carrier)->fds[OUT];
    ssize_t count = send(fd, bytes, size, MSG_NOSIGNAL);
    if (count < 0 && errno == ENOTSOCK)
        count = write(fd, bytes, size);
    return is_end(count) ? size : (size_t)MAX(count, 0);
}

static void descriptors_close(Carrier *carrier)
{
    for (size_t i = 0; i < CARRIER_FDS; i++)
        fd_clear(&((Descriptors *)carrier)->fds[i]);
}

Carrier *carrier_from_fds(int in, int out, int complaints)
{
    static const CarrierKind kind = { descriptors_watch, descriptors_receive, descriptors_send, descriptors_close };
    Descriptors *self = carrier_new(&kind, sizeof *self);
    memcpy(self->fds, (int[]){ in, out, complaints }, sizeof self->fds);
    for (size_t i = 0; i < CARRIER_FDS; i++)
        if (self->fds[i] >= 0)
            fcntl(self->fds[i], F_SETFL, fcntl(self->fds[i], F_GETFL) | O_NONBLOCK);
    return &self->carrier;
}

bool socket_pair(int *ret_one, int *ret_other)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    *ret_one = ends[0];
    *ret_other = ends[1];
    return true;
}
