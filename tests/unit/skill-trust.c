/* A skill's files are handed out for running only as the owner trusted them. The project is read by the real runner. */
#include "chain/bundle/folder.h"
#include "gateway/skills/trust.h"
#include "gateway/tools/secrets.h"

#define SKILL_TEXT "---\nname: tool\ndescription: Runs a script\n---\n"

static char *scratch;

static void put_skill(const char *shelf, const char *script)
{
    g_autofree char *folder = g_build_filename(scratch, shelf, "tool", NULL);
    g_autofree char *main_path = g_build_filename(folder, SKILL_FILE, NULL);
    g_autofree char *script_path = g_build_filename(folder, "run.sh", NULL);
    g_assert_cmpint(g_mkdir_with_parents(folder, 0755), ==, 0);
    g_assert_true(g_file_set_contents(main_path, SKILL_TEXT, -1, NULL));
    g_assert_true(g_file_set_contents(script_path, script, -1, NULL));
}

static void assert_refused(Gateway *gateway, const Host *host, const char *reason)
{
    g_autoptr(GError) error = NULL;
    Deadline deadline = deadline_in(60);
    g_assert_null(skill_trusted(gateway, host, "tool", &deadline, &error));
    g_assert_error(error, JISR_ERROR, JISR_ERROR_NEEDS_APPROVAL);
    g_assert_nonnull(strstr(error->message, reason));
}

/* Takes `skill`. */
static void assert_runs_once_trusted(Gateway *gateway, const Host *host, Skill *skill, const char *script)
{
    g_assert_true(trust_grant(gateway->db, skill, NULL));
    skill_free(skill);
    Deadline deadline = deadline_in(60);
    g_autoptr(Skill) trusted = skill_trusted(gateway, host, "tool", &deadline, NULL);
    GBytes *content = skill_files_find(trusted->files, "run.sh")->content;
    g_assert_cmpmem(g_bytes_get_data(content, NULL), g_bytes_get_size(content), script, strlen(script));
}

static void check_trust(Gateway *gateway, const Host *host)
{
    g_autoptr(Catalog) catalog = bundle_catalog(gateway->bundle);
    assert_refused(gateway, host, "is not trusted");
    assert_runs_once_trusted(gateway, host,
                             skill_local(catalog, catalog_lookup(catalog, "tool"), SKILL_EVERY_FILE, NULL), "owner");
    put_skill("owner/skills", "edited");
    assert_refused(gateway, host, "has changed");

    put_skill("site/.claude/skills", "owner");
    assert_refused(gateway, host, "jisr skills trust tool --host main");
    Deadline deadline = deadline_in(60);
    assert_runs_once_trusted(
        gateway, host, project_skill(&(Project){ host, catalog, &deadline }, "tool", SKILL_EVERY_FILE, NULL), "owner");
    put_skill("site/.claude/skills", "edited");
    assert_refused(gateway, host, "has changed");
}

static void test_trust(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *build = g_canonicalize_filename("../../..", program);
    g_autofree char *shipped = g_build_filename(build, "bundle", NULL);
    g_autofree char *owner = g_build_filename(scratch, "owner", NULL);
    g_autofree char *site = g_build_filename(scratch, "site", NULL);
    g_autofree char *store = g_build_filename(scratch, "store", NULL);
    put_skill("owner/skills", "owner");
    g_assert_cmpint(g_mkdir_with_parents(site, 0755), ==, 0);

    g_autoptr(Db) db = db_open(":memory:", NULL);
    g_autoptr(Bundle) bundle = bundle_load((const char *[]){ shipped, owner, NULL }, NULL);
    json_auto_t *hello = json_pack("{s:s,s:s,s:[s],s:s}", "host", "main", "gateway_id", "0123456789abcdef", "roots",
                                   site, "store", store);
    const RemoteConfig config = { .name = "main", .ssh_host = "local", .store = store };
    const Host host = { .name = "main", .remote = remote_new(&config, build, hello), .secrets = host_secrets_new() };
    check_trust(&(Gateway){ .db = db, .bundle = bundle }, &host);
    remote_free(host.remote);
    host_secrets_free(host.secrets);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/skill-trust/only-the-trusted-bytes-run", test_trust);
    scratch = g_dir_make_tmp("jisr-trust-XXXXXX", NULL);
    int status = g_test_run();
    folder_remove(scratch);
    g_free(scratch);
    return status;
}
