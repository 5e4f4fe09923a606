/* IP addresses and networks, as pure functions. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>

/* IPv4 is held in its IPv6-mapped form, so that one rule covers both spellings. */
typedef struct {
    guint8 bytes[16];
} Address;

/* Both leave the result untouched on failure. */
bool address_parse(const char *text, Address *ret_address);
bool address_from_socket(const struct sockaddr *socket_address, Address *ret_address);

char *address_format(const Address *address);

/* What one customer of a provider holds: an IPv4 address, or an IPv6 /64. */
char *address_subscriber(const Address *address);

/* `network` is an address with an optional /length. One that is malformed holds nothing. */
bool address_within(const Address *address, const char *network);
bool address_within_any(const Address *address, char *const *networks);

/* Loopback, or one of the unspecified addresses, which lead there too. */
bool address_is_local(const Address *address);

/* False for loopback, private, link-local, multicast and reserved addresses, also when IPv6 wraps one. */
bool address_is_public(const Address *address);
