#include "remote/runner/access/lists.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* clang-format off */
static const char *const built_in[] = {
    /* Environment files */
    ".env*", "*.env", "!.env.example",
    /* Keys */
    "*.pem", "*.key", "*.p12", "*.pfx", "*.secret", "*.jks", "*.keystore", "*.ppk", ".gnupg",
    "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "!id_*.pub", "ssh_host_*_key", ".ssh",
    /* History, which holds every secret that was ever committed or typed */
    ".git", ".*_history",
    /* The same in a bare repository, whose hooks stay open. Capistrano and Deployer call theirs "repo". */
    "**/*.git/objects/", "**/*.git/config", "**/repo/objects/pack/", "**/repo/objects/[0-9a-f][0-9a-f]/",
    "**/repo/config", "!**/repo/config/",
    /* Credentials, and their compiled copies */
    "wp-config*", "**/bootstrap/cache/config.php", "**/app/etc/env.php", "auth.json", ".git-credentials", ".my.cnf",
    ".mylogin.cnf", ".pgpass", ".netrc", ".npmrc", ".pypirc", ".htpasswd", ".aws", "**/.docker/config.json",
    "**/.kube/config",
    /* Translations of the login page, whose "password" is only a word */
    "!**/lang/**/auth.json", "!**/locales/**/auth.json", "!**/i18n/**/auth.json",
    /* Copies that editors and people leave */
    "..env*", "#.env*", ".wp-config*", "#wp-config*", "*.pem~", "*.key~", "*.pem.bak", "*.key.bak", "*.pem.old",
    "*.key.old",
    /* Sessions */
    "**/framework/sessions/", "**/var/sessions/", "**/var/session/", "**/tmp/sessions/", "**/writable/session/",
    "**/php/sessions/", "**/php/session/", "sess_??????????????????????*",
};
/* clang-format on */

Patterns *list_built_in(void)
{
    Patterns *patterns = patterns_new(PATTERNS_ANY_CASE);
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++) {
        g_autofree char *line = g_strconcat(built_in[i][0] == '#' ? "\\" : "", built_in[i], NULL);
        patterns_add(patterns, line);
    }
    return patterns;
}

static Patterns *from_setting(const json_t *entries, bool any_depth)
{
    Patterns *patterns = patterns_new(PATTERNS_ANY_CASE);
    FOR_TEXT(entry, entries) {
        if (g_str_has_prefix(entry, "table:"))
            continue;
        const char *sign = entry[0] == '!' ? "!" : "";
        const char *body = entry + strlen(sign);
        body += g_str_has_prefix(body, "./");
        const char *slash = strchr(body, '/');
        bool deepen = any_depth && slash && slash != body && slash[1];
        g_autofree char *line = g_strconcat(sign, deepen ? "**/" : "", body, NULL);
        patterns_add(patterns, line);
    }
    return patterns;
}

/* A root often holds several applications or releases, so "config/secrets.yml" hides that file in each. */
Patterns *list_to_hide(const json_t *entries)
{
    return from_setting(entries, true);
}

Patterns *list_to_show(const json_t *entries)
{
    return from_setting(entries, false);
}

/* The line without the indent, quotes and closing comment that git would take for part of a name. */
static char *plain_form(const char *line)
{
    g_autofree char *text = g_strstrip(g_strdup(line));
    char *comment = strstr(text, " #") ?: strstr(text, "\t#");
    if (comment)
        *comment = '\0';
    size_t size = strlen(g_strchomp(text));
    bool quoted = size >= 2 && strchr("\"'", text[0]) && text[size - 1] == text[0];
    char *plain = g_strndup(text + quoted, size - 2 * quoted);
    for (char *at = plain; (at = strchr(at, '\\')); at++)
        if (!at[1] || g_ascii_isalnum(at[1]) || strchr("._*", at[1]))
            *at = '/';
    return plain;
}

/* A line that git would read as matching nothing still shows what its writer wanted hidden, so that is hidden too. */
static void add_as_meant(Patterns *patterns, const char *line, const char *folder)
{
    patterns_add(patterns, line);
    g_autofree char *plain = plain_form(line);
    const char *meant = plain + g_str_has_prefix(plain, "./");
    if (folder[1] && meant[0] == '/' && path_within(meant, folder))
        meant += strlen(folder);
    if (!g_str_equal(meant, line))
        patterns_add(patterns, meant);
    if (g_str_is_ascii(meant))
        return;
    /* Patterns ignore the case of ASCII letters only, and editors differ in how they store an accent. */
    g_autofree char *lower = g_utf8_strdown(meant, -1);
    for (GNormalizeMode mode = G_NORMALIZE_NFD; mode <= G_NORMALIZE_NFC; mode++) {
        g_autofree char *normal = g_utf8_normalize(meant, -1, mode);
        g_autofree char *normal_lower = g_utf8_normalize(lower, -1, mode);
        patterns_add(patterns, normal);
        patterns_add(patterns, normal_lower);
    }
}

static GBytes *read_regular(const char *path)
{
    auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status.st_mode) ? fd_read_all(fd, IGNORE_FILE_LIMIT) : NULL;
}

Patterns *list_from_folder(const char *folder, GChecksum *checksum, GError **error)
{
    g_autoptr(Patterns) patterns = patterns_new(PATTERNS_ANY_CASE);
    g_autofree char *path = g_build_filename(folder, IGNORE_FILE, NULL);
    struct stat status;
    /* Nothing can be read in a folder that cannot be entered, so its list is not needed. */
    if (lstat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
        return g_steal_pointer(&patterns);

    g_autoptr(GBytes) content = read_regular(path);
    size_t size = 0;
    const char *text = content ? g_bytes_get_data(content, &size) : NULL;
    if (!content || !g_utf8_validate_len(text, size, NULL))
        return fail_null(error, JISR_ERROR_REFUSED,
                         "%s cannot be read (%s), so nothing is shown: it may list files to hide. The owner must make "
                         "it a readable UTF-8 text file of at most 1 MiB, or remove it.",
                         path, content ? "it is UTF-16, or in another encoding" : strerrordesc_np(errno));
    g_checksum_update(checksum, (const guchar *)text, size);
    g_auto(GStrv) lines = g_strsplit_set(text + (g_str_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0), "\r\n", -1);
    for (char **line = lines; *line; line++)
        add_as_meant(patterns, *line, folder);
    return g_steal_pointer(&patterns);
}
