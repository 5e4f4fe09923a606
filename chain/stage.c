/* The stages, in order. */
#include "chain/engine.h"

static const struct {
    const char *name;
    const char *arguments;
} stages[] = {
    [STAGE_SPEC] = { "SPEC", "\"output\":\"<what is true now, what is wanted, and what must not change>\"" },
    [STAGE_CLARIFY] = { "CLARIFY", "\"output\":\"<what you found on the host, answers and assumptions>\"" },
    [STAGE_PLAN] = { "PLAN",
                     "\"output\":\"<steps, risk and way back, for the owner>\",\"scope\":[\"path:<folder or file>\"],"
                     "\"checks\":[{\"command\":\"<exits 0 once the task is done>\"}]" },
    [STAGE_TASKS] = { "TASKS", "\"output\":\"<why this order is safe>\",\"tasks\":[\"<one step>\"]" },
    [STAGE_BUILD] = { "BUILD", "\"output\":\"<what you changed>\"" },
    [STAGE_TEST] = { "TEST", "\"output\":\"<what you tested, and what you saw>\"" },
    [STAGE_SECURITY] = { "SECURITY", "\"output\":\"<the risks that you looked for and found>\"" },
    [STAGE_QUALITY] = { "QUALITY", "\"output\":\"<what you tidied, or why nothing needed it>\"" },
    [STAGE_REVIEW] = { "REVIEW", "\"output\":\"<how the changes compare with the task>\"" },
    [STAGE_DELIVER] = { "DELIVER", "\"output\":\"<a summary for the owner>\"" },
    [STAGE_DONE] = { "DONE" },
};

const char *stage_name(Stage stage)
{
    return stages[stage].name;
}

const char *stage_arguments(Stage stage)
{
    return stages[stage].arguments;
}

bool stage_from_name(const char *name, Stage *ret_stage, GError **error)
{
    g_autofree char *bare = g_strstrip(g_strdup(name ?: ""));
    g_autoptr(GString) names = g_string_new(NULL);
    for (Stage stage = STAGE_SPEC; stage < STAGE_DONE; stage++) {
        if (g_ascii_strcasecmp(bare, stages[stage].name) == 0) {
            *ret_stage = stage;
            return true;
        }
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", stages[stage].name);
    }
    return fail(error, JISR_ERROR_INVALID, "`stage` must be one of %s.", names->str);
}
