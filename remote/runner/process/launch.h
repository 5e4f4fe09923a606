/* Starts a command's first process, from a keeper. */
#pragma once
#include "base/json.h"
#include "remote/runner/process/scratch.h"
#include "remote/runner/process/starter.h"

enum { STREAM_OUT, STREAM_ERR, STREAM_COUNT };

typedef struct {
    const json_t *order; /* see keeper.h */
    GBytes *input;
    int readable; /* the Landlock ruleset of what a read-only command may read, or -1 */
    const Account *account;
    const Scratch *scratch; /* or NULL */
    Starter *starter;       /* already confined as the order asks; or NULL, and the new process confines itself */
} Launch;

typedef struct {
    pid_t pid;
    int streams[STREAM_COUNT]; /* the reading ends, which do not block */
    int requests;              /* for read_only_answer, or -1 */
} Child;

#define CHILD_NONE ((Child){ 0, { -1, -1 }, -1 })

/* Closes its descriptors. */
void child_clear(Child *child);

/* Returns once the program has been executed. A failure means that it was not. */
bool launch(const Launch *launch, Child *ret_child, GError **error);
