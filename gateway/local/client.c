#include "gateway/local/client.h"

#include "base/fd.h"
#include "gateway/local/socket.h"
#include "gateway/tools/call.h"

#include <errno.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

bool become_owner_of(const char *state_dir, GError **error)
{
    struct stat status;
    if (geteuid() != 0 || stat(state_dir, &status) < 0 || status.st_uid == 0)
        return true;
    if (setgroups(0, NULL) < 0 || setgid(status.st_gid) < 0 || setuid(status.st_uid) < 0)
        return fail_errno(error, "Cannot become the account that owns %s", state_dir);
    return true;
}

bool local_connect_or_open(const Settings *settings, const char *socket, int *ret_fd, Gateway **ret_gateway,
                           GError **error)
{
    Deadline patience = deadline_in(CALL_SECONDS + 10);
    for (;;) {
        *ret_fd = socket_connect(settings->state_dir, socket);
        if (*ret_fd >= 0)
            return true;
        if (errno == EACCES)
            return fail(error, JISR_ERROR_DENIED, "This account may not use %s/%s. Run this as the gateway's account.",
                        settings->state_dir, socket);
        if (!become_owner_of(settings->state_dir, error))
            return false;

        g_autoptr(GError) failure = NULL;
        *ret_gateway = gateway_open(settings, &failure);
        if (*ret_gateway)
            return true;
        if (!error_is(failure, JISR_ERROR_CONFLICT) || !deadline_check(&patience, NULL))
            return fail_with(error, &failure);
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    }
}

json_t *local_ask(const Settings *settings, const LocalService *service, json_t *message, GError **error)
{
    auto_fd int fd = -1;
    g_autoptr(Gateway) gateway = NULL;
    if (!local_connect_or_open(settings, service->socket, &fd, &gateway, error))
        return NULL;
    if (gateway)
        return service->answer(&(LocalPeer){ gateway, -1 }, message);

    g_autoptr(MessageReader) reader = message_reader_new(fd);
    /* A gateway that would not take the message may have said why. */
    if (!socket_send(fd, message))
        shutdown(fd, SHUT_WR);
    json_t *answer = message_reader_next(reader, NULL);
    return answer
               ?: fail_null(error, JISR_ERROR_OUTCOME_UNKNOWN,
                            "The gateway closed the connection without an answer. Check its log, and what was done.");
}
