/* Loading a stack of bundles, the briefs made from it, and expanding its commands. */
#include "chain/bundle.h"

#include "chain/bundle/command.h"
#include "chain/bundle/folder.h"
#include "chain/bundle/skill.h"

#include <sys/stat.h>
#include <unistd.h>

#define SKILL(name, body) "---\nname: " name "\ndescription: About it\n---\n" body "\n"

typedef struct {
    char *owner;
    Bundle *bundle;
} Fixture;

static void set_up(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *shipped = g_canonicalize_filename("../../../bundle", program);
    fixture->owner = g_dir_make_tmp("jisr-bundle-XXXXXX", NULL);
    fixture->bundle = bundle_load((const char *[]){ shipped, fixture->owner, NULL }, NULL);
    g_assert_nonnull(fixture->bundle);
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    bundle_free(fixture->bundle);
    folder_remove(fixture->owner);
    g_free(fixture->owner);
}

static void put(const Fixture *fixture, const char *relative, const char *text)
{
    g_autofree char *path = g_build_filename(fixture->owner, relative, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_assert_cmpint(g_mkdir_with_parents(folder, 0700), ==, 0);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
    bundle_reload(fixture->bundle);
}

static void put_link(const Fixture *fixture, const char *relative, const char *target)
{
    g_autofree char *path = g_build_filename(fixture->owner, relative, NULL);
    g_assert_cmpint(symlink(target, path), ==, 0);
}

static bool brief_has(const Fixture *fixture, Stage stage, const char *task, const char *text)
{
    g_autofree char *brief = bundle_brief(fixture->bundle, stage, task);
    g_assert_cmpuint(strlen(brief), <, BRIEF_LIMIT);
    g_assert_true(g_utf8_validate(brief, -1, NULL));
    return strstr(brief, text);
}

static void assert_problem(const Catalog *catalog, size_t index, const char *file, int line)
{
    const json_t *problem = json_array_get(catalog->problems, index);
    g_assert_true(g_str_has_suffix(field_text(problem, "file"), file));
    g_assert_cmpint(field_int(problem, "line", 0), ==, line);
}

static void test_shipped(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_autoptr(Catalog) catalog = bundle_catalog(fixture->bundle);
    g_autofree char *problems = json_encode(catalog->problems);
    g_assert_cmpstr(problems, ==, "[]");
    size_t total = 0;
    for (Stage stage = 0; stage < STAGE_DONE; stage++) {
        g_assert_nonnull(catalog->drivers[stage].agent);
        g_autofree char *brief = bundle_brief(fixture->bundle, stage, "Say hello");
        /* The reply's `next` gives the closing call, with the chain's real id. */
        g_assert_null(strstr(brief, "chain_advance {"));
        total += strlen(brief);
    }
    g_test_message("All ten briefs: %zu bytes", total);
    g_assert_cmpuint(total, <, 7000);
}

static void test_runbooks(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    static const char *const rows[][2] = {
        { "The shop gives a 502!", "\"site-down\"" },
        { "No space left on device", "\"disk-full\"" },
        { "Run the pending MIGRATIONS", "\"schema-migration\"" },
        { "Order 17 has the wrong price", "\"data-fix\"" },
        { "جدد شهادة SSL", "\"certificate-expiry\"" },
        { "Warm cache, please", "\"warm-cache\"" },
    };
    put(fixture, "skills/warm-cache/SKILL.md", SKILL("warm-cache", "Steps"));
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        g_assert_true(brief_has(fixture, STAGE_SPEC, rows[i][0], rows[i][1]));
    g_assert_false(brief_has(fixture, STAGE_SPEC, "Rename the download program", "Runbooks"));
    g_assert_false(brief_has(fixture, STAGE_QUALITY, rows[0][0], "Runbooks"));
}

static void test_overrides(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    put(fixture, "agents/team/checker.md", "Our own checker.");
    put(fixture, "agent/critic.md", "---\ndisable: true\n---\n");
    put(fixture, "skill/ours/skill.md", SKILL("ours", "Our own steps."));
    put(fixture, "stages.yaml",
        "\xEF\xBB\xBF# Ours\r\ntest: {agent: team/checker, skill: ours}\r\nSHIP: {agent: sre}\r\nPLAN: {skill: "
        "missing}\r\n");
    g_assert_true(brief_has(fixture, STAGE_TEST, "", "Our own checker.\n\nOur own steps."));

    g_autoptr(Catalog) catalog = bundle_catalog(fixture->bundle);
    g_assert_null(catalog_lookup(catalog, "critic"));
    g_assert_true(catalog_reserves(catalog, "ours"));
    g_assert_cmpuint(json_array_size(catalog->problems), ==, 3);
    g_assert_nonnull(strstr(field_text(json_array_get(catalog->problems, 0), "problem"), "no agent named critic"));
    assert_problem(catalog, 1, "stages.yaml", 3);
    assert_problem(catalog, 2, "stages.yaml", 4);
}

static void test_long_override(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_autoptr(GString) text = g_string_new(SKILL("stage-plan", "Never call chain_advance {} early."));
    while (text->len < 20000)
        g_string_append(text, "جسر ");
    put(fixture, "skills/stage-plan/SKILL.md", text->str);
    put(fixture, "agent/architect.md", text->str + strlen("---\nname: stage-plan\ndescription: About it\n---\n"));
    const char *task = "nginx is down, the disk is full and the certificate expired";
    g_assert_true(brief_has(fixture, STAGE_PLAN, task, "skill/stage-plan"));
}

static void test_bad_files(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    put(fixture, "agent/good.md", "Fine.");
    put(fixture, "agent/tester.md", "---\nmode: all\npermission:\n  edit: [\n---\nBroken.");
    put_link(fixture, "agent/loop", ".");
    g_autofree char *pipe = g_build_filename(fixture->owner, "agent/pipe.md", NULL);
    g_assert_cmpint(mkfifo(pipe, 0600), ==, 0);

    g_autoptr(Catalog) catalog = bundle_catalog(fixture->bundle);
    g_assert_cmpstr(catalog_lookup(catalog, "agent/good")->body, ==, "Fine.");
    g_assert_cmpint(catalog_lookup(catalog, "tester")->origin, ==, ORIGIN_JISR);
    g_assert_cmpuint(json_array_size(catalog->problems), ==, 2);
    assert_problem(catalog, 0, "pipe.md", 1);
    assert_problem(catalog, 1, "tester.md", 5);
}

static void test_skill_files(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    put(fixture, "skills/one/skill.md", SKILL("one", "Steps"));
    put(fixture, "skills/one/scripts/run.sh", "true");
    put(fixture, "skills/one/.env", "KEY=value");
    put(fixture, "skills/one/.git/config", "");
    put(fixture, "beside.txt", "Not the skill's");
    put_link(fixture, "skills/one/link.txt", "../../beside.txt");
    put_link(fixture, "skills/one/up", "../..");

    g_autoptr(Catalog) catalog = bundle_catalog(fixture->bundle);
    g_autoptr(GPtrArray) files = skill_files_read(catalog_lookup(catalog, "one")->path, SKILL_EVERY_FILE, NULL);
    json_auto_t *paths = skill_files_paths(files);
    g_autofree char *listed = json_encode(paths);
    g_assert_cmpstr(listed, ==, "[\"scripts/run.sh\",\"SKILL.md\"]");

    static const char *const outside[] = { "", "/etc/passwd", "//a", "..", "../a", "a/../../b", "a//b", ".", "a/" };
    for (size_t i = 0; i < G_N_ELEMENTS(outside); i++)
        g_assert_false(skill_path_is_inside(outside[i]));
    g_assert_true(skill_path_is_inside("a/..b/.c"));
}

static void test_commands(void)
{
    static const char *const rows[][3] = {
        { "Do $ARGUMENTS now", "{'arguments':'a $1 b'}", "Do a $1 b now" },
        { "Do {ARGS}", "{}", "Do " },
        { "Do it", "{'arguments':'fast'}", "Do it\nfast" },
        { "$2|$1|$10", "{'arguments':'\\'a b\\' c  d'}", "c  d|a b|$10" },
        { "$1|$2|$ARGUMENTS", "{'arg1':'a b','arg2':'c'}", "a b|c|a b c" },
        { "---\nargument-hint: <file> [why]\n---\n$1|$2", "{'file':'a'}", "a|" },
        { "---\nargument-hint: <file> [why]\n---\n$1|$2", "{'why':'a'}", NULL },
        { "Do $ARGUMENTS", "{'other':'a'}", NULL },
        { "Do $ARGUMENTS", "{'arguments':1}", NULL },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        json_auto_t *problems = json_array();
        g_autoptr(GBytes) content = g_bytes_new_static(rows[i][0], strlen(rows[i][0]));
        g_autoptr(Item) command =
            item_parse(ITEM_COMMAND, ORIGIN_OWNER, "do", content, &(Problems){ problems, "do.md" });
        g_autofree char *encoded = g_strdelimit(g_strdup(rows[i][1]), "'", '"');
        json_auto_t *given = json_decode(encoded, strlen(encoded), NULL);
        g_autofree char *text = command_expand(command, given, NULL);
        g_assert_cmpstr(text, ==, rows[i][2]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/bundle/shipped-briefs-are-short", Fixture, NULL, set_up, test_shipped, tear_down);
    g_test_add("/bundle/runbooks-fit-the-task", Fixture, NULL, set_up, test_runbooks, tear_down);
    g_test_add("/bundle/owner-overrides-the-stage-table", Fixture, NULL, set_up, test_overrides, tear_down);
    g_test_add("/bundle/long-override-is-cut", Fixture, NULL, set_up, test_long_override, tear_down);
    g_test_add("/bundle/bad-file-affects-only-itself", Fixture, NULL, set_up, test_bad_files, tear_down);
    g_test_add("/bundle/skill-files-stay-in-their-folder", Fixture, NULL, set_up, test_skill_files, tear_down);
    g_test_add_func("/bundle/commands-expand", test_commands);
    return g_test_run();
}
