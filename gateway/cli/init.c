/* jisr init. Each answer goes through the settings' own checks, and the file is written only once the server has let
 * us in, so an attempt that fails can simply be run again. */
#include "base/fd.h"
#include "base/text.h"
#include "gateway/cli/setup.h"
#include "gateway/gateway.h"
#include "gateway/setup/key.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONNECT_SECONDS 120

typedef struct {
    const Command *command;
    bool interactive;
    char *file;
    GString *text;      /* of that file */
    Settings *settings; /* as the text stands */
    json_t *sites;
} Init;

static void init_clear(Init *init)
{
    g_free(init->file);
    g_string_free(init->text, true);
    settings_free(init->settings);
    json_decref(init->sites);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Init, init_clear)

static const HostSettings *host_of(const Init *init)
{
    return init->settings->hosts->pdata[0];
}

/* A value that is NULL or empty is left unset. */
static bool set(Init *init, const char *key, const char *value, GError **error)
{
    if (!value || !*value)
        return true;
    if (strpbrk(value, "'\r\n"))
        return fail(error, JISR_ERROR_INVALID, "%s cannot be written with a quote or a line break in it.", key);
    const char *quote = strpbrk(value, " \t#\"") ? "'" : "";
    g_string_append_printf(init->text, "%s=%s%s%s\n", key, quote, value, quote);
    settings_free(init->settings);
    init->settings = settings_parse(init->file, init->text->str, error);
    return init->settings != NULL;
}

/* Without a fallback, it asks until there is an answer. */
static char *ask(const char *question, const char *fallback, GError **error)
{
    for (;;) {
        if (fallback && *fallback)
            g_print("%s [%s]: ", question, fallback);
        else
            g_print("%s: ", question);
        g_autofree char *line = read_input_line();
        if (!line)
            return fail_null(error, JISR_ERROR_INVALID, "The input ended. No settings were written.");
        if (*g_strstrip(line) || fallback)
            return g_strdup(*line ? line : fallback);
    }
}

/* With no terminal the option must be given, unless its fallback is empty. */
static char *option_or_ask(const Init *init, const char *option, const char *question, const char *fallback,
                           GError **error)
{
    const char *given = field_text(init->command->options, option);
    if (given || (!init->interactive && fallback && !*fallback))
        return g_strdup(given ?: fallback);
    if (!init->interactive)
        return fail_null(error, JISR_ERROR_INVALID, "There is no terminal to ask on. Give --%s.", option);
    return ask(question, fallback, error);
}

/* The package's service has an account of its own, which must be able to read what root makes for it. */
static bool give_to_service(const Init *init, const char *path, GError **error)
{
    struct stat state;
    return geteuid() != 0 ||
           (stat(init->settings->state_dir, &state) == 0 && chown(path, state.st_uid, state.st_gid) == 0) ||
           fail_errno(error, "Cannot give %s to the account that owns %s", path, init->settings->state_dir);
}

static bool choose_places(Init *init, GError **error)
{
    const Command *command = init->command;
    bool service = !command->env_file && geteuid() == 0 && g_file_test(SYSTEM_STATE_DIR, G_FILE_TEST_IS_DIR);
    init->file = g_canonicalize_filename(command->env_file ?: service ? SYSTEM_ENV_FILE : ".env", NULL);
    if (g_file_test(init->file, G_FILE_TEST_EXISTS))
        return fail(
            error, JISR_ERROR_CONFLICT,
            "%s already exists, and was left alone. Edit it and run `jisr doctor`, or name a new file with --env-file.",
            init->file);
    const char *given = field_text(command->options, "state-dir");
    g_autofree char *state = given ? g_canonicalize_filename(given, NULL) : NULL;
    init->settings = settings_parse(init->file, "", error);
    return init->settings && set(init, "JISR_STATE_DIR", state, error) &&
           set(init, "JISR_MCP_PORT", field_text(command->options, "port"), error) &&
           (g_mkdir_with_parents(init->settings->state_dir, 0700) == 0 ||
            fail_errno(error, "Cannot make %s", init->settings->state_dir));
}

static bool choose_host(Init *init, GError **error)
{
    for (const char *const *name = WORDS("JISR_HOSTS", "MAIN_SSH_HOST"); *name; name++)
        if (g_getenv(*name))
            return fail(error, JISR_ERROR_INVALID, "The environment sets %s, which would win over the file. Unset it.",
                        *name);
    g_autofree char *answer = option_or_ask(init, "host", "The server, as [user@]host[:port], or local", NULL, error);
    if (!answer)
        return false;
    g_autofree char *url = g_strconcat(g_str_has_prefix(answer, "ssh://") ? "" : "ssh://", answer, NULL);
    g_autoptr(GUri) uri = strchr(url, ' ') ? NULL : g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    if (!uri || !*g_uri_get_host(uri) || *g_uri_get_path(uri))
        return fail(error, JISR_ERROR_INVALID, "\"%s\" is not of the form deploy@example.com:22.", answer);
    g_autofree char *port = g_uri_get_port(uri) > 0 ? g_strdup_printf("%d", g_uri_get_port(uri)) : NULL;
    return set(init, "MAIN_SSH_HOST", g_uri_get_host(uri), error) && set(init, "MAIN_SSH_PORT", port, error) &&
           set(init, "MAIN_SSH_USER", g_uri_get_userinfo(uri), error);
}

static bool is_local(const Init *init)
{
    return g_str_equal(host_of(init)->remote.ssh_host, "local");
}

static bool confirm_host_key(Init *init, GError **error)
{
    const char *given = field_text(init->command->options, "host-key");
    if (given || is_local(init))
        return set(init, "MAIN_SSH_HOST_KEY", given, error);
    g_autofree char *offered = remote_offered_host_key(&host_of(init)->remote, error);
    if (!offered)
        return false;
    g_print("\nThe server offers the host key %s\nOn its console, one line of this must show the same:\n\n"
            "    cat /etc/ssh/ssh_host_*_key.pub | ssh-keygen -lf -\n\n",
            offered);
    g_autofree char *answer = option_or_ask(init, "host-key", "Is it the same? (yes/no)", NULL, error);
    if (answer && g_ascii_strcasecmp(answer, "yes") != 0 && g_ascii_strcasecmp(answer, "y") != 0)
        return fail(error, JISR_ERROR_DENIED, "The host key was not confirmed. No settings were written.");
    return answer && set(init, "MAIN_SSH_HOST_KEY", offered, error);
}

static bool make_key(Init *init, GError **error)
{
    if (is_local(init))
        return true;
    const char *given = field_text(init->command->options, "key");
    g_autofree char *path = g_canonicalize_filename(given ?: "ssh_key", given ? NULL : init->settings->state_dir);
    g_autofree char *line = key_prepare(path, error);
    if (!line || (!given && !give_to_service(init, path, error)))
        return false;
    g_print("\nOn the server, ~%s/.ssh/authorized_keys needs this line:\n\n%s\n\n", host_of(init)->remote.ssh_user,
            line);
    return set(init, "BRIDGE_SSH_KEY", path, error);
}

static bool survey(Init *init, GError **error)
{
    g_autofree char *home = gateway_home(error);
    if (!home)
        return false;
    json_auto_t *hello = json_pack("{s:s, s:s}", "host", "main", "store", host_of(init)->remote.store);
    json_auto_t *nothing = json_object();
    Remote *remote = remote_new(&host_of(init)->remote, home, hello);
    Deadline deadline = deadline_in(CONNECT_SECONDS);
    g_auto(Message) reply = { 0 };
    bool answered = remote_call(remote, "find_sites", REMOTE_READ, &(Message){ nothing }, &deadline, &reply, error);
    remote_free(remote);
    init->sites = json_incref(json_object_get(reply.head, "sites"));
    return answered;
}

static bool log_in(Init *init, GError **error)
{
    while (init->interactive && !is_local(init)) {
        g_autofree char *ready = ask("Press Enter once it is there", "", error);
        g_autoptr(GError) why = NULL;
        if (!ready || survey(init, &why))
            return ready != NULL;
        g_message("%s", why->message);
    }
    return survey(init, error);
}

/* The names come from the server, so they are made safe for a terminal. */
static void offer_sites(json_t *sites)
{
    const char *root;
    json_t *site;
    json_object_foreach(sites, root, site) {
        g_autofree char *line = g_strdup_printf("Found %s (%s%s)", root, field_text_or(site, "kind", "a site"),
                                                field_text(site, "cwd") ? ", in a release layout" : "");
        g_autofree char *visible = text_make_visible(line);
        g_print("%s\n", visible);
    }
}

static bool choose_roots(Init *init, GError **error)
{
    offer_sites(init->sites);
    g_autofree char *first = text_make_visible(json_object_iter_key(json_object_iter(init->sites)) ?: "none");
    g_autofree char *roots =
        option_or_ask(init, "roots", "The folders that an assistant may change, or none", first, error);
    if (!roots || g_str_equal(roots, "none"))
        return roots != NULL;
    if (!set(init, "MAIN_ROOTS", roots, error))
        return false;
    return set(init, "MAIN_CWD", field_text(json_object_get(init->sites, host_of(init)->roots[0]), "cwd"), error);
}

static bool choose_url(Init *init, GError **error)
{
    g_autofree char *url = option_or_ask(init, "public-url", "The gateway's public URL, if it has one yet", "", error);
    return url && set(init, "JISR_PUBLIC_MCP_URL", url, error);
}

static bool write_settings(Init *init, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(init->file);
    g_mkdir_with_parents(folder, 0700);
    auto_fd int fd = open(init->file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || !fd_write_all(fd, init->text->str, init->text->len) || fsync(fd) < 0)
        return fail_errno(error, "Cannot write %s", init->file);
    g_print("\nWrote %s.\n", init->file);
    return give_to_service(init, init->file, error);
}

static void print_next_steps(const Init *init, const char *program)
{
    const char *url = init->settings->public_mcp_url;
    g_autofree char *jisr = text_quote_argv(WORDS(program, "--env-file", init->file));
    if (g_str_equal(init->file, SYSTEM_ENV_FILE))
        g_print("\nStart the gateway:\n    systemctl enable --now jisr\n");
    else
        g_print("\nStart the gateway:\n    %s serve%s\n", jisr,
                g_str_has_prefix(url, "https:") ? "" : "  # add --tunnel cloudflared for a public URL");
    g_print("\nThen connect a client, and sign in with your password:\n"
            "    ChatGPT      In developer mode, create an app with OAuth and the public URL.\n"
            "    claude.ai    Settings, Connectors, Add custom connector, with the public URL.\n"
            "    Claude Code  claude mcp add --transport http jisr %s\n"
            "    Codex        codex mcp add jisr --url %s\n"
            "    Over stdio   %s stdio\n",
            url, url, jisr);
}

/* A failure is left for the doctor to report, since the settings are written by now. */
static void choose_password(const Init *init, const Command *command)
{
    g_print("Choose the password with which you will approve changes.\n");
    for (bool again = true; again;) {
        g_autoptr(GError) why = NULL;
        if (run_password(command, &why))
            break;
        g_printerr("%s\n", why->message);
        again = init->interactive && !feof(stdin) && error_is(why, JISR_ERROR_INVALID);
    }
    g_print("\n");
}

static bool finish(Init *init, GError **error)
{
    g_autofree char *program = gateway_program(error);
    if (!program)
        return false;
    Command command = { .env_file = init->file, .settings = init->settings };
    choose_password(init, &command);
    bool sound = run_doctor(&command, error);
    print_next_steps(init, program);
    return sound;
}

bool run_init(const Command *command, GError **error)
{
    static bool (*const steps[])(Init *, GError **) = {
        choose_places, choose_host, confirm_host_key, make_key, log_in,
        choose_roots,  choose_url,  write_settings,   finish,
    };
    g_auto(Init) init = {
        .command = command,
        .interactive = isatty(STDIN_FILENO),
        .text = g_string_new("# Jisr's settings. .env.example explains them all.\n"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        if (!steps[i](&init, error))
            return false;
    return true;
}
