/* Takes one path from one state to another. No link is followed, and content appears whole, by a rename, unless the
 * step is in place. What it writes is durable after the work's flush. */
#pragma once
#include "remote/runner/store/state.h"

typedef struct {
    StoreWork *work;
    const char *change_id;
    const char *path;
    const char *origin; /* for a move: what is renamed to `path` */
    const State *from, *to;
    GBytes *bytes; /* the content of `to`; NULL to take it from the store */
    bool in_place;
    int staged;   /* -1, or the new file, complete but still without a name */
    bool touched; /* set once the path may no longer hold `from` */
} Step;

void step_clear(Step *step);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Step, step_clear)

/* Does whatever can fail for want of room or rights and leaves no trace. Flush the work before step_take. */
bool step_stage(Step *step, GError **error);

/* Fails with JISR_ERROR_CONFLICT unless the path holds `from` at the last moment, or `to` already. */
bool step_take(Step *step, GError **error);

/* Removes the temporary name that a step of this change may have left beside `path`. */
void step_sweep(const char *change_id, const char *path);
