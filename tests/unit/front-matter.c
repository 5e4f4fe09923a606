/* Front matter in the forms that people really save. */
#include "chain/bundle/front.h"
#include "chain/bundle/item.h"

typedef struct {
    const char *name;
    const char *text;
    const char *fields; /* as JSON with ' for ", or NULL if the file must be refused */
    unsigned line;      /* of the first problem, or 0 if there must be none */
} Case;

#define FENCED(yaml) "---\n" yaml "\n---\nBody\n"

static const Case cases[] = {
    { "plain", FENCED("description: Text\nsteps: 5\nhidden: true"), "{'description':'Text','steps':5,'hidden':true}" },
    { "none", "Body\n", "{}" },
    { "empty", "---\n---\nBody\n", "{}" },
    { "byte-order-mark", "\xEF\xBB\xBF" FENCED("description: Text"), "{'description':'Text'}" },
    { "crlf", "---\r\ndescription: Text\r\n---\r\n\r\nBody\r\n", "{'description':'Text'}" },
    { "space-after-fence", "--- \ndescription: Text\n---\t\nBody\n", "{'description':'Text'}" },
    { "blank-lines-first", "\n\n" FENCED("description: Text"), "{'description':'Text'}" },
    { "dashes-in-a-value", FENCED("description: a --- b"), "{'description':'a --- b'}" },
    { "value-on-next-line", FENCED("description:\n  One\n  two"), "{'description':'One two'}" },
    { "folded", FENCED("description: >-\n  Use when: #1\n  fails"), "{'description':'Use when: #1 fails'}" },
    { "colon", FENCED("mode: all\ndescription: Use when: x"), "{'mode':'all','description':'Use when: x'}", 3 },
    { "colon-on-continuation", FENCED("description: Use\n  when: x\nmode: all"),
      "{'description':'Use when: x','mode':'all'}", 2 },
    { "hint-like-a-list", FENCED("argument-hint: [file]"), "{'argument-hint':'[file]'}" },
    { "two-hints", FENCED("argument-hint: [a] [b]"), "{'argument-hint':'[a] [b]'}", 2 },
    { "example-with-escapes", FENCED("description: Use it.\\n<example>user: hi</example>"),
      "{'description':'Use it.\\\\n<example>user: hi</example>'}", 2 },
    { "example-over-lines", FENCED("description: Use it.\n<example>\nuser: hi\n</example>\ncolor: blue"),
      "{'description':'Use it. <example> user: hi </example>','color':'blue'}", 2 },
    { "tools-as-text", FENCED("tools: Read, Bash(git:*)"), "{'tools':'Read, Bash(git:*)'}" },
    { "tools-as-list", FENCED("tools: [Read, Grep]"), "{'tools':['Read','Grep']}" },
    { "rule-without-space", FENCED("tools:\n  skill:true"), "{'tools':{'skill':true}}" },
    { "rule-without-space-among-others", FENCED("permission:\n  edit: deny\n  bash:ask"),
      "{'permission':{'edit':'deny','bash':'ask'}}" },
    { "field-without-space", FENCED("description: Text\nhidden:true"), "{'description':'Text','hidden':true}" },
    { "rules-keep-their-order", FENCED("permission:\n  bash:\n    z*: allow\n    '*': deny"),
      "{'permission':{'bash':{'z*':'allow','*':'deny'}}}" },
    { "hash-in-text", FENCED("description: fix bug #12"), "{'description':'fix bug #12'}" },
    { "hash-colour", FENCED("color: #ff0000"), "{'color':'#ff0000'}" },
    { "comments", FENCED("# One\nmode: all # Two\ndescription: 'Text' # Three"),
      "{'mode':'all','description':'Text'}" },
    { "backquote", FENCED("description: `ls` it"), "{'description':'`ls` it'}", 2 },
    { "star", FENCED("description: *bold* text"), "{'description':'*bold* text'}", 2 },
    { "partly-quoted", FENCED("description: \"a\" and b"), "{'description':'\\'a\\' and b'}", 2 },
    { "backslash-in-quotes", FENCED("description: \"C:\\Users\""), "{'description':'C:\\\\Users'}", 2 },
    { "tab-indent", FENCED("metadata:\n\tauthor: me"), "{'metadata':{'author':'me'}}" },
    { "repeated-key", FENCED("description: One\ndescription: Two"), "{'description':'Two'}", 3 },
    { "braces", FENCED("description: {{x}}"), "{'description':'{{x}}'}", 2 },
    { "number-as-text", FENCED("description: 404"), "{'description':'404'}" },
    { "latin-1", FENCED("description: caf\xE9"), "{'description':'caf\xEF\xBF\xBD'}" },
    { "alias", FENCED("a: &x [1]\nb: *x"), "{'a':[1],'b':[1]}" },
    { "unreadable-rule", FENCED("description: Text\npermission:\n  bash:\n    *: deny"), NULL, 5 },
    { "rule-read-as-text", FENCED("permission:\n  edit deny"), NULL, 2 },
    { "repeated-rule", FENCED("permission: deny\npermission: allow"), NULL, 3 },
    { "never-closed", "---\ndescription: Text\nBody\n", NULL, 1 },
    { "no-fields", FENCED("- a\n- b"), NULL, 2 },
};

static Item *parse(const char *text, json_t *problems)
{
    g_autoptr(GBytes) content = g_bytes_new(text, strlen(text));
    return item_parse(ITEM_AGENT, ORIGIN_OWNER, "sample", content, &(Problems){ problems, "sample.md" });
}

static void test_case(const void *data)
{
    const Case *row = data;
    json_auto_t *problems = json_array();
    g_autoptr(Item) item = parse(row->text, problems);
    g_assert_cmpint(field_int(json_array_get(problems, 0), "line", 0), ==, row->line);
    g_assert_cmpint(item != NULL, ==, row->fields != NULL);
    if (!item)
        return;
    g_autofree char *fields = g_strdelimit(json_encode(item->front), "\"", '\'');
    g_assert_cmpstr(fields, ==, row->fields);
    g_assert_cmpstr(item->body, ==, "Body\n");
}

static void assert_refused(const char *yaml, const char *reason)
{
    json_auto_t *problems = json_array();
    g_autofree char *text = g_strdup_printf(FENCED("%s"), yaml);
    g_assert_null(parse(text, problems));
    g_assert_nonnull(strstr(field_text(json_array_get(problems, 0), "problem"), reason));
}

static void test_limits(void)
{
    g_autofree char *brackets = g_strnfill(50000, '[');
    g_autofree char *deep = g_strconcat("a: ", brackets, NULL);
    assert_refused(deep, "nested");

    g_autofree char *large = g_strnfill(FRONT_MATTER_LIMIT, 'a');
    assert_refused(large, "64 KiB");

    g_autoptr(GString) doubling = g_string_new("a0: &a0 some text");
    for (int i = 1; i < 30; i++)
        g_string_append_printf(doubling, "\na%d: &a%d [*a%d, *a%d]", i, i, i - 1, i - 1);
    assert_refused(doubling->str, "aliases");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/front-matter/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_case);
    }
    g_test_add_func("/front-matter/limits", test_limits);
    return g_test_run();
}
