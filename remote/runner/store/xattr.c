#include "remote/runner/store/xattr.h"

#include "remote/runner/store/disk.h"

#include <errno.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#define ACCESS_ACL "system.posix_acl_access"
#define SELINUX_LABEL "security.selinux"

/* The kernel derives these from the content, so a copy would be wrong. */
static const char *const derived[] = { "security.ima", "security.evm", NULL };

static void blank_mode_bits(guint8 *acl, size_t size)
{
    struct posix_acl_xattr_entry entry;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, acl + at, sizeof entry);
        if (GUINT16_FROM_LE(entry.e_tag) & (ACL_USER_OBJ | ACL_MASK | ACL_OTHER))
            entry.e_perm = 0;
        memcpy(acl + at, &entry, sizeof entry);
    }
}

static int compare_pairs(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool xattrs_read(int fd, char **ret_xattrs)
{
    FdPath path = fd_path(fd);
    ssize_t size = listxattr(path.text, NULL, 0);
    *ret_xattrs = NULL;
    if (size <= 0)
        return size == 0 || errno == EOPNOTSUPP;

    g_autofree char *names = g_malloc(XATTR_LIST_MAX);
    g_autofree guint8 *value = g_malloc(XATTR_SIZE_MAX);
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    size = listxattr(path.text, names, XATTR_LIST_MAX);
    if (size < 0)
        return false;
    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        if (g_strv_contains(derived, name))
            continue;
        ssize_t length = getxattr(path.text, name, value, XATTR_SIZE_MAX);
        if (length < 0)
            return false;
        if (g_str_equal(name, ACCESS_ACL))
            blank_mode_bits(value, length);
        g_autofree char *escaped = g_uri_escape_string(name, NULL, false);
        g_autofree char *encoded = g_base64_encode(value, length);
        g_ptr_array_add(pairs, g_strconcat(escaped, "=", encoded, NULL));
    }
    g_ptr_array_sort(pairs, compare_pairs);
    g_ptr_array_add(pairs, NULL);
    *ret_xattrs = pairs->len > 1 ? g_strjoinv(",", (char **)pairs->pdata) : NULL;
    return true;
}

static char *name_of(const char *pair)
{
    return g_uri_unescape_segment(pair, strchrnul(pair, '='), NULL) ?: g_strdup("");
}

static bool set_pair(const FdPath *path, const char *pair)
{
    g_autofree char *name = name_of(pair);
    size_t size = 0;
    g_autofree guint8 *value = g_base64_decode((strchr(pair, '=') ?: "=") + 1, &size);
    return setxattr(path->text, name, value, size, 0) == 0;
}

bool xattrs_write(int fd, const char *xattrs)
{
    g_autofree char *present = NULL;
    if (!xattrs_read(fd, &present))
        return false;
    FdPath path = fd_path(fd);
    g_auto(GStrv) had = g_strsplit(present ?: "", ",", -1);
    g_auto(GStrv) wanted = g_strsplit(xattrs ?: "", ",", -1);
    for (char **pair = had; *pair; pair++) {
        g_autofree char *name = name_of(*pair);
        /* A label can be replaced, but never removed. */
        if (!g_strv_contains((const char *const *)wanted, *pair) && !g_str_equal(name, SELINUX_LABEL) &&
            removexattr(path.text, name) < 0)
            return false;
    }
    /* The ACL takes the owner's write permission away until the mode is set, and user attributes need that. */
    const char *acl = NULL;
    for (char **pair = wanted; *pair; pair++) {
        if (g_strv_contains((const char *const *)had, *pair))
            continue;
        if (g_str_has_prefix(*pair, ACCESS_ACL "="))
            acl = *pair;
        else if (!set_pair(&path, *pair))
            return false;
    }
    return !acl || set_pair(&path, acl);
}
