/* A public URL for the listener, from a tunnel program that is already installed. */
#pragma once
#include "gateway/settings.h"

typedef struct Tunnel Tunnel;

/* Returns once the program has named its URL. Should it end later, this process gets SIGTERM. */
Tunnel *tunnel_start(const char *name, const Settings *settings, GError **error);

const char *tunnel_origin(const Tunnel *tunnel);

/* Fails, with its last words, if the program has ended by itself. */
bool tunnel_check(Tunnel *tunnel, GError **error);

void tunnel_stop(Tunnel *tunnel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tunnel, tunnel_stop)
