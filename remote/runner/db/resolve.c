#include "remote/runner/db/resolve.h"

#include <arpa/inet.h>
#include <resolv.h>

#define DNS_SECONDS 3
#define DNS_ANSWER_BYTES 4096

static void add_bytes(GArray *addresses, const void *bytes, size_t size, guint16 port)
{
    HostAddress address = { .v6 = { .sin6_family = size == NS_INADDRSZ ? AF_INET : AF_INET6,
                                    .sin6_port = htons(port) } };
    memcpy(size == NS_INADDRSZ ? (void *)&address.v4.sin_addr : (void *)&address.v6.sin6_addr, bytes, size);
    g_array_append_val(addresses, address);
}

static void add_text(GArray *addresses, const char *text, guint16 port)
{
    struct in6_addr bytes;
    if (inet_pton(AF_INET, text, &bytes) == 1)
        add_bytes(addresses, &bytes, NS_INADDRSZ, port);
    else if (inet_pton(AF_INET6, text, &bytes) == 1)
        add_bytes(addresses, &bytes, NS_IN6ADDRSZ, port);
}

void resolve_from_hosts(GArray *addresses, const char *text, const char *name, guint16 port)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (GStrv line = lines; *line; line++) {
        *strchrnul(*line, '#') = 0;
        g_auto(GStrv) words = g_strsplit_set(g_strchug(*line), " \t\r", -1);
        for (size_t i = 1; words[0] && words[i]; i++)
            if (g_ascii_strcasecmp(words[i], name) == 0)
                add_text(addresses, words[0], port);
    }
}

static unsigned read_short(const guint8 *at)
{
    return at[0] << 8 | at[1];
}

void resolve_from_answer(GArray *addresses, const guint8 *answer, size_t size, guint16 port)
{
    if (size < NS_HFIXEDSZ)
        return;
    const guint8 *at = answer + NS_HFIXEDSZ, *end = answer + size;
    unsigned questions = read_short(answer + 4), records = read_short(answer + 6);
    for (unsigned i = 0; i < questions + records; i++) {
        int name = dn_skipname(at, end), fixed = i < questions ? NS_QFIXEDSZ : NS_RRFIXEDSZ;
        if (name < 0 || end - at < name + fixed)
            return;
        unsigned type = read_short(at + name), length = i < questions ? 0 : read_short(at + name + 8);
        at += name + fixed;
        if (end - at < length)
            return;
        if ((type == ns_t_a && length == NS_INADDRSZ) || (type == ns_t_aaaa && length == NS_IN6ADDRSZ))
            add_bytes(addresses, at, length, port);
        at += length;
    }
}

static void ask_dns(GArray *addresses, const char *name, guint16 port)
{
    struct __res_state resolver = { 0 };
    if (res_ninit(&resolver) != 0)
        return;
    resolver.retrans = MIN(resolver.retrans, DNS_SECONDS);
    const int types[] = { ns_t_a, ns_t_aaaa };
    for (size_t i = 0; i < G_N_ELEMENTS(types) && !addresses->len; i++) {
        guint8 answer[DNS_ANSWER_BYTES];
        int size = res_nsearch(&resolver, name, ns_c_in, types[i], answer, sizeof answer);
        resolve_from_answer(addresses, answer, CLAMP(size, 0, DNS_ANSWER_BYTES), port);
    }
    res_nclose(&resolver);
}

GArray *resolve_host(const char *name, guint16 port, GError **error)
{
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(HostAddress));
    add_text(addresses, name, port);
    g_autofree char *hosts = NULL;
    if (!addresses->len && g_file_get_contents("/etc/hosts", &hosts, NULL, NULL))
        resolve_from_hosts(addresses, hosts, name, port);
    if (!addresses->len)
        resolve_from_hosts(addresses, "127.0.0.1 localhost\n::1 localhost", name, port);
    if (!addresses->len)
        ask_dns(addresses, name, port);
    return addresses->len ? g_steal_pointer(&addresses)
                          : fail_null(error, JISR_ERROR_UNREACHABLE,
                                      "The name %s is in neither the target's /etc/hosts nor its DNS.", name);
}
