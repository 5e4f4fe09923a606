/* A file's extended attributes, ACLs among them, as one comparable word: sorted NAME=BASE64 pairs joined by commas.
 * `fd` may be an O_PATH descriptor. On failure errno says why. */
#pragma once
#include <stdbool.h>

/* NULL stands for none. The parts of an ACL that only mirror the mode are left out. */
bool xattrs_read(int fd, char **ret_xattrs);

/* Makes them exactly these. Set the mode afterwards, which completes the ACL. */
bool xattrs_write(int fd, const char *xattrs);
