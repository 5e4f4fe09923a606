/* Host names in a static program, which has no NSS: an address as it stands, /etc/hosts, and then the DNS. */
#pragma once
#include "base/error.h"

#include <netinet/in.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} HostAddress;

/* At least one HostAddress, IPv4 first where the DNS is asked. Fails with JISR_ERROR_UNREACHABLE. */
GArray *resolve_host(const char *name, guint16 port, GError **error);

/* Add what the text of a hosts file, or a DNS answer, says. */
void resolve_from_hosts(GArray *addresses, const char *text, const char *name, guint16 port);
void resolve_from_answer(GArray *addresses, const guint8 *answer, size_t size, guint16 port);
