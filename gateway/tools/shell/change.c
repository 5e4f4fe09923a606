#include "gateway/tools/shell/change.h"

#include "base/text.h"
#include "gateway/tools/change/files.h"
#include "gateway/tools/db/dump.h"
#include "gateway/tools/secrets.h"

static json_t *args_of(const Call *call, const ChangeCommand *command)
{
    json_t *args = json_pack("{s:O*, s:O*, s:O*, s:I, s:b}", "env", command->env, "paths", command->paths, "files",
                             command->files, "limit", (json_int_t)command->limit, "unconfined", command->unconfined);
    g_autofree char *line = command->argv ? text_quote_argv(command->argv) : NULL;
    if (command->argv)
        json_object_set_new(args, "argv", json_from_strv(command->argv));
    field_set_text(args, "script", command->script);
    field_set_text(args, "title", command->title ?: command->script ?: line);
    field_set_text(args, "cwd", command->cwd);
    field_set_text(args, "user", command->user);
    files_allow_tidying(call, args);
    return args;
}

static bool was_refused(const json_t *result)
{
    static const char *const signs[] = {
        "ead-only file system",
        "readonly database",
        "ermission denied",
        "peration not permitted",
        "resource busy",
        "EROFS",
        "EACCES",
        "no new privileges",
        "connect to bus",
        "Docker daemon",
        "cross-device link",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (strstr(field_text_or(result, "stderr", ""), signs[i]) ||
            (field_int(result, "exit_code", 0) && strstr(field_text_or(result, "stdout", ""), signs[i])))
            return true;
    return false;
}

char *change_join_paths(const json_t *texts)
{
    g_auto(GStrv) list = json_to_strv(texts);
    return g_strjoinv(", ", list);
}

/* Advice only: the kernel has already done the refusing. */
static void explain(json_t *result, const json_t *fence)
{
    g_autofree char *writable = change_join_paths(json_object_get(fence, "writable"));
    g_autofree char *protected = change_join_paths(json_object_get(fence, "protected"));
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(
        text,
        "The command ran as %s, and could write only in $TMPDIR%s%s. Such a path must exist already "
        "(file_manage with action \"mkdir\" makes a folder), and a single file can only be written in place.",
        field_text_or(fence, "user", "?"), *writable ? " and " : "", writable);
    if (*protected)
        g_string_append_printf(text, " These are read-only unless the scope names them: %s.", protected);
    if (!field_flag(fence, "mounts"))
        g_string_append(text,
                        " This host allows no mount namespace, so nothing can be made or removed directly in a "
                        "folder that has a protected path or a .jisrignore beneath it; use the file tools there.");
    if (!field_flag(fence, "mounts") && field_flag(fence, "root"))
        g_string_append(text, " Nor can root change modes or owners, or use Unix sockets; give `user`.");
    g_string_append(text, " To widen the scope, call chain_return with action \"replan\". For services and containers "
                          "use service_write and docker_write.");
    field_set_text(result, "sandbox", text->str);
}

static json_t *launch(Call *call, const ChangeCommand *command, json_t *waiver, GError **error)
{
    json_auto_t *args = args_of(call, command);
    if (waiver)
        json_object_set(args, "app_env", waiver);
    JobTerms terms = command->terms;
    terms.timeout_s = terms.timeout_s ?: terms.background ? JOB_SECONDS_LIMIT : CHANGE_SECONDS_DEFAULT;
    return job_run(call, "command_run", args, command->input, &terms, error);
}

static json_t *launch_after_dump(Call *call, const ChangeCommand *command, GError **error)
{
    json_auto_t *waiver = dump_waiver(call);
    if (waiver) {
        g_autoptr(GError) failure = NULL;
        json_t *result = launch(call, command, waiver, &failure);
        if (result)
            return result;
        if (!dump_waiver_lapsed(call, failure)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
    json_auto_t *dump = dump_before(call, DUMP_ONCE, error);
    json_t *result = dump ? launch(call, command, NULL, error) : NULL;
    if (json_is_object(dump))
        json_object_set(result, "dump", dump);
    return result;
}

json_t *change_run(Call *call, const ChangeCommand *command, GError **error)
{
    json_auto_t *result =
        command->no_dump ? launch(call, command, NULL, error) : launch_after_dump(call, command, error);
    if (!result || field_text(result, "job_id"))
        return g_steal_pointer(&result);
    const json_t *after = json_object_get(result, "after");
    if (!after) {
        g_autofree char *why = json_encode(json_object_get(result, "after_error") ?: json_null());
        return fail_null(error, JISR_ERROR_OUTCOME_UNKNOWN,
                         "The command ended with status %d, but its changes are not recorded yet: %s. Its backup is "
                         "kept. Do not run it again; call change_read, which tries once more.",
                         (int)field_int(result, "exit_code", -1), why);
    }
    field_copy(result, after, "files", "files_omitted", "flags", "unsaved", NULL);
    if (json_object_get(after, "fence") && was_refused(result))
        explain(result, json_object_get(after, "fence"));
    json_object_del(result, "after");
    return g_steal_pointer(&result);
}

json_t *change_measure(Host *host, const json_t *scope, const Deadline *deadline, GError **error)
{
    return host_ask(host, "command_measure", json_pack("{s:O}", "scope", scope), deadline, error);
}

static json_t *settle(Gateway *gateway, Host *host, const json_t *change, const Deadline *deadline, GError **error)
{
    const char *id = field_text(change, "change_id");
    json_auto_t *job = job_outcome(gateway, host, id, deadline, error);
    if (!job || json_is_null(job))
        return g_steal_pointer(&job);
    if (json_object_get(job, "after"))
        return json_incref(json_object_get(job, "after"));
    g_autoptr(GError) problem = NULL;
    json_t *args = json_pack("{s:s, s:b}", "change_id", id, "void", json_is_false(job));
    json_auto_t *result = host_ask(host, "command_settle", args, deadline, &problem);
    if (json_is_false(job))
        return json_false();
    /* A store that cannot take the record now must not stop every other call that settles. */
    if (error_is(problem, JISR_ERROR_BACKUP_FAILED))
        return json_null();
    if (error_is(problem, JISR_ERROR_NOT_FOUND))
        return json_pack("{s:[s]}", "flags", "its backup is no longer in the store");
    if (problem)
        g_propagate_error(error, g_steal_pointer(&problem));
    return g_steal_pointer(&result);
}

static json_t *undo(Call *call, const json_t *changes, GError **error)
{
    return change_kind_files.undo(call, changes, error);
}

static bool show(Call *call, json_t *change, GError **error)
{
    return change_kind_files.show(call, change, error);
}

const ChangeKind change_kind_command = {
    .name = "command", .settle = settle, .undo = undo, .undone_with = "files", .show = show
};
