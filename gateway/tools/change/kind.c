#include "gateway/tools/change/kind.h"

#include "gateway/tools/change/files.h"
#include "gateway/tools/db/dump.h"
#include "gateway/tools/db/rows.h"
#include "gateway/tools/git/write.h"
#include "gateway/tools/redis/change.h"
#include "gateway/tools/shell/change.h"
#include "gateway/tools/shell/job_tools.h"

static const ChangeKind irreversible = {
    .name = "irreversible",
    .why_not = "cannot be undone, as its scope entry told the owner",
};

static const ChangeKind *const kinds[] = { &change_kind_files,  &change_kind_rows,    &change_kind_command,
                                           &change_kind_backup, &change_kind_discard, &change_kind_job_stop,
                                           &change_kind_redis,  &change_kind_dump,    &change_kind_push,
                                           &irreversible };

const ChangeKind *change_kind_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_strcmp0(kinds[i]->name, name) == 0)
            return kinds[i];
    return &irreversible;
}
