/* Keeps one host connected. A thread of its own dials when a caller needs it, greets the runner, pings it when it is
 * silent, and hands each reply to the exchange that waits for it. */
#pragma once
#include "remote/remote.h"

typedef struct Link Link;

Link *link_new(const RemoteConfig *config, const char *runners, json_t *hello);
void link_free(Link *link);

/* Returns once the link is up, or the attempt to connect has failed. */
bool link_await(Link *link, const Deadline *deadline, GError **error);

/* As remote_status. */
json_t *link_status(Link *link);
