#include "remote/runner/process/hooks.h"

#include "remote/runner/snapshot/fence.h"
#include "remote/runner/snapshot/run.h"

static const Confiner *const confiners[] = { &fence_confiner, NULL };
static const Finisher *const finishers[] = { &snapshot_finisher, NULL };

const Confiner *confiner_find(const char *name)
{
    const Confiner *const *confiner = confiners;
    while (*confiner && g_strcmp0((*confiner)->name, name) != 0)
        confiner++;
    return *confiner;
}

const Finisher *finisher_find(const char *name)
{
    const Finisher *const *finisher = finishers;
    while (*finisher && g_strcmp0((*finisher)->name, name) != 0)
        finisher++;
    return *finisher;
}
