/* The parts of the op "host_facts". They read only /proc and statvfs, and never a process's arguments or environment.
 */
#pragma once
#include "remote/runner/op.h"

/* "host_facts" answers with {"now", "zone", "utc_offset", "os", "uptime_s", "cores", "load", "memory_mb"{},
 * "reboot_required", "nginx": "running" | "stopped", if it is there; "disks"[], "processes"[], "ports"[]}.
 * "host_project" answers with {"cwd", "kind"?, "git"}, and is apart because a root may lie on a mount that hangs. */
extern const Op host_ops[];

/* Asks every file system at once. The wait is left for disks_finish, so that other work can be done meanwhile. */
typedef struct Disks Disks;
Disks *disks_start(void);
/* [{"mount", "size_gb", "free_gb", "used_pct", "inodes_pct"?, "read_only"?} or {"mount", "stuck": true}] */
json_t *disks_finish(Disks *disks);

/* Every process as it stands, by pid. */
GHashTable *processes_sample(void);
bool processes_include(GHashTable *sample, const char *name);
/* The programs that used most of the processors between two samples, and those that hold most memory:
 * [{"name", "user", "count", "cpu_pct", "memory_mb", "pid": the busiest; "blocked"?: how many wait for a disk}] */
json_t *processes_top(GHashTable *before, GHashTable *after, double seconds);

/* Listening TCP sockets: [{"port", "address", "user", "process"?, "pid"?}] */
json_t *ports_listening(const Deadline *deadline);

/* A small file of /proc or /etc; empty if it cannot be read. */
char *facts_read(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* `users` is the roster of ROSTER_USERS. */
void facts_set_user(json_t *row, const GArray *users, unsigned uid);
