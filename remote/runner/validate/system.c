/* sshd, sudoers and systemd's units. */
#include "remote/runner/validate/files.h"
#include "remote/runner/validate/program.h"

#include <unistd.h>

#define DENIED "Permission denied"
#define NO_KEYS "no hostkeys available"
#define NO_FOLDER "^Missing privilege separation directory"

char *whole_of_sshd(G_GNUC_UNUSED Scene *scene, const char *path)
{
    g_autofree char *main = g_canonicalize_filename(g_str_has_suffix(path, ".conf") ? "../../sshd_config" : ".", path);
    bool in_use = g_str_has_suffix(main, "/etc/ssh/sshd_config") && g_file_test(main, G_FILE_TEST_EXISTS);
    return in_use ? g_steal_pointer(&main) : NULL;
}

Verdict check_sshd(const Subject *subject)
{
    /* Keys are loaded once all has been parsed. Only root can read them, and they may be named in another file. */
    bool needs_keys = !subject->content && geteuid() == 0;
    g_autofree char *parts = g_strconcat(subject->path, ".d/*.conf", NULL);
    return program_check(
        subject,
        &(Program){ WORDS("sshd", "-t", "-f", subject->content ? "./sshd_config" : subject->path), "openssh-server",
                    .copy = subject->content ? "sshd_config" : NULL,
                    .reads_hidden = files_any_hidden(subject->scene->view, parts), .place = "^(/.*?):? line (\\d+):",
                    .noise = needs_keys ? NO_FOLDER : NO_FOLDER "|" NO_KEYS "|^Unable to load host key",
                    .passed = needs_keys ? NO_FOLDER : NO_FOLDER "|" NO_KEYS, .blocked = ": " DENIED });
}

Verdict check_sudoers(const Subject *subject)
{
    return program_check(subject, &(Program){ WORDS("visudo", "-c", "-f", "./sudoers"), "sudo", .copy = "sudoers",
                                              .place = "^(?:Warning: |Error: )?(/.*?):(\\d+):",
                                              .noise = ": parsed OK$|unable to resolve host",
                                              .blocked = "^visudo: .*: " DENIED });
}

bool is_linked_unit(const char *path)
{
    if (!path_matches(path, WORDS("*.service", "*.socket", "*.timer")))
        return false;
    g_autofree char *link = g_strconcat("/etc/systemd/system", strrchr(path, '/'), NULL);
    g_autofree char *target = realpath(link, NULL);
    return g_strcmp0(target, path) == 0;
}

/* The unit's own file, which is beside its drop-ins or among the distribution's. */
char *whole_of_drop_in(G_GNUC_UNUSED Scene *scene, const char *path)
{
    g_autofree char *beside = g_path_get_dirname(path);
    beside[strlen(beside) - strlen(".d")] = '\0';
    const char *name = strrchr(beside, '/');
    g_autofree char *shipped = g_strconcat("/lib/systemd/system", name, NULL);
    if (g_file_test(beside, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&beside);
    return g_file_test(shipped, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&shipped) : NULL;
}

Verdict check_unit(const Subject *subject)
{
    const char *name = strrchr(subject->path, '/') + 1;
    g_autofree char *copy = g_strconcat("./", name, NULL);
    g_autofree char *parts = g_strconcat("/etc/systemd/system/", name, ".d/*.conf", NULL);
    /* It makes sockets for itself, and a folder in /tmp whatever TMPDIR says. Without manual pages and generators it
     * runs nothing. */
    return program_check(
        subject,
        &(Program){ WORDS("systemd-analyze", "verify", "--man=no", subject->content ? copy : subject->path), "systemd",
                    .copy = subject->content ? name : NULL, .writable = WORDS("/tmp"), .sockets = true,
                    .reads_hidden = files_any_hidden(subject->scene->view, parts),
                    .place = "^(/.*?):(\\d+): ", .blocked = "^Failed to (initialize|allocate|start up|lookup|setup)" });
}
