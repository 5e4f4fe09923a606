#include "remote/runner/service/service.h"

#include "base/fd.h"
#include "remote/runner/service/container.h"
#include "remote/runner/service/docker.h"
#include "remote/runner/service/survey.h"
#include "remote/runner/service/unit.h"

#include <sys/mman.h>

static GString *fetch_log(const Request *request, gint64 lines, gint64 since, GError **error)
{
    const char *unit = field_text_or(request->args, "unit", "");
    if (*unit)
        return unit_journal(request, unit, lines, since, error);
    json_auto_t *container = container_inspect(request, field_text(request->args, "container"), error);
    return container ? container_log(request, container, lines, since, error) : NULL;
}

int service_log_open(const Request *request, gint64 lines, gint64 since, GError **error)
{
    g_autoptr(GString) text = fetch_log(request, lines, since, error);
    if (!text)
        return -1;
    auto_fd int fd = memfd_create("log", MFD_CLOEXEC);
    if (fd >= 0 && fd_write_all(fd, text->str, text->len))
        return g_steal_fd(&fd);
    error_set_errno(error, "Cannot hold the log");
    return -1;
}

/* clang-format off */
const Op service_ops[] = {
    { "service_read", op_service_read },
    { "service_write", op_service_write, .writes = true },
    { "docker_read", op_docker_read },
    { "docker_write", op_docker_write, .writes = true },
    { "docker_run", op_docker_run, .writes = true },
    { 0 },
};
/* clang-format on */
