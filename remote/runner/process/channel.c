#include "remote/runner/process/channel.h"

#include "base/fd.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    size_t head, body;
} Sizes;

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} Rights;

static bool send_all(int channel, struct msghdr *message)
{
    while (message->msg_iovlen > 0) {
        ssize_t count = TEMP_FAILURE_RETRY(sendmsg(channel, message, MSG_NOSIGNAL));
        if (count < 0)
            return false;
        message->msg_control = NULL;
        message->msg_controllen = 0;
        for (; message->msg_iovlen > 0 && (size_t)count >= message->msg_iov->iov_len; message->msg_iovlen--)
            count -= (ssize_t)(message->msg_iov++)->iov_len;
        if (message->msg_iovlen > 0)
            *message->msg_iov =
                (struct iovec){ (char *)message->msg_iov->iov_base + count, message->msg_iov->iov_len - count };
    }
    return true;
}

bool channel_send(int channel, const json_t *head, GBytes *body, int fd)
{
    g_autofree char *text = json_encode(head);
    Sizes sizes = { strlen(text), body ? g_bytes_get_size(body) : 0 };
    struct iovec pieces[] = {
        { &sizes, sizeof sizes },
        { text, sizes.head },
        { body ? (void *)g_bytes_get_data(body, NULL) : NULL, sizes.body },
    };
    struct msghdr message = { .msg_iov = pieces, .msg_iovlen = G_N_ELEMENTS(pieces) };
    Rights rights = { .space = { 0 } };
    if (fd >= 0) {
        rights.header =
            (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS };
        memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
        message.msg_control = &rights;
        message.msg_controllen = sizeof rights;
    }
    return send_all(channel, &message);
}

static bool receive_all(int channel, char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(channel, bytes + done, size - done));
        if (count <= 0)
            return false;
        done += count;
    }
    return true;
}

bool channel_receive(int channel, Message *ret_message, int *ret_fd)
{
    Sizes sizes;
    Rights rights;
    struct msghdr message = { .msg_iov = &(struct iovec){ &sizes, sizeof sizes },
                              .msg_iovlen = 1,
                              .msg_control = &rights,
                              .msg_controllen = sizeof rights };
    if (TEMP_FAILURE_RETRY(recvmsg(channel, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC)) != sizeof sizes)
        return false;
    auto_fd int fd = -1;
    if (CMSG_FIRSTHDR(&message))
        memcpy(&fd, CMSG_DATA(&rights.header), sizeof fd);
    if (sizes.head > MESSAGE_HEAD_LIMIT || sizes.body > MESSAGE_BODY_LIMIT)
        return false;

    size_t size = sizes.head + sizes.body;
    char *bytes = g_malloc(size + 1);
    g_autoptr(GBytes) whole = g_bytes_new_take(bytes, size);
    json_t *head = receive_all(channel, bytes, size) ? json_decode(bytes, sizes.head, NULL) : NULL;
    if (!head)
        return false;
    *ret_message = (Message){ head, g_bytes_new_from_bytes(whole, sizes.head, sizes.body) };
    if (ret_fd)
        *ret_fd = g_steal_fd(&fd);
    return true;
}
