/* The web tools' rules and texts, as pure functions. Nothing here opens a socket. */
#include "gateway/tools/web/readable.h"
#include "gateway/tools/web/rules.h"

static void test_urls(void)
{
    static const struct {
        const char *given, *text, *file;
    } cases[] = {
        { " HTTPS://Shop.Example.:443#top", "https://shop.example/", "/" },
        { "http://bücher.example/a b?é", "http://xn--bcher-kva.example/a%20b?%C3%A9", "/a b" },
        { "http://[::FFFF:127.0.0.1]:81/", "http://127.0.0.1:81/", "/" },
        { "http://[0::1]/a/../b", "http://[::1]/b", "/b" },
        { "http://shop.example@other.example/", "http://shop.example@other.example/", "/" },
        { "http://a.example//x%5C..%252f%2eenv;v=1", NULL, "/.env" },
        { "http://a.example/.env.%20/", NULL, "/.env" },
        { "http://a.example/.env%00.png", NULL, "/.env" },
        { "http://a.example/x/..;/.git/HEAD", NULL, "/.git/HEAD" },
        { "ftp://a.example/" },
        { "a.example" },
        { "http:///path" },
        { "http://a.example:0/" },
        { "http://a.example:65536/" },
        { "http://a..example/" },
        { "http://a.example%2fb/" },
        { "http://[fe80::1%25eth0]/" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Url) url = url_parse(cases[i].given, NULL);
        g_autofree char *file = url ? url_file_path(url) : NULL;
        g_test_message("%s", cases[i].given);
        g_assert_cmpstr(file, ==, cases[i].file);
        if (url && cases[i].text)
            g_assert_cmpstr(url->text, ==, cases[i].text);
    }
}

typedef enum { NO_LOOKUP, NO_CONNECTION, ADMITTED } Verdict;

#define PUBLIC "93.184.216.34"

static const struct {
    const char *url, *address;
    Verdict verdict;
    const char *site, *allowed, *scope;
} verdicts[] = {
    { "https://shop.example/", PUBLIC, NO_LOOKUP },
    { "http://shop.example/", PUBLIC, ADMITTED, .site = "https://Shop.example/en" },
    { "https://shop.example/", "10.0.0.5", ADMITTED, .site = "https://shop.example" },
    { "https://shop.example/", "169.254.169.254", NO_CONNECTION, .site = "https://shop.example" },
    { "http://shop.example:9200/", PUBLIC, NO_LOOKUP, .site = "https://shop.example" },
    { "https://data.shop.example/", PUBLIC, NO_LOOKUP, .site = "https://shop.example" },
    { "https://shop.example@other.example/", PUBLIC, NO_LOOKUP, .site = "https://shop.example" },
    { "http://localhost:8080/", "127.0.0.1", ADMITTED, .site = "http://127.0.0.1:8080" },
    { "http://127.0.0.1:6379/", "127.0.0.1", NO_LOOKUP, .site = "http://127.0.0.1:8080" },

    { "https://docs.example/", PUBLIC, ADMITTED, .allowed = "docs.example" },
    { "https://data.docs.example/", PUBLIC, NO_LOOKUP, .allowed = "docs.example" },
    { "https://a.docs.example/", PUBLIC, ADMITTED, .allowed = "*.docs.example" },
    { "https://otherdocs.example/", PUBLIC, NO_LOOKUP, .allowed = "*.docs.example" },
    { "https://docs.example/", PUBLIC, NO_LOOKUP, .allowed = "docs.example:8443" },
    { "https://docs.example/", "127.0.0.1", NO_CONNECTION, .allowed = "docs.example" },
    { "https://any.example/", PUBLIC, ADMITTED, .allowed = "*" },
    { "https://any.example/", "::ffff:192.168.1.1", NO_CONNECTION, .allowed = "*" },
    { "http://2130706433/", "127.0.0.1", NO_CONNECTION, .allowed = "*" },
    { "http://[::]/", "::", NO_CONNECTION, .allowed = "*" },
    { "http://168.63.129.16/", "168.63.129.16", NO_CONNECTION, .allowed = "*" },
    { "http://10.1.2.3/", "10.1.2.3", ADMITTED, .allowed = "10.0.0.0/8" },
    { "http://data.example/", "10.1.2.3", NO_LOOKUP, .allowed = "10.0.0.0/8" },
    { "http://169.254.169.254/", "169.254.169.254", NO_LOOKUP, .allowed = "0.0.0.0/0" },
    { "http://169.254.1.1/", "169.254.1.1", ADMITTED, .allowed = "169.254.1.1" },
    { "http://[fd00::5]:81/", "fd00::5", ADMITTED, .allowed = "[fd00::5]:81" },
    { "http://[fd00::5]:82/", "fd00::5", NO_LOOKUP, .allowed = "[fd00::5]:81" },
    { "http://localhost:3000/", "::1", ADMITTED, .allowed = "localhost:3000" },

    { "https://api.example/", PUBLIC, ADMITTED, .scope = "url:API.example" },
    { "https://api.example/", "10.0.0.5", NO_CONNECTION, .scope = "url:api.example" },
    { "https://api.example/", PUBLIC, NO_LOOKUP, .scope = "url:api.example:8443" },
    { "http://10.0.0.5:81/", "10.0.0.5", ADMITTED, .scope = "url:10.0.0.5" },
    { "http://[::1]:81/", "::1", ADMITTED, .scope = "url:[::1]" },
    { "http://localhost:81/", "127.0.0.1", ADMITTED, .scope = "url:localhost" },
    { "http://169.254.169.254/", "169.254.169.254", NO_CONNECTION, .scope = "url:169.254.169.254" },
};

static Verdict judge(const WebRules *rules, const char *text, const char *resolved)
{
    g_autoptr(Url) url = url_parse(text, NULL);
    Address address;
    g_assert_true(address_parse(resolved, &address));
    return !rules_admit_name(rules, url)               ? NO_LOOKUP
           : rules_admit_address(rules, url, &address) ? ADMITTED
                                                       : NO_CONNECTION;
}

static void test_verdicts(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(verdicts); i++) {
        json_auto_t *scope = json_pack("[s*]", verdicts[i].scope);
        WebRules rules = { (char *[]){ (char *)verdicts[i].site, NULL },
                           (char *[]){ (char *)verdicts[i].allowed, NULL }, scope, .scope_names_addresses = true };
        g_test_message("%s at %s", verdicts[i].url, verdicts[i].address);
        g_assert_cmpint(judge(&rules, verdicts[i].url, verdicts[i].address), ==, verdicts[i].verdict);
    }
}

static void test_modes(void)
{
    json_auto_t *scope = json_pack("[s]", "url:10.0.0.5");
    WebRules rules = { (char *[]){ "https://shop.example", NULL }, (char *[]){ NULL }, scope, .handshake = true };
    g_assert_cmpint(judge(&rules, "http://10.0.0.5/", "10.0.0.5"), ==, NO_CONNECTION);
    g_assert_cmpint(judge(&rules, "https://shop.example:993/", PUBLIC), ==, ADMITTED);
    g_assert_cmpint(judge(&rules, "https://shop.example:993/", "127.0.0.1"), ==, NO_CONNECTION);
}

static void test_texts(void)
{
    static const struct {
        const char *type, *body, *text;
    } cases[] = {
        { "text/html", "", "" },
        { "text/html", "<p>a\r\n  <b>b</b>c &amp; é<p>d<br>e", "a bc & é\n\nd\ne" },
        { "text/html", "\xEF\xBB\xBF<!DOCTYPE html><title>T</title><h2>x</h2>", "Title: T\n\n## x" },
        { "text/html", "<style>p{}</style><script>'</p>'</script><p hidden>no</p><!-- no -->yes", "yes" },
        { "text/html", "<ul><li><a href=../b>one</a><li><li><a href=#c>two</a></ul>",
          "- one <https://a.example/b>\n- two" },
        { "text/html", "<table><tr><th>a<th>b<tr><td>1<td>2</table>z", "a | b\n1 | 2\n\nz" },
        { "text/html", "<pre>if a:\n    <i>b</i></pre>", "```\nif a:\n    b\n```" },
        { "text/html", "<img alt=Logo><input name=q><input type=hidden name=t><button>Go</button>",
          "[image: Logo] [field: q] [Go]" },
        { "text/html", "<meta charset=windows-1251><p>\xEC\xEE\xF1\xF2", "мост" },
        { "TEXT/HTML; Charset=ISO-8859-1", "<meta charset=iso-8859-1>caf\xE9", "café" },
        { "application/json", "{\"a\": \"<b>\"}", "{\"a\": \"<b>\"}" },
        { "text/plain; charset=unheard-of", "a\xFF", "a\uFFFD" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) body = g_string_new(cases[i].body);
        g_autofree char *text = readable_text(body, cases[i].type, "https://a.example/x/y", false);
        g_assert_cmpstr(text, ==, cases[i].text);
    }
}

static void test_deep_nesting(void)
{
    g_autoptr(GString) body = g_string_new(NULL);
    for (int i = 0; i < 50000; i++)
        g_string_append(body, "<div>");
    g_autofree char *text = readable_text(g_string_append(body, "deep"), "text/html", "https://a.example/", false);
    g_assert_cmpstr(text, ==, "deep");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/web/urls", test_urls);
    g_test_add_func("/web/verdicts", test_verdicts);
    g_test_add_func("/web/modes", test_modes);
    g_test_add_func("/web/texts", test_texts);
    g_test_add_func("/web/deep-nesting", test_deep_nesting);
    return g_test_run();
}
