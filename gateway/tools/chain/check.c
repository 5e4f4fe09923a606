#include "gateway/tools/chain/check.h"

#include "base/text.h"
#include "chain/proof.h"
#include "chain/scope.h"
#include "gateway/tools/dispatch.h"
#include "gateway/tools/listing.h"
#include "gateway/tools/params.h"
#include "gateway/tools/shell/job.h"

#define PASSED_OUTPUT_BYTES 300
#define FAILED_OUTPUT_BYTES 4000
/* Left over, after waiting for a job, for the way back. */
#define REPLY_SECONDS 5
/* How much of a long output is searched for `expect`, beside its end. */
#define SEARCHED_BYTES (2 << 20)

/* Appends the output in which `expect` is sought, and returns why the check failed, or NULL. */
typedef char *Judge(const json_t *reply, GString *output);

static char *judge_command(const json_t *reply, GString *output)
{
    g_string_append(output, field_text_or(reply, "stdout", ""));
    g_string_append(output, field_text_or(reply, "stderr", ""));
    g_string_append(output, field_text_or(reply, "output", ""));
    gint64 code = field_int(reply, "exit_code", -1);
    /* A command that traps the signal may exit 0 without having finished. */
    if (code < 0 || field_flag(reply, "timed_out") || field_flag(reply, "stopped") || job_was_ended(reply))
        return g_strdup("The command was ended before it could finish.");
    return code ? g_strdup_printf("The command exited with %" G_GINT64_FORMAT ".", code) : NULL;
}

static char *judge_response(const json_t *reply, GString *output)
{
    g_string_append(output, field_text_or(reply, "content", ""));
    gint64 status = field_int(reply, "status", 0);
    return status / 100 == 2 ? NULL : g_strdup_printf("The URL answered %" G_GINT64_FORMAT ".", status);
}

static char *judge_rows(const json_t *reply, GString *output)
{
    FOR_JSON(row, json_object_get(reply, "rows")) {
        FOR_JSON(cell, row)
            g_string_append_printf(output, "%s%s", cell_index ? "\t" : "", json_string_value(cell) ?: "NULL");
        g_string_append_c(output, '\n');
    }
    return NULL;
}

typedef struct {
    const char *field; /* of the check, and the tool's argument */
    const char *tool;
    Judge *judge;
    const char *scope; /* the entry that this way needs, or NULL */
    const char *flag;  /* an argument to set, or NULL */
    bool confined;     /* it needs the host's sandbox */
} CheckKind;

/* The first row that fits is used. */
static const CheckKind kinds[] = {
    { "command", "shell_run", judge_command, "shell", .confined = true },
    { "command", "shell_run", judge_command, "shell:unconfined", "unconfined" },
    { "command", "shell_read", judge_command, .confined = true },
    { "url", "http_read", judge_response },
    { "sql", "db_query", judge_rows },
    { 0 },
};

const char *check_field(const json_t *check, const char *field)
{
    const char *text = field_text_or(check, field, "");
    return text[strspn(text, " \t\n\f\r")] ? text : NULL;
}

/* The engine has seen to it that a check has one field, so with a sandbox there is always a row. */
static const CheckKind *kind_of(const json_t *check, const json_t *scope, bool sandbox)
{
    for (const CheckKind *kind = kinds; kind->field; kind++)
        if (check_field(check, kind->field) && (sandbox || !kind->confined) &&
            (!kind->scope || scope_covers(scope, kind->scope)))
            return kind;
    return NULL;
}

bool check_is_runnable(const json_t *check, const json_t *scope, bool sandbox)
{
    return kind_of(check, scope, sandbox) != NULL;
}

const char *check_text(const json_t *check)
{
    for (const CheckKind *kind = kinds; kind->field; kind++)
        if (check_field(check, kind->field))
            return check_field(check, kind->field);
    return "";
}

/* Takes `args`. A check must really run, so it is never answered as the repeat of an earlier call. */
static json_t *call_tool(Call *call, const Chain *chain, const char *name, json_t *args, GError **error)
{
    json_auto_t *all = args;
    json_auto_t *implied = json_pack("{s:s,s:s,s:b}", "chain_id", chain->id, "host", chain->host, "again", true);
    g_autofree Param *params = tool_params(tool_find(name));
    for (const Param *param = params; param->name; param++)
        field_copy(all, implied, param->name, NULL);
    return dispatch(call->gateway, call->who, name, all, &call->deadline, error);
}

static json_t *start(Call *call, const Chain *chain, const CheckKind *kind, const json_t *check, GError **error)
{
    json_t *args = json_pack("{s:s}", kind->field, check_field(check, kind->field));
    if (kind->flag)
        field_set_flag(args, kind->flag, true);
    return call_tool(call, chain, kind->tool, args, error);
}

/* On a host without a sandbox the confined way refuses, having run nothing, and the scope may allow another. */
static json_t *start_any_way(Call *call, const Chain *chain, const CheckKind *kind, const json_t *check,
                             GError **failure)
{
    json_t *reply = start(call, chain, kind, check, failure);
    const CheckKind *bare = kind_of(check, chain->scope, false);
    if (!error_is(*failure, JISR_ERROR_UNSUPPORTED) || !bare || bare == kind)
        return reply;
    g_clear_error(failure);
    return start(call, chain, bare, check, failure);
}

static json_t *read_job(Call *call, const Chain *chain, const char *job_id, GError **error)
{
    int wait = MAX((int)deadline_seconds_left(&call->deadline) - REPLY_SECONDS, 0);
    return call_tool(call, chain, "job_read", json_pack("{s:s,s:i}", "job_id", job_id, "wait_s", wait), error);
}

/* The job whose log has what the reply left out, or NULL. */
static const char *log_of(const json_t *reply)
{
    bool cut = field_flag(reply, "truncated") || field_flag(reply, "omitted");
    return cut ? field_text(reply, "log_id") ?: field_text(reply, "job_id") : NULL;
}

/* Through job_read, so that only what could be shown can match. */
static bool log_holds(Call *call, const Chain *chain, const char *job_id, const char *expect, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (gint64 offset = 0; offset < SEARCHED_BYTES;) {
        json_t *args = json_pack("{s:s,s:I}", "job_id", job_id, "offset", (json_int_t)offset);
        json_auto_t *page = call_tool(call, chain, "job_read", args, error);
        size_t from = text->len - MIN(text->len, strlen(expect));
        if (strstr(g_string_append(text, field_text_or(page, "output", ""))->str + from, expect))
            return true;
        gint64 next = field_int(page, "next_offset", 0);
        if (next <= offset || next >= field_int(page, "size", 0))
            break;
        offset = next;
    }
    return false;
}

/* Keeps the end of a long output, where test runners put their verdict. */
static void conclude(json_t *result, const char *why, const GString *output)
{
    size_t limit = why ? FAILED_OUTPUT_BYTES : PASSED_OUTPUT_BYTES;
    size_t skipped = text_boundary(output->str, output->len, output->len - MIN(output->len, limit));
    field_set_text(result, "state", why ? "failed" : "passed");
    field_set_text(result, "why", why);
    field_set_format(result, "output", "%s%s", skipped ? "…" : "", output->str + skipped);
}

static bool says_nothing_of_check(const GError *failure)
{
    return error_is(failure, JISR_ERROR_NEEDS_APPROVAL) || error_is(failure, JISR_ERROR_NO_CHAIN) ||
           error_is(failure, JISR_ERROR_UNREACHABLE);
}

static bool is_unfinished(const json_t *reply, bool of_job)
{
    if (json_is_integer(json_object_get(reply, "exit_code")))
        return false;
    return of_job ? job_is_running(reply) : field_text(reply, "job_id") != NULL;
}

static bool leave_running(json_t *result, const char *job_id)
{
    field_set_text(result, "state", "running");
    field_set_text(result, "job_id", job_id);
    return true;
}

bool check_run(Call *call, const Chain *chain, json_t *proof, json_t *result, GError **error)
{
    const CheckKind *kind = kind_of(result, chain->scope, true);
    g_assert(kind);
    g_autofree char *job_id = g_strdup(field_text(result, "job_id"));
    g_autoptr(GError) failure = NULL;
    json_auto_t *reply =
        job_id ? read_job(call, chain, job_id, &failure) : start_any_way(call, chain, kind, result, &failure);
    if (says_nothing_of_check(failure) || (job_id && error_is(failure, JISR_ERROR_TIMEOUT)))
        return fail_with(error, &failure);

    proof_see(proof, field_text(reply, "change_id"));
    if (is_unfinished(reply, job_id != NULL))
        return leave_running(result, job_id ?: field_text(reply, "job_id"));
    if (job_is_running(reply))
        field_set_text(result, "daemon", field_text(reply, "job_id"));
    g_autoptr(GString) output = g_string_new(NULL);
    g_autofree char *why =
        reply ? kind->judge(reply, output) : g_strdup_printf("%s: %s", error_word(failure), failure->message);
    const char *expect = field_text_or(result, "expect", "");
    if (!why && !strstr(output->str, expect) &&
        !(log_of(reply) && log_holds(call, chain, log_of(reply), expect, &failure))) {
        if (error_is(failure, JISR_ERROR_TIMEOUT))
            return leave_running(result, log_of(reply));
        why = g_strdup_printf("The output does not hold \"%.200s\".", expect);
    }
    conclude(result, why, output);
    return true;
}

bool check_end_daemon(Call *call, const Chain *chain, json_t *proof, json_t *result, GError **error)
{
    json_t *args = json_pack("{s:s}", "job_id", field_text(result, "daemon"));
    json_auto_t *reply = call_tool(call, chain, "job_stop", args, error);
    proof_see(proof, field_text(reply, "change_id"));
    json_object_del(result, "daemon");
    return reply != NULL;
}
