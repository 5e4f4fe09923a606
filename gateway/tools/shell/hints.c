#include "gateway/tools/shell/hints.h"

#include <signal.h>

#define ADVICE_LIMIT 3

/* How programs report EACCES, EPERM and EXDEV, or a socket that they could not have. In lower case. */
static const char *const refusals[] = {
    "permission denied",
    "operation not permitted",
    "eacces",
    "eperm",
    "cross-device",
    "couldn't connect",
    "could not connect",
    "cannot connect",
    "can't connect",
    "failed to connect",
    "could not resolve",
    "can't create",
    "temporary failure in name",
    "unable to open database",
    "readonly database",
    "not a git repository",
    "access denied",
    "not been booted with systemd",
    NULL,
};

typedef struct {
    const char *words; /* each between blanks */
    const char *advice;
    /* It hides the refusal, and just shows less or fails. */
    bool silent;
} Hint;

static const Hint hints[] = {
    { " systemctl service timedatectl hostnamectl loginctl resolvectl ",
      "For systemd use service_read, or service_write in a chain." },
    { " docker docker-compose podman ", "For containers use docker_read, or docker_write in a chain." },
    { " git ", "For repositories use git_read, or git_write in a chain." },
    { " mysql mariadb mysqldump mysqladmin psql pg_dump pg_isready sqlite3 ",
      "For databases use db_query and db_schema." },
    { " redis-cli ", "For Redis use redis_read." },
    { " curl wget nc ping dig host nslookup telnet ", "For the network use http_read and tls_check." },
    { " openssl certbot ", "For a site's certificate use tls_check." },
    { " nginx sshd visudo apachectl ", "To test a configuration use config_check." },
    { " lsof netstat fuser ss ", "For listening ports and their owners use host_info.", .silent = true },
    { " dmesg ", "For the kernel's messages use journalctl -k here, or log_read on /var/log/kern.log." },
    { " crontab ", "Users' crontabs lie outside what may be read; /etc/crontab and /etc/cron.d can be read." },
    { " sudo su ", "No command here can change its account; leave sudo out." },
};

static bool shows_refusal(const json_t *result)
{
    /* Errors that were sent to stdout are told from a log that quotes one by the status. */
    bool failed = field_int(result, "exit_code", 0) != 0;
    g_autofree char *text = g_strconcat(field_text_or(result, "stderr", ""), field_text_or(result, "output", ""),
                                        failed ? field_text(result, "stdout") : NULL, NULL);
    g_autofree char *lower = g_ascii_strdown(text, -1);
    for (const char *const *refusal = refusals; *lower && *refusal; refusal++)
        if (strstr(lower, *refusal))
            return true;
    return false;
}

static bool mentions(char **words, const Hint *hint)
{
    for (char **word = words; *word; word++) {
        const char *found = **word ? strstr(hint->words, *word) : NULL;
        for (; found; found = strstr(found + 1, *word))
            if (found[-1] == ' ' && found[strlen(*word)] == ' ')
                return true;
    }
    return false;
}

/* The kernel ends the writer with a signal, which a shell may report by name or by its status alone. */
static bool met_size_limit(const json_t *result)
{
    return field_int(result, "exit_code", 0) == 128 + SIGXFSZ ||
           strstr(field_text_or(result, "stderr", ""), "File size limit exceeded");
}

char *hints_for(const char *command, const json_t *result)
{
    if (met_size_limit(result))
        return g_strdup("A file in the read-only sandbox may hold at most 1 GiB. Use a pipe, or call chain_start and "
                        "then shell_run.");
    bool refused = shows_refusal(result);
    bool fruitless = field_int(result, "exit_code", 0) != 0 || g_strcmp0(field_text(result, "stdout"), "") == 0;
    g_auto(GStrv) words = g_strsplit_set(command, " \t\n;|&()`/'\"", -1);
    g_autoptr(GString) advice = g_string_new(NULL);
    for (size_t i = 0, given = 0; i < G_N_ELEMENTS(hints) && given < ADVICE_LIMIT; i++)
        if ((refused || fruitless || hints[i].silent) && mentions(words, &hints[i])) {
            g_string_append_printf(advice, " %s", hints[i].advice);
            given++;
        }
    if (refused)
        return g_strdup_printf(
            "The command probably met the read-only sandbox: it can write only in $TMPDIR, and has no "
            "sockets, no signals to other processes, no hidden files and nothing outside the roots "
            "and the system's folders.%s To change anything, call chain_start and then shell_run.",
            advice->str);
    if (advice->len > 0)
        return g_strdup_printf("The read-only sandbox has no sockets or hidden files, and cannot look into other "
                               "processes.%s",
                               advice->str);
    return NULL;
}
