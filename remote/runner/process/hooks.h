/* Code that a keeper runs for a command. A keeper is another process, and may outlive the runner, so a hook is named in
 * JSON and listed in hooks.c, and all that it needs travels in that JSON. */
#pragma once
#include "remote/runner/process/account.h"
#include "remote/runner/runner.h"

typedef struct {
    const char *name;
    /* Runs in the command's own process, which has one thread and still the runner's privileges. Afterwards the
     * process becomes `account`, enters its folder, and executes the program. A failure refuses the command.
     * `scratch` is the private folder in TMPDIR, which `account` owns; NULL if no disk had room for one. */
    bool (*enter)(const json_t *details, const Account *account, const char *scratch, GError **error);
} Confiner;

const Confiner *confiner_find(const char *name);

typedef struct {
    const char *name;
    /* Runs once in the keeper of a job, unconfined, when the last of the command's processes has ended for any reason
     * and before anyone is told. `runner` is made afresh from the hello, and runs no commands. What it returns becomes
     * the job's "after"; an error, its "after_error". */
    json_t *(*finish)(Runner *runner, const json_t *details, GError **error);
} Finisher;

const Finisher *finisher_find(const char *name);
