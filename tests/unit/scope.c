/* The table of scope entries: spelling, refusals, covering and meaning. */
#include "chain/scope.h"

static json_t *parse_one(const char *entry, GError **error)
{
    json_auto_t *entries = json_pack("[s]", entry);
    return scope_parse(entries, error);
}

static void test_spelling(void)
{
    json_auto_t *entries =
        json_pack("[s,s,s,s,s]", " Path: /srv/My App ", "SHELL", "shell", "git:Push", "table:Orders");
    json_auto_t *scope = scope_parse(entries, NULL);
    g_autofree char *text = json_encode(scope);
    g_assert_cmpstr(text, ==, "[\"path:/srv/My App\",\"shell\",\"git:push\",\"table:Orders\"]");
}

static void test_refusals(void)
{
    const char *const entries[] = {
        "",           "everything", "/var/www",    "path:",  "path:/a/*",    "table:*",  "table:a,b",
        "shell:sudo", "git:pull",   "service:a b", "shellx", "path:/a\nfoo", "redis:a*", "url:https://example.test/"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(parse_one(entries[i], &error));
        g_assert_error(error, JISR_ERROR, JISR_ERROR_INVALID);
        g_assert_nonnull(strstr(error->message, "path:PATH, table:NAME"));
    }
}

static void test_covering(void)
{
    const struct {
        const char *granted, *needed;
        bool covered;
    } cases[] = {
        { "path:/srv/app", "path:/srv/app", true },
        { "path:/srv/app", "path:/srv/app/a/b", true },
        { "path:/srv/app", "path:/srv/app2", false },
        { "path:/srv/app", "path:/srv/app/../other", false },
        { "path:/srv/app", "discard:/srv/app/big.log", false },
        { "discard:/var/log/big.log", "discard:/var/log/big.log", true },
        { "discard:/var/log", "discard:/var/log/big.log", false },
        { "table:orders", "table:orders", true },
        { "table:orders", "table:orders_old", false },
        { "redis:cache:", "redis:cache:home", true },
        { "redis:cache:", "redis:session:1", false },
        { "redis:cache:", "redis:", false },
        { "redis:", "redis:any", true },
        { "shell", "shell:unconfined", false },
        { "service:nginx", "service:nginx.service", true },
        { "service:nginx", "service:nginx.socket", false },
        { "container:web", "exec:web", false },
        { "url:API.example.test", "url:api.example.test", true },
        { "url:example.test", "url:api.example.test", false },
        { "db:irreversible", "db:skip-backup", false },
        { "shell", "unknown", false },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *scope = parse_one(cases[i].granted, NULL);
        g_assert_nonnull(scope);
        if (scope_covers(scope, cases[i].needed) != cases[i].covered)
            g_test_fail_printf("%s against %s", cases[i].needed, cases[i].granted);
    }
}

static void test_pinning(void)
{
    json_auto_t *scope = json_pack("[s,s,s,s]", "path:current", "shell", "discard:big.log", "path:releases/2");
    json_auto_t *physical = json_pack("[s,s,s]", "/srv/releases/2", "/srv/big.log", "/srv/releases/2");
    json_auto_t *pinned = scope_pin(scope, physical, NULL);
    g_autofree char *text = json_encode(pinned);
    g_assert_cmpstr(text, ==, "[\"path:/srv/releases/2\",\"shell\",\"discard:/srv/big.log\"]");

    json_auto_t *too_few = json_pack("[s]", "/srv");
    json_auto_t *relative = json_pack("[s,s,s]", "/srv", "", "/srv");
    g_assert_null(scope_pin(scope, too_few, NULL));
    g_assert_null(scope_pin(scope, relative, NULL));
}

static void test_meaning(void)
{
    const struct {
        const char *entry, *words;
        bool undoable, secrets;
    } cases[] = {
        { "path:/srv/PATH", "under /srv/PATH.", true, false },
        { "table:orders", "table orders", true, false },
        { "redis:", "every Redis key", true, false },
        { "shell", "read secrets", true, true },
        { "agent", "read secrets", true, true },
        { "service:nginx", "service nginx", false, false },
        { "container:web", "container web", false, false },
        { "exec:web", "any command", false, true },
        { "url:example.test", "example.test", false, false },
        { "git:push", "Push", false, false },
        { "shell:unconfined", "no confinement", false, true },
        { "db:irreversible", "DROP", false, false },
        { "db:skip-backup", "dump", false, false },
        { "discard:/a.log", "no backup", false, false },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *scope = parse_one(cases[i].entry, NULL);
        json_auto_t *explained = scope_explain(scope);
        const json_t *entry = json_array_get(explained, 0);
        g_assert_nonnull(strstr(field_text(entry, "meaning"), cases[i].words));
        g_assert_cmpint(field_flag(entry, "undoable"), ==, cases[i].undoable);
        g_assert_cmpint(field_flag(entry, "secrets"), ==, cases[i].secrets);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/scope/spelling", test_spelling);
    g_test_add_func("/scope/refusals", test_refusals);
    g_test_add_func("/scope/covering", test_covering);
    g_test_add_func("/scope/pinning", test_pinning);
    g_test_add_func("/scope/meaning", test_meaning);
    return g_test_run();
}
