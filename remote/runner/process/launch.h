/* Starts a command's first process, from a keeper. */
#pragma once
#include "base/json.h"
#include "remote/runner/process/scratch.h"

enum { STREAM_OUT, STREAM_ERR, STREAM_COUNT };

typedef struct {
    const json_t *order; /* see keeper.h */
    GBytes *input;
    int readable; /* the Landlock ruleset of what a read-only command may read, or -1 */
    const Account *account;
    const Scratch *scratch; /* or NULL */
} Launch;

typedef struct {
    pid_t pid;
    int streams[STREAM_COUNT]; /* the reading ends, which do not block */
    int requests;              /* for confine_answer, or -1 */
} Child;

/* Returns once the program has been executed. A failure means that it was not. */
bool launch(const Launch *launch, Child *ret_child, GError **error);

/* Confining a process takes longer than running most programs, so this starts one ahead of the call, confined as for
 * `like`. The next launch uses it if that has the same "sight" and scratch folder and no input, and else ends it. */
void launch_prepare(const Launch *like);
