#include "remote/runner/store/draft.h"

#include "base/random.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

Draft draft_open(StoreWork *work, mode_t mode)
{
    Draft draft = { work, random_id("draft") };
    draft.fd = openat(work->blobs, draft.name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return draft;
}

void draft_clear(Draft *draft)
{
    if (draft->name)
        unlinkat(draft->work->blobs, draft->name, 0);
    g_free(draft->name);
    fd_clear(&draft->fd);
}

bool draft_name(Draft *draft, int folder, const char *name, bool replacing)
{
    StoreWork *work = draft->work;
    if (replacing ? renameat(work->blobs, draft->name, folder, name) < 0
                  : !disk_rename_new(work->blobs, draft->name, folder, name))
        return false;
    g_clear_pointer(&draft->name, g_free);
    flush_add(work->flush, folder);
    return true;
}

bool draft_install(Draft *draft, int folder, const char *name, bool replacing)
{
    flush_add(draft->work->flush, draft->fd);
    return flush_run(draft->work->flush) && draft_name(draft, folder, name, replacing);
}
