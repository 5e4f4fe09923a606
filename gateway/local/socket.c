#include "gateway/local/socket.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define READ_SIZE 65536

/* Goes through the folder's descriptor, because a socket's address has room for only 107 bytes of path. */
static int open_socket(const char *state_dir, const char *name, bool listening)
{
    auto_fd int folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    auto_fd int fd = folder < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name);
    if (!listening)
        return connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? g_steal_fd(&fd) : -1;
    if (unlinkat(folder, name, 0) < 0 && errno != ENOENT)
        return -1;
    return bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0 ? g_steal_fd(&fd)
                                                                                                    : -1;
}

int socket_listen(const char *state_dir, const char *name)
{
    return open_socket(state_dir, name, true);
}

int socket_connect(const char *state_dir, const char *name)
{
    return open_socket(state_dir, name, false);
}

bool socket_send(int fd, const json_t *message)
{
    g_autoptr(GString) line = g_string_sized_new(1024);
    json_encode_to(line, message);
    g_string_append_c(line, '\n');
    return fd_write_all(fd, line->str, line->len);
}

struct MessageReader {
    int fd;
    size_t start, end; /* of the bytes not yet taken */
    char buffer[READ_SIZE];
};

MessageReader *message_reader_new(int fd)
{
    MessageReader *reader = g_new(MessageReader, 1);
    reader->fd = fd;
    reader->start = reader->end = 0;
    return reader;
}

void message_reader_free(MessageReader *reader)
{
    g_free(reader);
}

/* Returns the length of the whole line, of which `line` keeps no more than the limit. 0 is the end. */
static size_t read_line(MessageReader *reader, GString *line)
{
    size_t length = 0;
    for (const char *newline = NULL; !newline;) {
        if (reader->start == reader->end) {
            ssize_t count = TEMP_FAILURE_RETRY(read(reader->fd, reader->buffer, sizeof reader->buffer));
            if (count <= 0)
                break;
            reader->start = 0;
            reader->end = count;
        }
        const char *piece = reader->buffer + reader->start;
        newline = memchr(piece, '\n', reader->end - reader->start);
        size_t size = newline ? (size_t)(newline - piece) + 1 : reader->end - reader->start;
        reader->start += size;
        length += size;
        if (length <= (size_t)LINE_LIMIT_MIB << 20)
            g_string_append_len(line, piece, size);
    }
    return length;
}

json_t *message_reader_next(MessageReader *reader, GError **error)
{
    for (;;) {
        g_autoptr(GString) line = g_string_new(NULL);
        size_t length = read_line(reader, line);
        if (length == 0)
            return NULL;
        if (length > line->len)
            return fail_null(error, JISR_ERROR_TOO_LARGE, "A message may hold at most %d MiB. Send less at once.",
                             LINE_LIMIT_MIB);
        if (strspn(line->str, " \t\r\n") < line->len)
            return json_decode_bounded(line->str, line->len, error);
    }
}
