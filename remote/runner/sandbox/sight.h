/* What a read-only command may read, as a Landlock ruleset: all that the file tools show, and a few of the system's
 * records. It is made on first use, kept, and brought up to date before each command. Safe from any thread. */
#pragma once
#include "remote/runner/sandbox/region.h"

typedef struct Sight Sight;

/* Has those who entered a ruleset leave it, unless they are at work. */
typedef struct {
    void (*call)(void *data);
    void *data;
} Eviction;

/* Takes over `settings`. Touches no disk. */
Sight *sight_new(Rules *rules, RegionSettings settings, Eviction eviction);
void sight_free(Sight *sight);

/* A rule pins its inode, so a deleted file keeps its space while a ruleset that names it is kept or entered. This drops
 * the kept ones and calls the eviction. It also happens with each renewal of a survey, and when commands have ceased.
 */
void sight_let_go(Sight *sight);

/* Each returns a descriptor for the caller to close, or -1. */

/* The kept ruleset. Whatever is added to it is added for every command. *ret_version, never 0, changes with it. */
int sight_shared(Sight *sight, const View *view, const Deadline *deadline, gint64 *ret_version, GError **error);

/* A ruleset that also allows all beneath the paths in `more`. Commands that name the same paths share one, since it
 * takes longer to make than git takes to run. Without `more` it is a new one. */
int sight_widened(Sight *sight, const View *view, const char *const *more, const Deadline *deadline, GError **error);
