/* From a shell to a runner. We send one script. It answers with lines "MARKER WORD DETAIL", and all else that comes
 * before the runner's own "MARKER ready VERSION" is the noise of start-up files.
 *
 * With the runner cached this takes one round trip and writes nothing, so it works on a full disk. */
#include "remote/link/dial.h"

#include "base/random.h"
#include "base/text.h"
#include "remote/link/builds.h"

#include <sys/utsname.h>

#define NOISE_LIMIT ((size_t)1 << 20)
#define DETAIL_LIMIT 300
#define UPLOAD_PIECE ((size_t)64 << 10)

/* POSIX sh, and no more utilities than BusyBox has. The runner hashes itself, as the host may lack sha256sum.
 * `head -c` may read ahead, which is harmless because nothing follows the upload until the runner has greeted us.
 * The three newest runners are kept, for the sake of other gateways that share the store and may be uploading too. */
static const char install_script[] =
    "case $store in \\~/*) store=$HOME/${store#??} ;; esac\n"
    "folder=$store/runners\n"
    "runner=$folder/jisr-runner-$hash\n"
    "sound() { [ \"$(\"$1\" hash \"$1\" </dev/null)\" = \"$hash\" ]; }\n"
    "[ -d \"$folder\" ] || (umask 077; mkdir -p \"$folder\") || stop no-store \"$folder\"\n"
    "[ -O \"$store\" ] && [ -O \"$folder\" ] || stop not-ours \"$store\"\n"
    "if ! sound \"$runner\" 2>/dev/null; then\n"
    "  part=$folder/upload-$marker\n"
    "  give_up() { rm -f \"$part\"; stop \"$1\" \"$folder\"; }\n"
    "  say upload \"$arch\"\n"
    "  (umask 077; head -c \"$size\" >\"$part\") && chmod 700 \"$part\" || give_up no-room\n"
    "  [ -x \"$part\" ] || give_up noexec\n"
    "  sound \"$part\" || give_up unsound\n"
    "  mv -f \"$part\" \"$runner\" || give_up no-room\n"
    "  (cd \"$folder\" && ls -t jisr-runner-* | sed 1,3d | while read -r old; do\n"
    "    [ \"$old\" = \"jisr-runner-$hash\" ] || rm -f \"$old\"; done) 2>/dev/null\n"
    "  find \"$folder\" -name 'upload-jisr_*' -mtime +0 -exec rm -f {} \\; 2>/dev/null\n"
    "fi\n"
    "exec \"$runner\" serve \"$marker\"\n";

/* In the texts, $D stands for the detail and $P for the prefix of the host's settings. */
static const struct {
    const char *word;
    JisrError code;
    const char *text;
} refusals[] = {
    { "no-build", JISR_ERROR_UNSUPPORTED,
      "This gateway has no runner for a \"$D\" host. \"make runners\" builds those for Linux on x86-64 and arm64; "
      "or install one on the host and set $P_RUNNER." },
    { "no-store", JISR_ERROR_UNREACHABLE,
      "The folder $D cannot be made on the host. Set $P_STORE to a folder that the account may write." },
    { "not-ours", JISR_ERROR_UNREACHABLE,
      "The store $D belongs to another account, so Jisr runs nothing from it. Set $P_STORE to a folder of its own." },
    { "no-room", JISR_ERROR_UNREACHABLE,
      "The runner cannot be saved in $D. Free a few megabytes there, or set $P_STORE to a folder on another disk." },
    { "noexec", JISR_ERROR_UNREACHABLE,
      "Programs may not run from $D: its file system is mounted noexec. Set $P_STORE to a folder on another file "
      "system, or install jisr-runner on the host and set $P_RUNNER." },
    { "unsound", JISR_ERROR_UNREACHABLE,
      "The runner uploaded to $D did not start, or failed its hash check. If a policy forbids running programs from "
      "there, install jisr-runner on the host and set $P_RUNNER." },
};

typedef struct {
    const Dial *dial;
    Carrier *shell;
    char *marker;
    GBytes *unsent;
    size_t sent;
    bool uploaded;
} Bootstrap;

static void append_assignment(GString *script, const char *name, const char *value)
{
    g_autofree char *quoted = text_quote_argv((const char *[]){ value, NULL });
    g_string_append_printf(script, "%s=%s\n", name, quoted);
}

static char *compose_installer(const Dial *dial, const char *marker)
{
    GString *script = g_string_new(NULL);
    append_assignment(script, "marker", marker);
    append_assignment(script, "store", dial->config->store ?: STORE_DEFAULT);
    g_string_append(script, "say() { printf '\\n%s %s %s\\n' \"$marker\" \"$1\" \"$2\"; }\n"
                            "stop() { say \"$1\" \"$2\"; exit 1; }\n"
                            "system=$(uname -sm)\n"
                            "case ${system#Linux } in\n");
    for (const Architecture *row = architectures; row->arch; row++) {
        Digest digest;
        size_t size = 0;
        if (build_identify(dial->runners, row->arch, &digest, &size))
            g_string_append_printf(script, "%s) arch=%s hash=%s size=%zu ;;\n", row->machines, row->arch, digest.hex,
                                   size);
    }
    g_string_append(script, "*) stop no-build \"$system\" ;;\nesac\n");
    return g_string_free(g_string_append(script, install_script), false);
}

/* A runner that needs no upload, or NULL. Another account may be unable to reach the gateway's own file. */
static char *ready_runner(const Dial *dial)
{
    struct utsname system = { 0 };
    if (dial->config->runner || !dial_is_local(dial) || dial->config->run_as || uname(&system) < 0)
        return g_strdup(dial->config->runner);
    return build_path(dial->runners, system.machine);
}

/* One line, which the shell has read to its end before it runs any of it. */
static GBytes *compose_script(const Dial *dial, const char *marker)
{
    g_autofree char *runner = ready_runner(dial);
    g_autofree char *installer = runner ? NULL : compose_installer(dial, marker);
    const char *argv[] = {
        "sudo",
        "-n",
        "-H",
        "-u",
        dial->config->run_as,
        "--",
        runner ?: "sh",
        runner ? "serve" : "-c",
        runner ? marker : installer,
        NULL,
    };
    g_autofree char *command = text_quote_argv(dial->config->run_as ? argv : argv + 6);
    char *line = g_strdup_printf("exec %s\n", command);
    return g_bytes_new_take(line, strlen(line));
}

static bool explain_end(const Bootstrap *bootstrap, GError **error)
{
    const Dial *dial = bootstrap->dial;
    g_autofree char *runner = ready_runner(dial);
    if (!bootstrap->shell->complaint->len)
        carrier_add_complaint(bootstrap->shell, bootstrap->shell->input->data, bootstrap->shell->input->len);
    g_autofree char *words = carrier_last_words(bootstrap->shell);
    if (dial->config->run_as)
        return fail(error, JISR_ERROR_UNREACHABLE,
                    "The runner did not start as %s (%s_RUN_AS). The sudoers file must let the login do that without a "
                    "password: \"%s ALL=(%s) NOPASSWD: %s\".%s",
                    dial->config->run_as, dial->prefix,
                    dial_is_local(dial) ? g_get_user_name() : dial->config->ssh_user, dial->config->run_as,
                    runner ?: "ALL", words);
    if (runner)
        return fail(error, JISR_ERROR_UNREACHABLE, "The runner %s did not start. Check that file, and %s_RUNNER.%s",
                    runner, dial->prefix, words);
    return fail(error, JISR_ERROR_UNREACHABLE,
                "The login ended before the runner started. The account needs a shell that can run \"sh\", and no "
                "forced command.%s",
                words);
}

/* Takes the input up to the end of the next marked line, and returns what follows the marker; NULL if none is whole. */
static char *take_line(Bootstrap *bootstrap)
{
    GByteArray *input = bootstrap->shell->input;
    g_autofree char *start = g_strdup_printf("\n%s ", bootstrap->marker);
    const guint8 *found = input->len ? memmem(input->data, input->len, start, strlen(start)) : NULL;
    const guint8 *text = found ? found + strlen(start) : NULL;
    const guint8 *end = text ? memchr(text, '\n', input->data + input->len - text) : NULL;
    if (!end)
        return NULL;
    char *line = g_utf8_make_valid((const char *)text, MIN(end - text, DETAIL_LIMIT));
    g_byte_array_remove_range(input, 0, end + 1 - input->data);
    return line;
}

/* Sends what is unsent while it waits. A slow upload may take any time, as long as it moves. */
static char *await_line(Bootstrap *bootstrap, GError **error)
{
    Carrier *shell = bootstrap->shell;
    Deadline deadline = dial_step(bootstrap->dial);
    for (char *line = NULL;;) {
        size_t size = 0;
        const char *bytes = g_bytes_get_data(bootstrap->unsent, &size);
        size_t piece = shell->ended ? 0 : MIN(size - bootstrap->sent, UPLOAD_PIECE);
        size_t taken = piece ? shell->kind->send(shell, bytes + bootstrap->sent, piece) : 0;
        bootstrap->sent += taken;
        if (taken)
            deadline = dial_step(bootstrap->dial);

        if ((line = take_line(bootstrap)))
            return line;
        if (shell->ended)
            return explain_end(bootstrap, error), NULL;
        if (shell->input->len > NOISE_LIMIT)
            return fail_null(error, JISR_ERROR_UNREACHABLE,
                             "The login printed over %zu MiB and did not start the runner. Check the account's "
                             "start-up files, and that it has no forced command.",
                             NOISE_LIMIT >> 20);
        if (!deadline_check(&deadline, NULL))
            return fail_null(error, JISR_ERROR_UNREACHABLE,
                             "The login did not start the runner within %d s. A start-up file may be waiting for "
                             "input; if the host is only slow, raise %s_SSH_TIMEOUT.",
                             bootstrap->dial->patience, bootstrap->dial->prefix);

        struct pollfd fds[CARRIER_FDS];
        shell->kind->watch(shell, bootstrap->sent < size, fds);
        poll(fds, CARRIER_FDS, 100);
        shell->kind->receive(shell, fds);
    }
}

static bool begin_upload(Bootstrap *bootstrap, const char *arch, GError **error)
{
    const Architecture *row = architectures;
    while (row->arch && !g_str_equal(row->arch, arch))
        row++;
    g_autofree char *path = row->arch && !bootstrap->uploaded ? build_path(bootstrap->dial->runners, arch) : NULL;
    g_autoptr(GMappedFile) file = path ? g_mapped_file_new(path, false, NULL) : NULL;
    if (!file)
        return fail(error, JISR_ERROR_UNREACHABLE, "The host asked for a runner that was not offered (%s).", arch);
    g_bytes_unref(bootstrap->unsent);
    bootstrap->unsent = g_mapped_file_get_bytes(file);
    bootstrap->sent = 0;
    bootstrap->uploaded = true;
    return true;
}

static bool check_version(const Dial *dial, const char *version, GError **error)
{
    return g_str_equal(version, JISR_VERSION) ||
           fail(error, JISR_ERROR_UNSUPPORTED,
                "The runner on the host is version %s, and this gateway is version %s. Install the matching "
                "jisr-runner there, or unset %s_RUNNER so that the gateway uploads its own.",
                version, JISR_VERSION, dial->prefix);
}

static bool refuse(const Bootstrap *bootstrap, const char *word, const char *detail, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        if (!g_str_equal(refusals[i].word, word))
            continue;
        g_autoptr(GString) text = g_string_new(refusals[i].text);
        g_string_replace(text, "$P", bootstrap->dial->prefix, 0);
        g_string_replace(text, "$D", detail, 0);
        g_autofree char *words = carrier_last_words(bootstrap->shell);
        return fail(error, refusals[i].code, "%s%s", text->str, words);
    }
    return fail(error, JISR_ERROR_UNREACHABLE, "The host answered \"%s\", which no runner says.", word);
}

static bool converse(Bootstrap *bootstrap, GError **error)
{
    for (;;) {
        g_autofree char *word = await_line(bootstrap, error);
        if (!word)
            return false;
        char *detail = strchrnul(word, ' ');
        if (*detail)
            *detail++ = '\0';
        if (g_str_equal(word, "ready"))
            return check_version(bootstrap->dial, detail, error);
        if (!g_str_equal(word, "upload"))
            return refuse(bootstrap, word, detail, error);
        if (!begin_upload(bootstrap, detail, error))
            return false;
    }
}

bool bootstrap_runner(const Dial *dial, Carrier *shell, GError **error)
{
    g_autofree char *marker = random_id("jisr");
    Bootstrap bootstrap = { dial, shell, marker, compose_script(dial, marker) };
    bool ready = converse(&bootstrap, error);
    g_bytes_unref(bootstrap.unsent);
    g_string_truncate(shell->complaint, 0);
    return ready;
}
