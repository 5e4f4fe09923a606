/* Compose files, by Compose itself, which needs no daemon for that. */
#include "remote/runner/process/command.h"
#include "remote/runner/validate/files.h"
#include "remote/runner/validate/program.h"

#define DENIED "[Pp]ermission denied|operation not permitted"

static char *first_matching(const char *folder, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        g_autofree char *pattern = g_build_filename(folder, *patterns, NULL);
        g_auto(GStrv) paths = files_matching(pattern);
        if (*paths)
            return g_strdup(*paths);
    }
    return NULL;
}

const char *const *compose_program(Runner *runner)
{
    static const char *const plugin[] = { "docker", "compose", NULL };
    static const char *const alone[] = { "docker-compose", NULL };
    g_autofree char *installed = first_matching(
        "/usr", WORDS("lib*/docker/cli-plugins/docker-compose", "local/lib*/docker/cli-plugins/docker-compose"));
    g_autofree char *found = installed ? NULL : command_find(runner, *alone);
    return installed ? plugin : found ? alone : NULL;
}

static Verdict run_compose(const Subject *subject, const char *const *compose, const char *base, bool blind)
{
    g_autofree char *folder = g_path_get_dirname(subject->path);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)compose);
    g_strv_builder_add_many(words, "--project-name", "check", "--project-directory", folder, NULL);
    if (blind)
        g_strv_builder_add_many(words, "--env-file", "./.empty", NULL);
    if (base)
        g_strv_builder_add_many(words, "--file", base, NULL);
    g_strv_builder_add_many(words, "--file", "./compose.yaml", "config", "--quiet", NULL);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    return program_check(subject, &(Program){ (const char *const *)argv, "docker-compose", .copy = "compose.yaml",
                                              .blind = blind, .reads_hidden = !blind, .blocked = DENIED,
                                              .noise = "variable is not set|`version` is obsolete" });
}

Verdict check_compose(const Subject *subject)
{
    const char *const *compose = compose_program(subject->scene->runner);
    if (!compose)
        return verdict_of(VERDICT_UNCHECKED, COMPOSE_MISSING);
    /* One such as compose.prod.yaml may only add to the main file. */
    g_autofree char *folder = g_path_get_dirname(subject->path);
    bool adds = path_matches(strrchr(subject->path, '/'), WORDS("*compose.*.y*ml"));
    g_autofree char *base = adds ? first_matching(folder, WORDS("compose.y*ml", "docker-compose.y*ml")) : NULL;

    g_auto(Verdict) verdict = run_compose(subject, compose, base, false);
    if (verdict.kind == VERDICT_VALID)
        return (Verdict){ VERDICT_VALID };
    if (verdict.kind != VERDICT_INVALID)
        return (Verdict){ verdict.kind, g_steal_pointer(&verdict.message) };

    /* Compose puts the values of .env into its complaints. So the words come from a run that cannot open it. */
    g_auto(Verdict) blind = run_compose(subject, compose, base, true);
    if (blind.kind == VERDICT_INVALID)
        return verdict_of(VERDICT_INVALID, "%s\n(These words come from a run without .env.)", blind.message);
    return verdict_of(VERDICT_INVALID,
                      "Compose refuses %s once its env files are read. Its message is withheld, as it "
                      "could quote them. Look at the keys and at each use of a variable.",
                      subject->path);
}
