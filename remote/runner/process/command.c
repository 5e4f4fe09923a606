#include "remote/runner/process/command.h"

#include "base/fd.h"
#include "remote/runner/access/rules.h"
#include "remote/runner/process/pool.h"
#include "remote/runner/sandbox/confine.h"
#include "remote/runner/sandbox/landlock.h"
#include "remote/runner/sandbox/sight.h"

#include <unistd.h>

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin"
#define WIND_UP_SECONDS 3.0
#define PROOF_SECONDS 30
#define STATUS_NOT_FOUND 127

struct Commands {
    GStrv folders; /* of PATH */
    char *path;
    char *shell;
    /* Keepers with a starter are kept apart, so that they never hold the output of a command that may read more. */
    Pool *readers, *others;
    Sight *sight;
    GThread *prover;
    GMutex proof_mutex;
    bool proved;
};

static char *find_in(char **folders, const char *name)
{
    if (strchr(name, '/'))
        return name[0] != '/' || access(name, F_OK) == 0 ? g_strdup(name) : NULL;
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, name, NULL);
        if (access(path, X_OK) == 0 && g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return NULL;
}

Deadline command_patience(const Deadline *deadline, gint64 milliseconds)
{
    double left = deadline_seconds_left(deadline);
    return deadline_from(deadline, MIN((double)milliseconds / 1000, MAX(left - WIND_UP_SECONDS, left / 2)));
}

char *command_find(Runner *runner, const char *name)
{
    return find_in(runner->commands->folders, name);
}

/* Some sandboxes have been known to do nothing in silence, so a process is confined and tries what must fail. */
static bool try_sandbox(Commands *commands, GError **error)
{
    auto_fd int nothing = landlock_new(LANDLOCK_READS, error);
    json_auto_t *order =
        json_pack("{s:b, s:{}, s:i, s:i}", "probe", true, "read_only", "sight", 0, "ms", PROOF_SECONDS * 1000);
    Deadline deadline = deadline_in(PROOF_SECONDS);
    g_auto(Message) reply = { 0 };
    return nothing >= 0 && pool_ask(commands->readers, &(Message){ order }, nothing, &deadline, &reply, error) &&
           read_only_judge((int)field_int(reply.head, "exit_code", -1), error);
}

/* A failure is not remembered, since it may come from a passing want of memory or processes. */
static bool prove(Commands *commands, GError **error)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&commands->proof_mutex);
    commands->proved = commands->proved || try_sandbox(commands, error);
    return commands->proved;
}

static void *prove_early(void *commands)
{
    prove(commands, NULL);
    return NULL;
}

json_t *command_sandbox_state(Runner *runner)
{
    g_autoptr(GError) error = NULL;
    bool available = prove(runner->commands, &error);
    return json_pack("{s:b, s:i, s:s*}", "available", available, "landlock_abi", landlock_abi(), "reason",
                     error ? error->message : NULL);
}

static bool require_sandbox(Commands *commands, GError **error)
{
    g_autoptr(GError) why = NULL;
    return prove(commands, &why) ||
           fail(
               error, JISR_ERROR_UNSUPPORTED,
               "Nothing was run, because the sandbox does not work on this host. %s file_read, file_search and "
               "log_read need no sandbox, and a chain with the scope \"shell:unconfined\" can run commands without it.",
               why->message);
}

static void dismiss_readers(void *commands)
{
    pool_dismiss(((Commands *)commands)->readers);
}

void command_let_go(Runner *runner)
{
    sight_let_go(runner->commands->sight);
}

Commands *commands_new(Runner *runner)
{
    g_autoptr(GString) path = g_string_new(NULL);
    FOR_TEXT(folder, json_object_get(runner->hello, "path")) {
        bool at_home = g_str_has_prefix(folder, "~/");
        g_string_append_printf(path, "%s%s:", at_home ? g_getenv("HOME") ?: "" : "", folder + at_home);
    }
    g_auto(GStrv) extra = g_strsplit(path->str, ":", -1);

    Commands *commands = g_new0(Commands, 1);
    commands->path = g_strconcat(path->str, USUAL_PATH, NULL);
    commands->folders = g_strsplit(commands->path, ":", -1);
    commands->shell = find_in(commands->folders, "bash") ?: g_strdup("/bin/sh");
    commands->readers = pool_new();
    commands->others = pool_new();
    commands->sight = sight_new(runner->rules, region_settings(runner->hello, (const char *const *)extra, SURVEY_LIFE),
                                (Eviction){ dismiss_readers, commands });
    g_mutex_init(&commands->proof_mutex);
    if (pool_is_enabled())
        commands->prover = g_thread_try_new("prove", prove_early, commands, NULL);
    return commands;
}

void commands_free(Commands *commands)
{
    if (!commands)
        return;
    g_clear_pointer(&commands->prover, g_thread_join);
    g_mutex_clear(&commands->proof_mutex);
    sight_free(commands->sight);
    pool_free(commands->readers);
    pool_free(commands->others);
    g_free(commands->shell);
    g_strfreev(commands->folders);
    g_free(commands->path);
    g_free(commands);
}

void outcome_clear(Outcome *outcome)
{
    g_clear_pointer(&outcome->facts, json_release);
    if (outcome->out)
        g_string_free(g_steal_pointer(&outcome->out), true);
    if (outcome->err)
        g_string_free(g_steal_pointer(&outcome->err), true);
}

static bool order_program(json_t *order, const Commands *commands, const Command *command, GError **error)
{
    const char *const through_shell[] = { strrchr(commands->shell, '/') + 1, "-c", "--", command->script, NULL };
    const char *const *argv = command->script ? through_shell : command->argv;
    if (!argv || !argv[0])
        return fail(error, JISR_ERROR_INVALID, "There is no command to run.");
    g_autofree char *program = command->script ? g_strdup(commands->shell) : find_in(commands->folders, argv[0]);
    if (!program)
        return fail(
            error, JISR_ERROR_UNSUPPORTED,
            "%s is not installed on this host. If it is, the owner can add its folder to the host's PATH setting.",
            argv[0]);
    field_set_text(order, "program", program);
    json_object_set_new(order, "argv", json_from_strv(argv));
    return true;
}

static json_t *describe_exceptions(const Exceptions *exceptions)
{
    json_t *described = json_object();
    if (exceptions->readable && exceptions->readable[0])
        field_set_flag(described, "sees_more", true);
    if (exceptions->writable && exceptions->writable[0])
        json_object_set_new(described, "writable", json_from_strv(exceptions->writable));
    if (exceptions->sockets)
        field_set_flag(described, "sockets", true);
    return described;
}

/* Adds what depends on the rules: the folder, and for a read-only command the ruleset of what it may read. */
static bool order_place(json_t *order, Runner *runner, const Command *command, const Deadline *deadline,
                        int *ret_readable, GError **error)
{
    bool read_only = command->confinement == CONFINE_READ_ONLY;
    bool relative = !command->cwd || command->cwd[0] != '/';
    g_autoptr(View) view = NULL;
    if ((read_only || relative) && !(view = view_open(runner->rules, error)))
        return false;
    g_autofree char *cwd = relative ? g_build_filename(view_cwd(view), command->cwd, NULL) : g_strdup(command->cwd);
    field_set_text(order, "cwd", cwd);
    if (!read_only)
        return true;

    json_t *exceptions = describe_exceptions(&command->exceptions);
    json_object_set_new(order, "read_only", exceptions);
    /* The keeper adds the scratch folder to the ruleset, so only commands with equal powers may share one. */
    Sight *sight = runner->commands->sight;
    gint64 version = 0;
    *ret_readable = json_object_size(exceptions) == 0 && !command->user
                        ? sight_shared(sight, view, deadline, &version, error)
                        : sight_widened(sight, view, command->exceptions.readable, deadline, error);
    if (version)
        field_set_int(order, "sight", version);
    return *ret_readable >= 0;
}

static json_t *order_from(const Commands *commands, const Command *command)
{
    return json_pack("{s:s, s:O*, s:s*, s:I, s:O*, s:O*}", "path", commands->path, "env", command->env, "user",
                     command->user, "limit",
                     (json_int_t)MIN(command->limit ?: COMMAND_OUTPUT_DEFAULT, COMMAND_OUTPUT_LIMIT), "confiner",
                     command->confinement == CONFINE_CUSTOM ? command->confiner : NULL, "job", command->job);
}

static Outcome outcome_from(Message *reply, const Commands *commands, const Command *command)
{
    size_t size = 0;
    const char *output = g_bytes_get_data(reply->body, &size);
    size_t split = MIN((size_t)field_int(reply->head, "stdout_size", 0), size);
    json_object_del(reply->head, "stdout_size");
    if (command->script && field_int(reply->head, "exit_code", 0) == STATUS_NOT_FOUND)
        field_set_format(reply->head, "note",
                         "Status 127 means that a program was not found. No login profile is read, and PATH is %s. "
                         "Give the program's full path, or ask the owner to add its folder to the host's PATH setting.",
                         commands->path);
    return (Outcome){ g_steal_pointer(&reply->head), g_string_new_len(output, (gssize)split),
                      g_string_new_len(split < size ? output + split : "", (gssize)(size - split)) };
}

static bool run_as_given(Runner *runner, const Command *command, const Deadline *deadline, Outcome *ret_outcome,
                         GError **error)
{
    Commands *commands = runner->commands;
    g_assert(command->confinement != CONFINE_CUSTOM || command->confiner);
    json_auto_t *order = order_from(commands, command);
    auto_fd int readable = -1;
    if (!order_program(order, commands, command, error) ||
        (command->confinement != CONFINE_NONE && !require_sandbox(commands, error)) ||
        !order_place(order, runner, command, deadline, &readable, error) || !deadline_check(deadline, error))
        return false;

    Deadline wait = command->job ? command_patience(deadline, field_int(command->job, "after_ms", 0)) : *deadline;
    field_set_int(order, "ms", (gint64)(deadline_seconds_left(&wait) * 1000));
    g_auto(Message) reply = { 0 };
    Pool *pool = json_object_get(order, "sight") ? commands->readers : commands->others;
    if (!pool_ask(pool, &(Message){ order, command->input }, readable, deadline, &reply, error))
        return false;
    *ret_outcome = outcome_from(&reply, commands, command);
    return true;
}

/* The words of a script for which a shell would do nothing but split them and execute the first; else NULL. */
static GStrv plain_words(const char *script)
{
    /* The shell's own differ from the programs of these names. */
    static const char *const built_in[] = { "echo", "printf", "test", "pwd",   "kill",   "time",  "command", "type",
                                            "hash", "read",   "cd",   "umask", "ulimit", "alias", "wait",    NULL };
    if (!g_ascii_isalpha(script[0]) || script[strspn(script, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS " _./:,=@%+-")] ||
        strstr(script, "  ") || g_str_has_suffix(script, " "))
        return NULL;
    g_auto(GStrv) words = g_strsplit(script, " ", -1);
    return strpbrk(words[0], "/=") || g_strv_contains(built_in, words[0]) ? NULL : g_steal_pointer(&words);
}

bool command_run(Runner *runner, const Command *command, const Deadline *deadline, Outcome *ret_outcome, GError **error)
{
    /* Starting bash takes longer than most programs do. Whatever fails without it is left for it to explain. */
    g_auto(GStrv) words =
        command->script && command->confinement == CONFINE_READ_ONLY ? plain_words(command->script) : NULL;
    Command direct = *command;
    direct.script = NULL;
    direct.argv = (const char *const *)words;
    return (words && run_as_given(runner, &direct, deadline, ret_outcome, NULL)) ||
           run_as_given(runner, command, deadline, ret_outcome, error);
}
