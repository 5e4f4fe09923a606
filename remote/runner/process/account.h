/* The account that a command runs as. */
#pragma once
#include "base/error.h"

#include <sys/types.h>

typedef struct {
    uid_t uid;
    gid_t gid;
    GArray *groups; /* of gid_t; NULL for the account that this process already has */
    char *name, *home;
} Account;

/* `user` is a name, UID or UID:GID, and a number needs no entry. NULL is this process's own account.
 * Fails with JISR_ERROR_NOT_FOUND, or JISR_ERROR_REFUSED if this process could not become it. */
Account *account_find(const char *user, GError **error);
void account_free(Account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Account, account_free)

static inline bool account_is_own(const Account *account)
{
    return !account->groups;
}

/* For good. */
bool account_become(const Account *account, GError **error);
