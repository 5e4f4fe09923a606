/* A static program must not load the host's shared objects, which glibc would do to look up an account. GLib and
 * SQLite refer to such functions, so the linker sends them here (mk/runners.mk), where they find nothing. */
#include <errno.h>
#include <stddef.h>

void *absent_pointer(void);
int absent_status(void);

void *absent_pointer(void)
{
    errno = ENOSYS;
    return NULL;
}

int absent_status(void)
{
    return ENOSYS;
}
