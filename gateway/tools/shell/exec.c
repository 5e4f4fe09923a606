#include "gateway/tools/shell/exec.h"

json_t *exec_result(const json_t *reply, GBytes *body)
{
    size_t size = 0;
    const char *output = g_bytes_get_data(body, &size) ?: "";
    size_t split = MIN((size_t)field_int(reply, "stdout_size", 0), size);
    json_t *result = json_object();
    field_copy(result, reply, "exit_code", "signal", "timed_out", "stopped", "ms", "stdout_omitted", "stderr_omitted",
               "note", NULL);
    json_object_set_new(result, "stdout", json_from_bytes(output, split));
    json_object_set_new(result, "stderr", json_from_bytes(output + split, size - split));
    return result;
}
