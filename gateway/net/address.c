#include "gateway/net/address.h"

#include <arpa/inet.h>

#define IPV4_OFFSET 12
#define SUBSCRIBER_BYTES 8

/* The special-purpose blocks of RFC 6890 and its updates that are not reachable across the Internet. */
static char *const reserved[] = {
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.88.99.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/3",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "2001::/23",
    "2001:db8::/32",
    "2002::/16",
    "3fff::/20",
    NULL,
};

static Address from_ipv4(const void *bytes)
{
    Address address = { { [10] = 0xff, [11] = 0xff } };
    memcpy(address.bytes + IPV4_OFFSET, bytes, sizeof(struct in_addr));
    return address;
}

static bool is_ipv4(const Address *address)
{
    return memcmp(address->bytes, from_ipv4(&(struct in_addr){ 0 }).bytes, IPV4_OFFSET) == 0;
}

bool address_parse(const char *text, Address *ret_address)
{
    Address parsed;
    if (inet_pton(AF_INET, text, parsed.bytes) == 1)
        *ret_address = from_ipv4(parsed.bytes);
    else if (inet_pton(AF_INET6, text, parsed.bytes) == 1)
        *ret_address = parsed;
    else
        return false;
    return true;
}

bool address_from_socket(const struct sockaddr *socket_address, Address *ret_address)
{
    if (socket_address->sa_family == AF_INET)
        *ret_address = from_ipv4(&((const struct sockaddr_in *)socket_address)->sin_addr);
    else if (socket_address->sa_family == AF_INET6)
        memcpy(ret_address->bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, sizeof(Address));
    else
        return false;
    return true;
}

char *address_format(const Address *address)
{
    char text[INET6_ADDRSTRLEN];
    return g_strdup(is_ipv4(address) ? inet_ntop(AF_INET, address->bytes + IPV4_OFFSET, text, sizeof text)
                                     : inet_ntop(AF_INET6, address->bytes, text, sizeof text));
}

char *address_subscriber(const Address *address)
{
    if (is_ipv4(address))
        return address_format(address);
    Address network = { 0 };
    memcpy(network.bytes, address->bytes, SUBSCRIBER_BYTES);
    g_autofree char *text = address_format(&network);
    return g_strconcat(text, "/64", NULL);
}

bool address_within(const Address *address, const char *network)
{
    g_auto(GStrv) parts = g_strsplit(network, "/", 2);
    Address base;
    if (!parts[0] || !address_parse(parts[0], &base))
        return false;
    guint64 width = strchr(parts[0], ':') ? 128 : 32;
    guint64 length = width;
    if (parts[1] && !g_ascii_string_to_unsigned(parts[1], 10, 0, width, &length, NULL))
        return false;

    guint64 bits = 128 - width + length;
    if (memcmp(address->bytes, base.bytes, bits / 8) != 0)
        return false;
    return bits % 8 == 0 || (address->bytes[bits / 8] ^ base.bytes[bits / 8]) >> (8 - bits % 8) == 0;
}

bool address_within_any(const Address *address, char *const *networks)
{
    for (; *networks; networks++)
        if (address_within(address, *networks))
            return true;
    return false;
}

bool address_is_local(const Address *address)
{
    return address_within_any(address, (char *[]){ "127.0.0.0/8", "0.0.0.0", "::/127", NULL });
}

bool address_is_public(const Address *address)
{
    /* A NAT64 gateway passes the connection on to the IPv4 address in the last four bytes. */
    Address real = address_within(address, "64:ff9b::/96") ? from_ipv4(address->bytes + IPV4_OFFSET) : *address;
    return (is_ipv4(&real) || address_within(&real, "2000::/3")) && !address_within_any(&real, reserved);
}
