/* The SOCKS5 proxy (RFC 1928) through which all of one browser's traffic passes. The browser hands it names, not
 * addresses, and each connection is made by reach_connect. It serves only the gateway's own account. */
#pragma once
#include "gateway/tools/web/reach.h"

#define PROXY_CONNECTIONS_MOST 128

typedef struct Proxy Proxy;

Proxy *proxy_start(const Reach *reach, GError **error);
int proxy_port(const Proxy *proxy);

/* Fails with the reason for which the last connection to the URL's host and port failed, if one did. */
bool proxy_check(Proxy *proxy, const char *url, GError **error);

/* Each "host:port" that the rules refused. */
json_t *proxy_refused(Proxy *proxy);

/* Cuts every connection, and waits for the threads. */
void proxy_free(Proxy *proxy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Proxy, proxy_free)
