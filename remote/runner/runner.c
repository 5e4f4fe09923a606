#include "remote/runner/runner.h"

#include "remote/runner/access/rules.h"
#include "remote/runner/process/command.h"
#include "remote/runner/secrets/secrets.h"
#include "remote/runner/store/store.h"
#include "remote/wire/message.h"

#include <sys/utsname.h>
#include <unistd.h>

static char *resolve_store(const char *store, GError **error)
{
    const char *home = g_getenv("HOME");
    if (g_path_is_absolute(store))
        return g_canonicalize_filename(store, "/");
    if (!g_str_has_prefix(store, "~/") || !home || !g_path_is_absolute(home))
        return fail_null(error, JISR_ERROR_INVALID,
                         "The store \"%s\" leads to no folder on this host. Set the host's STORE to an absolute path.",
                         store);
    return g_canonicalize_filename(store + 1 + strspn(store + 1, "/"), home);
}

Runner *runner_new(json_t *hello, GError **error)
{
    g_autofree char *store_path = resolve_store(field_text_or(hello, "store", STORE_DEFAULT), error);
    Rules *rules = store_path ? rules_new(hello, store_path, error) : NULL;
    if (!rules)
        return NULL;
    Runner *runner = g_new0(Runner, 1);
    runner->hello = json_incref(hello);
    runner->store_path = g_steal_pointer(&store_path);
    runner->rules = rules;
    runner->secrets = secrets_new(rules);
    runner->store = store_new(runner);
    runner->commands = commands_new(runner);
    return runner;
}

void runner_free(Runner *runner)
{
    commands_free(runner->commands);
    store_free(runner->store);
    secrets_free(runner->secrets);
    rules_free(runner->rules);
    g_free(runner->store_path);
    json_decref(runner->hello);
    g_free(runner);
}

json_t *runner_describe(const Runner *runner)
{
    struct utsname system = { 0 };
    uname(&system);
    json_t *facts = json_object();
    field_set_text(facts, "version", JISR_VERSION);
    field_set_text(facts, "arch", system.machine);
    field_set_text(facts, "kernel", system.release);
    field_set_text(facts, "hostname", system.nodename);
    field_set_int(facts, "pid", getpid());
    field_set_int(facts, "uid", geteuid());
    field_set_text(facts, "user", g_getenv("USER"));
    field_set_text(facts, "home", g_getenv("HOME"));
    field_set_text(facts, "store", runner->store_path);
    return facts;
}
