/* A thread of a keeper that lives in the read-only sandbox, so that each process that it starts is born there.
 * Entering Landlock copies every rule, and so takes longer than most programs run; this way it is done once. Landlock,
 * seccomp and capabilities all bind a thread, and the keeper's own thread stays free.
 *
 * Landlock does not part a command from this thread, so two more guards do: a filter refuses signals to the keeper, and
 * the keeper becomes undumpable, for good, which shuts its memory and descriptors in /proc. */
#pragma once
#include "remote/runner/sandbox/confine.h"

typedef struct Starter Starter;

/* Returns once the thread is confined. */
Starter *starter_new(const ReadOnly *read_only, GError **error);

/* A command that still runs is killed. */
void starter_free(Starter *starter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Starter, starter_free)

/* The descriptor that read_only_enter gave, which stays the starter's, or -1. */
int starter_requests(const Starter *starter);

/* Calls `start` on that thread, and returns its result and its errno. */
pid_t starter_call(Starter *starter, pid_t (*start)(const void *data), const void *data);
