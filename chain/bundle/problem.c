#include "chain/bundle/problem.h"

void problem_add(const Problems *problems, unsigned line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    json_t *problem = json_object();
    field_set_text(problem, "file", problems->file);
    field_set_int(problem, "line", line);
    field_set_text(problem, "problem", text);
    json_array_append_new(problems->list, problem);
}

bool problem_is_fatal(const json_t *problem)
{
    return g_str_has_prefix(field_text(problem, "problem"), "Not loaded");
}
