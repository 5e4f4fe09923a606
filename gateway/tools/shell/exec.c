#include "gateway/tools/shell/exec.h"

#include "base/text.h"

#define COMPLAINT_LIMIT 2000

static json_t *list_or_null(const char *const *texts)
{
    return texts ? json_from_strv(texts) : NULL;
}

static json_t *args_of(const Exec *exec)
{
    json_t *args =
        json_pack("{s:o, s:O*, s:I, s:b, s:o*, s:o*, s:b}", "argv", json_from_strv(exec->argv), "env", exec->env,
                  "limit", (json_int_t)exec->limit, "unconfined", exec->unconfined, "readable",
                  list_or_null(exec->readable), "writable", list_or_null(exec->writable), "sockets", exec->sockets);
    field_set_text(args, "cwd", exec->cwd);
    field_set_text(args, "user", exec->user);
    if (exec->seconds > 0)
        field_set_int(args, "timeout_ms", (gint64)(exec->seconds * 1000));
    return args;
}

static size_t stdout_size(const json_t *reply, GBytes *body)
{
    return MIN((size_t)field_int(reply, "stdout_size", 0), g_bytes_get_size(body));
}

json_t *exec_result(const json_t *reply, GBytes *body)
{
    size_t size = 0;
    const char *output = g_bytes_get_data(body, &size) ?: "";
    size_t split = stdout_size(reply, body);
    json_t *result = json_object();
    field_copy(result, reply, "exit_code", "signal", "timed_out", "stopped", "ms", "stdout_omitted", "stderr_omitted",
               "note", NULL);
    json_object_set_new(result, "stdout", json_from_bytes(output, split));
    json_object_set_new(result, "stderr", json_from_bytes(output + split, size - split));
    return result;
}

json_t *exec_read(Call *call, const Exec *exec, GError **error)
{
    json_auto_t *args = args_of(exec);
    g_autoptr(GBytes) body = NULL;
    json_auto_t *reply = call_read(call, "exec", args, exec->input, &body, error);
    return reply ? exec_result(reply, body) : NULL;
}

json_t *exec_write(Call *call, const Exec *exec, GError **error)
{
    json_auto_t *args = args_of(exec);
    g_autoptr(GBytes) body = NULL;
    json_auto_t *reply = call_write(call, "exec_write", args, exec->input, &body, error);
    return reply ? exec_result(reply, body) : NULL;
}

GBytes *exec_output(Call *call, const Exec *exec, GError **error)
{
    json_auto_t *args = args_of(exec);
    g_autoptr(GBytes) body = NULL;
    json_auto_t *reply = call_read(call, "exec", args, exec->input, &body, error);
    if (!reply)
        return NULL;
    if (field_flag(reply, "timed_out"))
        return fail_null(error, JISR_ERROR_TIMEOUT, "%s did not finish in time, and was ended.", exec->argv[0]);
    if (field_flag(reply, "stdout_omitted"))
        return fail_null(error, JISR_ERROR_TOO_LARGE, "%s printed too much. Ask for a smaller part.", exec->argv[0]);
    gint64 status = field_int(reply, "exit_code", -1);
    if (status == 0)
        return g_bytes_new_from_bytes(body, 0, stdout_size(reply, body));
    json_auto_t *result = exec_result(reply, body);
    g_autofree char *complaint = text_shorten(field_text(result, "stderr"), COMPLAINT_LIMIT);
    return fail_null(error, JISR_ERROR_FAILED, "%s ended with status %d. %s", exec->argv[0], (int)status,
                     g_strstrip(complaint));
}
