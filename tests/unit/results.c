/* Arguments on their way in, and results on their way out. JSON is written here with ' for ". */
#include "gateway/tools/bound.h"
#include "gateway/tools/params.h"
#include "gateway/tools/render.h"

static json_t *parse(const char *text)
{
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    json_t *value = json_decode(json, strlen(json), NULL);
    g_assert_nonnull(value);
    return value;
}

static const Param *const params =
    PARAMS({ "path", PARAM_TEXT, REQUIRED }, { "depth", PARAM_INT, .least = 1, .most = 9 }, { "all", PARAM_FLAG },
           { "action", PARAM_TEXT, .choices = CHOICES("move", "copy") }, { "done", PARAM_INTS },
           { "edits", PARAM_OBJECTS, .fields = PARAMS({ "old", PARAM_TEXT, REQUIRED }) }, { "key", .secret = true },
           { "value", .may_be_empty = true });

static void test_arguments_taken(void)
{
    static const char *const cases[][2] = {
        { "{'path':'', 'depth':null, 'action':'', 'other':null}", "{'path':''}" },
        { "{'path':'a', 'key':'', 'done':'', 'value':''}", "{'path':'a', 'value':''}" },
        { "{'path':644, 'depth':'3', 'all':'True'}", "{'path':'644', 'depth':3, 'all':true}" },
        { "{'path':'a', 'depth':2.0, 'action':'MOVE'}", "{'path':'a', 'depth':2, 'action':'move'}" },
        { "{'path':'a', 'done':1, 'edits':{'old':'x'}}", "{'path':'a', 'done':[1], 'edits':[{'old':'x'}]}" },
        { "{'path':'a', 'done':'[1, 2]'}", "{'path':'a', 'done':[1, 2]}" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *given = parse(cases[i][0]);
        json_auto_t *expected = parse(cases[i][1]);
        json_auto_t *checked = params_check(params, "tool", given, NULL);
        g_assert_true(json_equal(checked, expected));
    }
}

static void test_arguments_refused(void)
{
    static const char *const cases[][2] = {
        { "[]", "one JSON object" },
        { "{}", "`path` to be given" },
        { "{'path':[]}", "`path` to be a string" },
        { "{'path':'a', 'file':'b'}", "no argument `file`. It takes: path, depth," },
        { "{'path':'a', 'depth':10}", "from 1 to 9" },
        { "{'path':'a', 'depth':1.5}", "a whole number" },
        { "{'path':'a', 'all':1}", "true or false" },
        { "{'path':'a', 'action':'rm'}", "one of move, copy" },
        { "{'path':'a', 'done':[-1]}", "at least 0" },
        { "{'path':'a', 'edits':[{}]}", "Each item of tool's `edits` needs `old`" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *given = parse(cases[i][0]);
        g_autoptr(GError) error = NULL;
        g_assert_null(params_check(params, "tool", given, &error));
        g_assert_error(error, JISR_ERROR, JISR_ERROR_INVALID);
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

static void test_secrets_are_not_recordable(void)
{
    json_auto_t *given = parse("{'path':'a', 'key':'hunter2', 'kye':'hunter2'}");
    json_auto_t *recordable = params_recordable(params, given);
    json_auto_t *expected = parse("{'path':'a'}");
    g_assert_true(json_equal(recordable, expected));
}

static void test_text_form(void)
{
    static const char *const cases[][2] = {
        { "{'diff':'a\\nb', 'ok':true, 'load':0.1, 'tags':['x']}",
          "ok: true\nload: 0.1\ntags: [\"x\"]\ndiff:\na\nb\n" },
        { "{'content':'a\\n\\nb', 'start_line':9}", "start_line: 9\ncontent:\n9\ta\n10\t\n11\tb\n" },
        { "{'entries':[{'name':'a|b', 'size':1}, {'name':'c'}]}", "entries:\nname | size\n\"a|b\" | 1\nc\n" },
        { "{'matches':[{'path':'a', 'line':2, 'text':'x', 'before':['w']}]}", "matches:\na:1- w\na:2: x\n" },
        { "{'columns':[{'name':'a', 'type':'text'}], 'rows':[[null], ['NULL'], ['']]}",
          "columns:\na (text)\nrows:\nNULL\n\"NULL\"\n\"\"\n" },
        { "{'files':[{'path':'a', 'content':'x\\n'}]}", "files:\n- path: a\n  content:\nx\n" },
        { "{'host':{'name':'a', 'memory':{'free':1}}}", "host:\n  name: a\n  memory:\n    free: 1\n" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *result = parse(cases[i][0]);
        g_autofree char *text = render_text(result);
        g_assert_cmpstr(text, ==, cases[i][1]);
    }
}

static void test_bound(void)
{
    g_autoptr(GString) output = g_string_new("first ");
    json_t *rows = json_array();
    for (int i = 0; i < 50000; i++) {
        g_string_append(output, "€");
        json_array_append_new(rows, json_integer(i));
    }
    g_string_append(output, " last");
    json_auto_t *result = json_pack("{s:s, s:o, s:i}", "stdout", output->str, "rows", rows, "exit_code", 3);
    json_auto_t *bounded = bound_result(result, 10000);
    g_autofree char *text = json_encode(bounded);

    g_assert_cmpuint(strlen(text), <, 11000);
    g_assert_true(g_str_has_prefix(field_text(bounded, "stdout"), "first €"));
    g_assert_true(g_str_has_suffix(field_text(bounded, "stdout"), "€ last"));
    g_assert_nonnull(strstr(field_text(bounded, "stdout"), "bytes left out"));
    g_assert_cmpuint(json_array_size(json_object_get(bounded, "rows")), >, 100);
    g_assert_cmpint(field_int(bounded, "exit_code", 0), ==, 3);
    g_assert_true(field_flag(bounded, "truncated"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/arguments/taken", test_arguments_taken);
    g_test_add_func("/arguments/refused", test_arguments_refused);
    g_test_add_func("/arguments/secrets-are-not-recordable", test_secrets_are_not_recordable);
    g_test_add_func("/results/text-form", test_text_form);
    g_test_add_func("/results/bound", test_bound);
    return g_test_run();
}
