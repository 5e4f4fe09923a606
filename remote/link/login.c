#include "remote/link/login.h"

#include "base/fd.h"
#include "remote/link/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BOM "\xef\xbb\xbf"
#define SECRET_FILE_LIMIT ((size_t)64 << 10)
/* AES-GCM first: with the processor's help it is several times as fast as libssh's first choice. */
#define CIPHERS \
    "aes128-gcm@openssh.com,aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr,aes192-ctr,aes128-ctr"

typedef struct ssh_key_struct SshKey;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SshKey, ssh_key_free)

bool login_wait(ssh_session session, const Deadline *deadline)
{
    short events = POLLIN | (ssh_get_status(session) & SSH_WRITE_PENDING ? POLLOUT : 0);
    return ssh_get_fd(session) >= 0 && deadline_poll(deadline, ssh_get_fd(session), events, NULL);
}

static char *fingerprint_of(ssh_key key)
{
    unsigned char *hash = NULL;
    size_t size = 0;
    if (ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &size) != SSH_OK)
        return NULL;
    char *fingerprint = ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size);
    ssh_clean_pubkey_hash(&hash);
    return fingerprint;
}

static char *known_hosts_path(const Dial *dial)
{
    return g_strdup(dial->config->ssh_known_hosts) ?: g_build_filename(g_get_home_dir(), ".ssh/known_hosts", NULL);
}

/* The fingerprints that the file lists for the server. libssh skips lines marked @revoked, so they are read here. */
static GPtrArray *known_fingerprints(const char *path, const Login *login, bool revoked)
{
    GPtrArray *fingerprints = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *content = NULL;
    g_autofree char *host = g_ascii_strdown(login->host, -1);
    g_autofree char *name = login->port == 22 ? g_strdup(host) : g_strdup_printf("[%s]:%d", host, login->port);
    g_auto(GStrv) lines = g_strsplit(g_file_get_contents(path, &content, NULL, NULL) ? content : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *text = g_strstrip(g_strdelimit(*line, "\t", ' '));
        struct ssh_knownhosts_entry *entry = NULL;
        if (!*text || *text == '#' || g_str_has_prefix(text, "@revoked ") != revoked ||
            ssh_known_hosts_parse_line(revoked ? NULL : name, revoked ? strchr(text, ' ') : text, &entry) != SSH_OK)
            continue;
        g_ptr_array_add(fingerprints, fingerprint_of(entry->publickey));
        ssh_knownhosts_entry_free(entry);
    }
    g_ptr_array_add(fingerprints, NULL);
    return fingerprints;
}

static bool refuse_host_key(const Dial *dial, const Login *login, const char *offered, const char *source,
                            const char *expected, GError **error)
{
    return fail(error, JISR_ERROR_UNREACHABLE,
                "The host key of %s port %d is not the expected one, so Jisr did not log in. The server offers %s, "
                "and %s has %s. Someone may be intercepting the connection. If the server was reinstalled, the owner "
                "can compare the key on its console (ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub) and set %s_%s.",
                login->host, login->port, offered, source, expected, dial->prefix, login->pin_setting);
}

static char *offered_key(const Login *login, ssh_session session, GError **error)
{
    g_autoptr(SshKey) key = NULL;
    char *offered = ssh_get_server_publickey(session, &key) == SSH_OK ? fingerprint_of(key) : NULL;
    return offered
               ?: fail_null(error, JISR_ERROR_UNREACHABLE, "%s port %d showed no host key.", login->host, login->port);
}

static bool verify_host_key(const Dial *dial, const Login *login, ssh_session session, GError **error)
{
    g_autofree char *offered = offered_key(login, session, error);
    if (!offered)
        return false;
    g_autofree char *setting = g_strdup_printf("%s_%s", dial->prefix, login->pin_setting);
    if (login->pin)
        return g_str_equal(login->pin, offered) || refuse_host_key(dial, login, offered, setting, login->pin, error);

    g_autofree char *path = known_hosts_path(dial);
    g_autoptr(GPtrArray) revoked = known_fingerprints(path, login, true);
    if (g_strv_contains((const char *const *)revoked->pdata, offered))
        return fail(
            error, JISR_ERROR_UNREACHABLE,
            "The host key of %s port %d, %s, is revoked in %s, so Jisr did not log in. Give the server a new key.",
            login->host, login->port, offered, path);
    if (ssh_session_is_known_server(session) == SSH_KNOWN_HOSTS_OK)
        return true;
    g_autoptr(GPtrArray) known = known_fingerprints(path, login, false);
    if (known->pdata[0])
        return refuse_host_key(dial, login, offered, path, known->pdata[0], error);
    return fail(error, JISR_ERROR_UNREACHABLE,
                "The host key of %s port %d is not known, so Jisr did not log in. The owner can compare it on the "
                "server's console (ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub) and then set %s=%s",
                login->host, login->port, setting, offered);
}

/* The file's text as an editor may have saved it, less the byte order mark and the carriage returns. */
static char *read_secret(const char *path, GError **error)
{
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    GBytes *content = fd < 0 ? NULL : fd_read_all(fd, SECRET_FILE_LIMIT);
    if (!content)
        return fail_null(error, JISR_ERROR_UNREACHABLE, "Cannot read %s: %s.", path, g_strerror(errno));
    size_t size = 0;
    g_autofree char *bytes = g_bytes_unref_to_data(content, &size);
    char *text = g_malloc0(size + 1);
    for (size_t i = size && g_str_has_prefix(bytes, BOM) ? strlen(BOM) : 0, kept = 0; i < size; i++)
        if (bytes[i] != '\r')
            text[kept++] = bytes[i];
    if (size)
        explicit_bzero(bytes, size);
    return text;
}

static void secret_free(char **secret)
{
    if (*secret)
        explicit_bzero(*secret, strlen(*secret));
    g_free(*secret);
}
#define auto_secret __attribute__((cleanup(secret_free)))

/* Stands where OpenSSL would prompt on the terminal. */
static int note_encrypted(const char *prompt G_GNUC_UNUSED, char *buffer G_GNUC_UNUSED, size_t size G_GNUC_UNUSED,
                          int echo G_GNUC_UNUSED, int verify G_GNUC_UNUSED, void *encrypted)
{
    *(bool *)encrypted = true;
    return SSH_ERROR;
}

static ssh_key load_key(const Dial *dial, GError **error)
{
    const RemoteConfig *config = dial->config;
    auto_secret char *text = read_secret(config->ssh_key, error);
    auto_secret char *passphrase = NULL;
    if (!text || (config->ssh_passphrase_file && !(passphrase = read_secret(config->ssh_passphrase_file, error))))
        return NULL;
    if (passphrase)
        passphrase[strcspn(passphrase, "\n")] = '\0';
    const char *pem = strstr(text, "-----BEGIN") ?: text;

    ssh_key key = NULL;
    bool encrypted = false;
    if (ssh_pki_import_privkey_base64(pem, NULL, note_encrypted, &encrypted, &key) == SSH_OK)
        return key;
    if (!encrypted)
        return fail_null(error, JISR_ERROR_UNREACHABLE,
                         "%s is not a private SSH key. Set %s_SSH_KEY to the file without \".pub\".", config->ssh_key,
                         dial->prefix);
    if (!passphrase)
        return fail_null(error, JISR_ERROR_UNREACHABLE,
                         "The key %s has a passphrase. Put it in a file and set %s_SSH_PASSPHRASE_FILE, or add the key "
                         "to an ssh-agent and start Jisr with its SSH_AUTH_SOCK.",
                         config->ssh_key, dial->prefix);
    if (ssh_pki_import_privkey_base64(pem, passphrase, note_encrypted, &encrypted, &key) == SSH_OK)
        return key;
    return fail_null(error, JISR_ERROR_UNREACHABLE, "The passphrase in %s (%s_SSH_PASSPHRASE_FILE) does not open %s.",
                     config->ssh_passphrase_file, dial->prefix, config->ssh_key);
}

/* With no key, tries those of the agent. */
static int offer(ssh_session session, ssh_key key, const Deadline *deadline)
{
    int result = SSH_AUTH_AGAIN;
    do
        result = key ? ssh_userauth_publickey(session, NULL, key) : ssh_userauth_agent(session, NULL);
    while (result == SSH_AUTH_AGAIN && login_wait(session, deadline));
    return result;
}

/* An agent that cannot be used counts as one with no keys, and `ret_trouble` says why. */
static int offer_agent(const Dial *dial, ssh_session session, const char *path, GError **ret_trouble)
{
    Deadline deadline = dial_step(dial);
    Agent *agent = agent_attach(session, path, &deadline);
    const char *why = agent ? "no answer" : g_strerror(errno);
    int result = agent ? offer(session, NULL, &deadline) : SSH_AUTH_DENIED;
    if (agent && (agent_detach(agent) || result == SSH_AUTH_AGAIN || result == SSH_AUTH_SUCCESS))
        return result;
    error_set(ret_trouble, JISR_ERROR_UNREACHABLE,
              "The ssh-agent at %s cannot be used (%s). Unlock or restart it, or set %s_SSH_KEY to a key that the "
              "server accepts.",
              path, why, dial->prefix);
    return SSH_AUTH_DENIED;
}

/* `result` is what the last offer met. */
static bool refuse_login(const Dial *dial, const Login *login, ssh_session session, int result, GError **error)
{
    const char *path = dial->config->ssh_key;
    if (result == SSH_AUTH_AGAIN || !ssh_is_connected(session))
        return fail(error, JISR_ERROR_UNREACHABLE,
                    "%s port %d stopped answering during the login (%s). See the server's log; if the ssh-agent holds "
                    "many keys, set %s_SSH_KEY to the right one.",
                    login->host, login->port, result == SSH_AUTH_AGAIN ? "no answer" : ssh_get_error(session),
                    dial->prefix);
    if (result == SSH_AUTH_PARTIAL)
        return fail(error, JISR_ERROR_UNREACHABLE,
                    "%s port %d accepted the key but wants a password or a code too, which Jisr cannot give. Set "
                    "\"AuthenticationMethods publickey\" for the account %s in sshd_config.",
                    login->host, login->port, login->user);
    return fail(error, JISR_ERROR_UNREACHABLE,
                "%s port %d did not accept %s for the account %s. Add the public key to that account's "
                "~/.ssh/authorized_keys, and check %s_SSH_USER and %s_SSH_KEY.",
                login->host, login->port, path ?: "any key of the ssh-agent", login->user, dial->prefix, dial->prefix);
}

static bool authenticate(const Dial *dial, const Login *login, ssh_session session, GError **error)
{
    const char *path = dial->config->ssh_key;
    const char *agent = g_getenv("SSH_AUTH_SOCK") ?: "";
    if (!path && !*agent)
        return fail(error, JISR_ERROR_UNREACHABLE,
                    "There is no SSH key to log in with. Set BRIDGE_SSH_KEY or %s_SSH_KEY to a private key's file.",
                    dial->prefix);
    g_autoptr(GError) unusable = NULL;
    g_autoptr(GError) trouble = NULL;
    g_autoptr(SshKey) key = path ? load_key(dial, &unusable) : NULL;
    Deadline deadline = dial_step(dial);
    int result = key ? offer(session, key, &deadline) : SSH_AUTH_DENIED;
    if (*agent && result == SSH_AUTH_DENIED)
        result = offer_agent(dial, session, agent, &trouble);
    if (result == SSH_AUTH_SUCCESS)
        return true;
    if (trouble && !path)
        return fail_with(error, &trouble);

    g_autoptr(GError) why = result == SSH_AUTH_DENIED ? g_steal_pointer(&unusable) : NULL;
    if (!why)
        refuse_login(dial, login, session, result, &why);
    return fail(error, JISR_ERROR_UNREACHABLE, "%s%s%s", why->message, trouble ? " " : "",
                trouble ? trouble->message : "");
}

static bool configure(const Dial *dial, const Login *login, ssh_session session)
{
    /* libssh asks for the kinds of host key that known_hosts lists, which must not sway a pinned host. */
    g_autofree char *known_hosts = login->pin ? g_strdup("/dev/null") : known_hosts_path(dial);
    const struct {
        enum ssh_options_e option;
        const void *value;
    } options[] = {
        { SSH_OPTIONS_PROCESS_CONFIG, &(bool){ false } },
        { SSH_OPTIONS_HOST, login->host },
        { SSH_OPTIONS_PORT, &login->port },
        { SSH_OPTIONS_USER, login->user },
        { SSH_OPTIONS_KNOWNHOSTS, known_hosts },
        { SSH_OPTIONS_GLOBAL_KNOWNHOSTS, login->pin ? "/dev/null" : "/etc/ssh/ssh_known_hosts" },
        { SSH_OPTIONS_STRICTHOSTKEYCHECK, &(int){ 1 } },
        { SSH_OPTIONS_CIPHERS_C_S, CIPHERS },
        { SSH_OPTIONS_CIPHERS_S_C, CIPHERS },
        { SSH_OPTIONS_TIMEOUT, &(long){ dial->patience } },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (ssh_options_set(session, options[i].option, options[i].value) < 0)
            return false;
    return true;
}

static ssh_session shake_hands(const Dial *dial, const Login *login, int fd, GError **error)
{
    auto_fd int socket = fd;
    g_autoptr(SshSession) session = ssh_new();
    if (!session || !configure(dial, login, session) || ssh_options_set(session, SSH_OPTIONS_FD, &socket) < 0)
        return fail_null(error, JISR_ERROR_UNREACHABLE, "\"%s@%s\" is not a valid SSH account and host.", login->user,
                         login->host);
    fcntl(g_steal_fd(&socket), F_SETFL, O_NONBLOCK);
    ssh_set_blocking(session, false);

    Deadline deadline = dial_step(dial);
    int result = SSH_AGAIN;
    while ((result = ssh_connect(session)) == SSH_AGAIN && login_wait(session, &deadline))
        continue;
    if (result != SSH_OK)
        return fail_null(error, JISR_ERROR_UNREACHABLE,
                         "%s port %d did not complete an SSH handshake (%s). Check that sshd is running on that port.",
                         login->host, login->port, result == SSH_AGAIN ? "no answer" : ssh_get_error(session));
    return g_steal_pointer(&session);
}

ssh_session login_start(const Dial *dial, const Login *login, int fd, GError **error)
{
    g_autoptr(SshSession) session = shake_hands(dial, login, fd, error);
    if (!session || !verify_host_key(dial, login, session, error) || !authenticate(dial, login, session, error))
        return NULL;
    return g_steal_pointer(&session);
}

char *login_offered_key(const Dial *dial, const Login *login, int fd, GError **error)
{
    g_autoptr(SshSession) session = shake_hands(dial, login, fd, error);
    return session ? offered_key(login, session, error) : NULL;
}
