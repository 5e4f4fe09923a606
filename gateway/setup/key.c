#include "gateway/setup/key.h"

#include <libssh/libssh.h>

typedef struct ssh_key_struct Key;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Key, ssh_key_free)

/* Without it OpenSSL would ask for a passphrase on the terminal. */
static int give_no_passphrase(G_GNUC_UNUSED const char *prompt, G_GNUC_UNUSED char *buffer, G_GNUC_UNUSED size_t size,
                              G_GNUC_UNUSED int echo, G_GNUC_UNUSED int verify, G_GNUC_UNUSED void *data)
{
    return SSH_ERROR;
}

char *key_prepare(const char *path, GError **error)
{
    g_autoptr(Key) key = NULL;
    if (g_file_test(path, G_FILE_TEST_EXISTS)) {
        if (ssh_pki_import_privkey_file(path, NULL, give_no_passphrase, NULL, &key) != SSH_OK)
            return fail_null(error, JISR_ERROR_INVALID,
                             "%s is not a private key without a passphrase. Leave --key out to have one made.", path);
    } else if (ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, &key) != SSH_OK ||
               ssh_pki_export_privkey_file(key, NULL, NULL, NULL, path) != SSH_OK) {
        return fail_errno_null(error, "Cannot write a key to %s", path);
    }
    g_autofree char *encoded = NULL;
    if (ssh_pki_export_pubkey_base64(key, &encoded) != SSH_OK)
        return fail_null(error, JISR_ERROR_FAILED, "Cannot derive the public key of %s.", path);
    /* The runner needs no terminal and no forwarding. */
    return g_strdup_printf("restrict %s %s jisr", ssh_key_type_to_char(ssh_key_type(key)), encoded);
}
