#include "base/mask.h"
#include "gateway/tools/secrets.h"
#include "remote/runner/secrets/extract.h"

#define M MASK_MARKER
#define KEY_LINE "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7made0up0text"
#define BEGIN                 \
    "-----BEGIN RSA PRIVATE " \
    "KEY-----"
#define END                 \
    "-----END RSA PRIVATE " \
    "KEY-----"

/* A NULL expectation means that the text stays. */
static void check_masked(const Mask *mask, const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *masked = mask_text(mask, cases[i][0]);
        g_assert_cmpstr(masked, ==, cases[i][1] ?: cases[i][0]);
    }
}

static void test_shapes(void)
{
    static const char *const cases[][2] = {
        { "mysql://app:p@ss#1@db:3306/shop", "mysql://app:" M "@db:3306/shop" },
        { "redis://:letmein@cache", "redis://:" M "@cache" },
        { "a=ghp_"
          "0123456789abcdefghij0123456789abcdef;",
          "a=" M ";" },
        { "id AKIA"
          "ABCDEFGHIJKLMNOP.",
          "id " M "." },
        { "Authorization: Bearer 12|abcdefghijklmnopqrstuvwx", "Authorization: Bearer " M },
        { BEGIN "\r\n" KEY_LINE "\r\n" KEY_LINE "\r\nab==\r\n" END, BEGIN "\r\n" M "\r\n" M "\r\n" M "\r\n" END },
        { "\"" BEGIN "\\n" KEY_LINE "\\nab==\\n" END "\\n\"", "\"" BEGIN "\\n" M "\\n" END "\\n\"" },
        { BEGIN "\nProc-Type: 4,ENCRYPTED\n\n" KEY_LINE "\n", BEGIN "\nProc-Type: 4,ENCRYPTED\n\n" M "\n" },
        { "tmp/sess_0f3kq9madeup7r2vb81c4nd5e6\nci_session0123456789abcdef0123456789abcdef",
          "tmp/sess_" M "\nci_session" M },
        { "$config['sess_regenerate_destroy_after_2_days'] = sess_withaverylongnameandnodigit();" },
        { "if (text.startsWith('" BEGIN "')) return parse(text);" },
        { "postgres://app:${DB_PASSWORD}@db/shop" },
        { "https://example.com:8443/users/me@example.com" },
        { "https://example.com:8443?to=me@example.com" },
        { "git@github.com:example/site.git" },
        { "a task-force-with-a-very-long-hyphenated-name, Bearer authentication-is-required-here" },
    };
    check_masked(NULL, cases, G_N_ELEMENTS(cases));
}

static void test_every_kind_of_token(void)
{
    static const char *const prefixes[] = { "AIza",
                                            "ghp_",
                                            "gho_",
                                            "ghu_",
                                            "ghs_",
                                            "ghr_",
                                            "github_pat_",
                                            "npm_",
                                            "whsec_",
                                            "sk_live_",
                                            "rk_test_",
                                            "dop_v1_",
                                            "shpat_",
                                            "glpat-",
                                            "xoxb-",
                                            "sk-proj-",
                                            "sk-",
                                            "GOCSPX-",
                                            "jisr_at_",
                                            "SG.0123456789abcdefghijkl.",
                                            "eyJhbGciOiJub25l.eyJzdWIiOiIxIn0.",
                                            "Bearer ",
                                            "hooks.slack.com/services/" };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        g_autofree char *text = g_strconcat(prefixes[i], "0123456789abcdefghij0123456789abcdefghij012", NULL);
        g_autofree char *masked = mask_text(NULL, text);
        g_assert_nonnull(strstr(masked, M));
    }
}

static void test_values(void)
{
    json_auto_t *values = json_pack("[s, s, s, s, s]", "abcdefgh", "abcdefgh-long", "abcdefgh-m", "fgh12345", "short");
    g_autoptr(Mask) mask = mask_new(values);
    static const char *const cases[][2] = {
        { "abcdefgh", M },        { "(abcdefgh-long)", "(" M ")" }, { "abcdefgh-lon", M "-lon" },
        { "abcdefgh-z", M "-z" }, { "€abcdefgh12345€", "€" M "€" }, { "abcdefg short" },
    };
    check_masked(mask, cases, G_N_ELEMENTS(cases));
}

static void test_a_line_of_one_byte(void)
{
    json_auto_t *values = json_pack("[s]", "{\n secret-key\n}");
    g_autoptr(Mask) mask = mask_new(values);
    static const char *const cases[][2] = { { "a {\n secret-key\n} b", "a " M "\n" M "\n" M " b" } };
    check_masked(mask, cases, G_N_ELEMENTS(cases));
}

static void test_json(void)
{
    json_auto_t *value = json_pack("{s:[s, i], s:s}", "list", "ftp://me:letmein@host", 1, "plain", "text");
    json_auto_t *masked = mask_json(NULL, MASK_ALL, value);
    json_auto_t *known_only = mask_json(NULL, MASK_KNOWN_ONLY, value);
    g_autofree char *text = json_encode(masked);
    g_assert_cmpstr(text, ==, "{\"list\":[\"ftp://me:" M "@host\",1],\"plain\":\"text\"}");
    g_assert_true(known_only == value);
}

static void test_settings(void)
{
    static const struct {
        const char *name, *text, *secret;
        bool found;
    } cases[] = {
        { ".env", "DB_PASSWORD=correcthorse", "correcthorse", true },
        { ".env", "export MAIL_PASS=\"two words here\"\r\n", "two words here", true },
        { ".env", "APP_KEY=base64:bWFkZSB1cCBrZXk=", "bWFkZSB1cCBrZXk=", true },
        { ".env", "TENANT=x7Kp2mQ9vL", "x7Kp2mQ9vL", true },
        { ".env", "# OLD_SECRET=lastyearsone", "lastyearsone", true },
        { ".env", "DB_PASSWORD=a/b@c/d/e", "a%2Fb%40c%2Fd%2Fe", true },
        { ".env", "DATABASE_URL=mysql://app:open%20sesame@db/shop", "open sesame", true },
        { "wp-config.php", "<?php\ndefine( 'DB_PASSWORD', 'correcthorse' );", "correcthorse", true },
        { "wp-config.php", "define('AUTH_SALT', 'a (b) $c #d; e');", "a (b) $c #d; e", true },
        { "config.php", "'password' => 'correcthorse',", "correcthorse", true },
        { "auth.json", "{\"http-basic\":{\"x\":{\"password\":\"correcthorse\"}}}", "correcthorse", true },
        { "secrets.yml", "mail:\n  api_token: correcthorse\n", "correcthorse", true },
        { ".pgpass", "db:5432:shop:app:correcthorse\n", "correcthorse", true },
        { ".netrc", "machine x login me password correcthorse\n", "correcthorse", true },
        { "deploy.secret", "correcthorse\n", "correcthorse", true },
        { "site.key", BEGIN "\n" KEY_LINE "\n" END "\n", KEY_LINE, true },
        { "site.pem", "-----BEGIN CERTIFICATE-----\n" KEY_LINE "\n", KEY_LINE, false },
        { ".env", "APP_ENV=production\n", "production", false },
        { ".env", "DB_PASSWORD=password\n", "password", false },
        { ".env", "DB_COLLATION=utf8mb4_unicode_ci\n", "utf8mb4_unicode_ci", false },
        { ".env", "AWS_DEFAULT_REGION=us-east-1\n", "us-east-1", false },
        { ".env", "APP_NAME=MyShopName\n", "MyShopName", false },
        { ".env", "DB_HOST=127.0.0.1\n", "127.0.0.1", false },
        { ".env", "JWT_SECRET_PATH=config/jwt\n", "config/jwt", false },
        { ".env", "PASSWORD_RESET=https://example.com/reset\n", "https://example.com/reset", false },
        { "wp-config.php", "define('DB_PASSWORD', getenv_docker('X'));", "getenv_docker", false },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *found = json_object();
        g_test_message("%s", cases[i].text);
        extract_settings(found, cases[i].name, cases[i].text);
        g_assert_cmpint(json_object_get(found, cases[i].secret) != NULL, ==, cases[i].found);
    }
}

static void test_data(void)
{
    json_auto_t *found = json_object();
    size_t room = 1000;
    extract_data(found, "people.csv", "7,Ada,555-0100\r\ncustomers\r\n----------\r\n", &room);
    extract_data(found, "people.json", "{\n  \"state\": \"new\",\n  \"mail\": \"a@example.com\"\n}", &room);
    g_autofree char *text = json_encode(found);
    g_assert_cmpstr(text, ==, "{\"7,Ada,555-0100\":null,\"\\\"mail\\\": \\\"a@example.com\\\"\":null}");
}

static void test_editions_in_any_order(void)
{
    static const struct {
        const char *series;
        int number;
        const char *value, *masked;
    } replies[] = {
        { "first", 2, "new-value", "old-value " M },
        { "first", 1, "old-value", "old-value " M },
        { "after a restart", 1, "old-value", M " new-value" },
    };
    Host host = { .secrets = host_secrets_new() };
    for (size_t i = 0; i < G_N_ELEMENTS(replies); i++) {
        json_auto_t *head = json_pack("{s:{s:s, s:s, s:i, s:[s]}}", "secrets", "edition", replies[i].value, "series",
                                      replies[i].series, "number", replies[i].number, "values", replies[i].value);
        host_secrets_learn(host.secrets, head, 0);
        g_autoptr(Mask) mask = host_mask(&host);
        g_autofree char *masked = mask_text(mask, "old-value new-value");
        g_assert_cmpstr(masked, ==, replies[i].masked);
    }
    host_secrets_free(host.secrets);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mask/shapes", test_shapes);
    g_test_add_func("/mask/every-kind-of-token", test_every_kind_of_token);
    g_test_add_func("/mask/values", test_values);
    g_test_add_func("/mask/a-line-of-one-byte", test_a_line_of_one_byte);
    g_test_add_func("/mask/json", test_json);
    g_test_add_func("/mask/settings", test_settings);
    g_test_add_func("/mask/data", test_data);
    g_test_add_func("/mask/editions-in-any-order", test_editions_in_any_order);
    return g_test_run();
}
