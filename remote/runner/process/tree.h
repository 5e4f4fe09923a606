/* The descendants of this process. It is a subreaper, so neither setsid nor a double fork takes one out of the tree.
 * Each is signalled through a descriptor that was checked to be that very process, so a reused PID is never hit. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Returns how many of them were neither stopped nor dead, and got the signal. */
unsigned tree_signal(int number);

/* Stops them all, also those that are forked meanwhile. SIGCONT thaws them. */
void tree_freeze(void);

/* Whether the process or thread is one of them. */
bool tree_holds(pid_t pid);

/* The same for the descendants of another keeper. */
bool tree_of_holds(pid_t keeper, pid_t pid);

/* Whether the process group is in a session that one of them made. */
bool tree_holds_group(pid_t group);
