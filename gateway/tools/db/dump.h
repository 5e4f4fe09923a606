/* Dumps of the host's database, which stay in the target's store. One that outlasts its call goes on as a job. */
#pragma once
#include "gateway/tools/change/kind.h"

/* Dumps `table`, or with NULL the whole database, as the call's change, whose kind must be "dump". Returns {"database",
 * "location", "size"}, or {"job_id"}. Fails with JISR_ERROR_NOT_FOUND if there is no database, or it has no tables. */
json_t *dump_create(Call *call, const char *table, const char *label, GError **error);

typedef enum {
    DUMP_ONCE,  /* any whole dump that the chain has made will do */
    DUMP_FRESH, /* only one from the last few minutes, with no change since */
} DumpNeed;

/* For a write that could wreck the database. Sees to it that the chain has a whole dump, as a change of its own, unless
 * its scope has db:skip-backup or there is nothing to save. Returns what to tell of a new dump, or else JSON null. If
 * the dump fails or is still under way, so must the write. */
json_t *dump_before(Call *call, DumpNeed need, GError **error);

/* Saves a command the round trip of dump_before on a host that had no database when last asked. Returns the "app_env"
 * that makes "command_run" fail if that may no longer hold, or NULL if dump_before must be called. */
json_t *dump_waiver(const Call *call);

/* Whether that is the failure. If so the waiver is forgotten. */
bool dump_waiver_lapsed(const Call *call, const GError *failure);

extern const ChangeKind change_kind_dump;
