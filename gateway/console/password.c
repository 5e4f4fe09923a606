#include "gateway/console/password.h"

#include "base/digest.h"

#include <crypt.h>

#define PASSWORD_FACT "owner_password"
/* 64 MiB for each hash. */
#define YESCRYPT_COST 7

/* `setting` is a salt, or a hash that holds one. */
static char *hash_password(const char *password, const char *setting, GError **error)
{
    /* One at a time, so that a flood of logins cannot use up the memory. */
    static GMutex lock;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    /* A phone and a terminal may spell the same accented letter differently. */
    g_autofree char *normal = g_utf8_normalize(password, -1, G_NORMALIZE_NFC);
    g_autofree struct crypt_data *work = g_new0(struct crypt_data, 1);
    const char *hash = setting && normal ? crypt_rn(normal, setting, work, sizeof *work) : NULL;
    return hash ? g_strdup(hash) : fail_errno_null(error, "Cannot hash the password");
}

bool password_set(Gateway *gateway, const char *password, GError **error)
{
    if (g_utf8_strlen(password, -1) < PASSWORD_LEAST_CHARACTERS || strlen(password) > PASSWORD_MOST_BYTES)
        return fail(error, JISR_ERROR_INVALID, "A password needs at least %d characters, and at most %d bytes.",
                    PASSWORD_LEAST_CHARACTERS, PASSWORD_MOST_BYTES);
    g_autofree char *salt = crypt_gensalt_ra("$y$", YESCRYPT_COST, NULL, 0);
    g_autofree char *hash = hash_password(password, salt, error);
    g_autoptr(DbTransaction) transaction = hash ? db_begin(gateway->db, DB_SYNCED, error) : NULL;
    return transaction && gateway_set_fact(gateway, PASSWORD_FACT, hash, error) &&
           db_run(gateway->db, error, "DELETE FROM cookies") &&
           db_run(gateway->db, error, "DELETE FROM login_attempts") && db_commit(transaction, error);
}

char *password_hash(Gateway *gateway, GError **error)
{
    g_autoptr(GError) local = NULL;
    char *hash = gateway_fact(gateway, PASSWORD_FACT, &local);
    if (local)
        g_propagate_error(error, g_steal_pointer(&local));
    else if (!hash)
        error_set(error, JISR_ERROR_REFUSED,
                  "No password is set, so nobody can sign in. Run `jisr password` on the gateway, then reload.");
    return hash;
}

bool password_exists(Gateway *gateway, GError **error)
{
    g_autofree char *hash = password_hash(gateway, error);
    return hash != NULL;
}

bool password_check(const char *stored, const char *password, GError **error)
{
    g_autofree char *hash = hash_password(strlen(password) > PASSWORD_MOST_BYTES ? "" : password, stored, error);
    return hash && (secret_equal(hash, stored) || fail(error, JISR_ERROR_DENIED, "That is not the password."));
}
