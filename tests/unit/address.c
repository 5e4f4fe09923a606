#include "gateway/net/fetch.h"

static Address parsed(const char *text)
{
    Address address = { 0 };
    g_assert_true(address_parse(text, &address));
    return address;
}

static void assert_public(const char *list, bool expected)
{
    g_auto(GStrv) texts = g_strsplit(list, " ", -1);
    for (char **text = texts; *text; text++) {
        Address address = parsed(*text);
        if (address_is_public(&address) != expected || fetch_may_reach(&(Fetch){ 0 }, &address) != expected)
            g_test_fail_printf("%s is misjudged", *text);
    }
}

static void test_public(void)
{
    assert_public("1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 "
                  "223.255.255.255 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2001:200::1 2a00::1",
                  true);
}

static void test_not_public(void)
{
    assert_public("0.0.0.0 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.1 169.254.1.1 172.16.0.0 "
                  "172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 "
                  "::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 "
                  "2001:db8::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1",
                  false);
}

static void test_networks(void)
{
    static const struct {
        const char *address, *network;
        bool within;
    } cases[] = {
        { "10.1.2.3", "10.1.2.3", true },
        { "10.1.2.3", "10.1.2.4", false },
        { "10.1.2.3", "10.0.0.0/15", true },
        { "10.2.0.0", "10.0.0.0/15", false },
        { "::ffff:10.1.2.3", "10.0.0.0/8", true },
        { "fd00::1", "0.0.0.0/0", false },
        { "fd00::1", "fc00::/7", true },
        { "10.1.2.3", "::/0", true },
        { "10.1.2.3", "10.1.2.3/33", false },
        { "10.1.2.3", "10.1.2.3/", false },
        { "10.1.2.3", "", false },
        { "10.1.2.3", "ten/8", false },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Address address = parsed(cases[i].address);
        Fetch fetch = { .networks = (char *const[]){ (char *)cases[i].network, NULL } };
        if (fetch_may_reach(&fetch, &address) != cases[i].within)
            g_test_fail_printf("%s in %s is misjudged", cases[i].address, cases[i].network);
    }
}

static void test_subscriber(void)
{
    Address six = parsed("2001:db8:1:2:3:4:5:6");
    Address four = parsed("::ffff:192.0.2.7");
    g_autofree char *network = address_subscriber(&six);
    g_autofree char *single = address_subscriber(&four);
    g_assert_cmpstr(network, ==, "2001:db8:1:2::/64");
    g_assert_cmpstr(single, ==, "192.0.2.7");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/address/public", test_public);
    g_test_add_func("/address/not-public", test_not_public);
    g_test_add_func("/address/networks", test_networks);
    g_test_add_func("/address/subscriber", test_subscriber);
    return g_test_run();
}
