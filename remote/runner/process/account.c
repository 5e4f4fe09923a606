#include "remote/runner/process/account.h"

#include "remote/runner/roster.h"

#include <grp.h>
#include <unistd.h>

#define NO_GROUP 65534

/* By `name`, or else by account->uid. */
static bool read_entry(Account *account, const char *name)
{
    g_autoptr(GArray) users = roster_read(ROSTER_USERS);
    const RosterEntry *entry = name ? roster_by_name(users, name) : roster_by_id(users, account->uid);
    gid_t gid = 0;
    if (!entry || !roster_parse_id(entry->primary_group, &gid))
        return false;
    *account = (Account){ entry->id, gid, NULL, g_strdup(entry->name), g_strdup(entry->home) };
    return true;
}

static GArray *read_groups(const Account *account)
{
    GArray *groups = g_array_new(false, false, sizeof(gid_t));
    g_array_append_val(groups, account->gid);
    g_autoptr(GArray) all = roster_read(ROSTER_GROUPS);
    for (guint i = 0; i < all->len; i++) {
        const RosterEntry *entry = &g_array_index(all, RosterEntry, i);
        g_auto(GStrv) members = g_strsplit(entry->members, ",", -1);
        if (entry->id != account->gid && g_strv_contains((const char *const *)members, account->name))
            g_array_append_val(groups, entry->id);
    }
    return groups;
}

Account *account_find(const char *user, GError **error)
{
    g_autoptr(Account) account = g_new(Account, 1);
    *account = (Account){ geteuid(), user ? NO_GROUP : getegid() };
    g_auto(GStrv) parts = user && *user ? g_strsplit(user, ":", 2) : NULL;
    const char *name = parts && !roster_parse_id(parts[0], &account->uid) ? parts[0] : NULL;
    bool listed = read_entry(account, name);
    if ((name && !listed) || (parts && parts[1] && !roster_parse_id(parts[1], &account->gid)))
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "/etc/passwd has no account \"%s\". Give a name from that file, or numbers as UID:GID.", user);
    if (!listed) {
        account->name = g_strdup_printf("%u", account->uid);
        account->home = g_strdup("/");
    }
    if (account->uid == geteuid())
        return g_steal_pointer(&account);
    if (geteuid() != 0)
        return fail_null(error, JISR_ERROR_REFUSED,
                         "Only root can run a command as %s, and Jisr is not root on this host. Leave `user` out, or "
                         "ask the owner to set this host's RUN_AS.",
                         account->name);
    account->groups = read_groups(account);
    return g_steal_pointer(&account);
}

void account_free(Account *account)
{
    if (!account)
        return;
    g_clear_pointer(&account->groups, g_array_unref);
    g_free(account->name);
    g_free(account->home);
    g_free(account);
}

bool account_become(const Account *account, GError **error)
{
    if (account_is_own(account) ||
        (setgroups(account->groups->len, (const gid_t *)(void *)account->groups->data) == 0 &&
         setgid(account->gid) == 0 && setuid(account->uid) == 0))
        return true;
    return fail_errno(error, "Cannot become %s", account->name);
}
