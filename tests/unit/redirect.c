#include "gateway/oauth/redirect.h"
#include "gateway/oauth/documents.h"

static void test_who_may_register(void)
{
    static const struct {
        const char *uri;
        bool client, owner;
        const char *host;
    } cases[] = {
        { "https://App.example/cb?x=1", true, true, "app.example" },
        { "https://app.example", true, true, "app.example" },
        { "http://localhost:8787/callback", true, true, "localhost" },
        { "http://[::1]/callback", true, true, "::1" },
        { "cursor://anysphere.cursor-mcp/oauth/callback", true, true, "cursor://anysphere.cursor-mcp" },
        { "cursor://other/oauth/callback", false, true, "cursor://other" },
        { "com.example.app:/callback", false, true, "com.example.app://" },
        { "http://app.example/cb" },
        { "http://localhost.app.example/cb" },
        { "http://localhost:1@app.example/cb" },
        { "https://good.example@app.example/cb" },
        { "https://app.example\\.good.example/cb" },
        { "https://app%2eexample/cb" },
        { "https:/app.example/cb" },
        { "https://app.example/cb#part" },
        { "https://app.example/cb\n" },
        { "https://ápp.example/cb" },
        { "javascript://app.example/%0aalert(1)" },
        { "" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *uri = cases[i].uri;
        g_autofree char *host = cases[i].owner ? redirect_host(uri) : NULL;
        if (redirect_is_safe(uri) != cases[i].client || redirect_is_usable(uri) != cases[i].owner)
            g_test_fail_printf("%s is misjudged", uri);
        g_assert_cmpstr(host, ==, cases[i].host);
    }
}

static void test_matching(void)
{
    static const struct {
        const char *registered, *asked;
        bool matches;
    } cases[] = {
        { "http://localhost/callback", "http://localhost:50123/callback", true },
        { "http://127.0.0.1:33418/", "http://127.0.0.1:4000", true },
        { "http://[::1]:1/a?b", "http://[::1]:2/a?b", true },
        { "http://localhost/callback", "http://127.0.0.1/callback", false },
        { "http://localhost/callback", "http://localhost/callback/more", false },
        { "http://localhost/callback", "http://localhost/callback?x=1", false },
        { "https://app.example/cb", "https://app.example:8443/cb", false },
        { "https://app.example/cb", "https://app.example/cb/", false },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *registered = json_pack("[s]", cases[i].registered);
        if (redirect_is_among(cases[i].asked, registered) != cases[i].matches)
            g_test_fail_printf("%s against %s is misjudged", cases[i].asked, cases[i].registered);
    }
}

static void test_parameters_stay_values(void)
{
    json_auto_t *parameters = json_pack("{s:s}", "state", "a&code=b\r\n#");
    g_autofree char *url = redirect_with("https://app.example/cb?own=1", parameters);
    g_assert_cmpstr(url, ==, "https://app.example/cb?own=1&state=a%26code%3Db%0D%0A%23");
}

static void test_document_urls(void)
{
    g_assert_true(document_is_url("https://app.example/.well-known/client.json"));
    g_assert_false(document_is_url("https://app.example"));
    g_assert_false(document_is_url("https://app.example/"));
    g_assert_false(document_is_url("http://localhost/client.json"));
    g_assert_false(document_is_url("https://app.example/a/../client.json"));
    g_assert_false(document_is_url("https://app.example/a/%2E%2e/client.json"));
    g_assert_false(document_is_url("https://me@app.example/client.json"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/redirect/who-may-register", test_who_may_register);
    g_test_add_func("/redirect/matching", test_matching);
    g_test_add_func("/redirect/parameters-stay-values", test_parameters_stay_values);
    g_test_add_func("/redirect/document-urls", test_document_urls);
    return g_test_run();
}
