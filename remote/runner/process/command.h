/* The one way to run a program on the target. Safe from any thread.
 *
 * Each command runs under a keeper (keeper.h): a small process that adopts all that the command forks, so that the
 * whole tree can be ended and nothing else. Output is kept in bounded memory, and no disk is needed.
 *
 * The environment is PATH (the hello's "path", then the usual folders, sbin included), HOME, USER, LOGNAME, LANG,
 * TERM=dumb, PAGER=cat, TMPDIR if there is a scratch folder, and `env`. Nothing of the runner's own is passed on. */
#pragma once
#include "base/clock.h"
#include "remote/runner/runner.h"

#define COMMAND_OUTPUT_DEFAULT ((size_t)16000)
#define COMMAND_OUTPUT_LIMIT ((size_t)24 << 20)

typedef enum {
    /* No write outside a private scratch folder ($TMPDIR), no change of metadata, no socket, no signal to others, and
     * no file that the file tools would not show. Whatever it leaves running is ended. */
    CONFINE_READ_ONLY,
    /* For a fixed program that must reach its daemon, such as systemctl. Whatever it leaves running is let go. */
    CONFINE_NONE,
    /* Whatever the Confiner in Command.confiner sets up (hooks.h). It gets a scratch folder. */
    CONFINE_CUSTOM,
} Confinement;

/* Exceptions to CONFINE_READ_ONLY. Paths are absolute, their lists end with NULL, and a missing one is passed over. */
typedef struct {
    const char *const *readable; /* with all beneath, hidden or not: a repository's .git, or "/" for a validator */
    const char *const *writable; /* with all beneath; modes, owners and times still cannot be changed */
    bool sockets;
} Exceptions;

typedef struct {
    /* One of these two. A program without a slash is sought in PATH. A script goes to bash, or else sh, byte for byte.
     */
    const char *const *argv;
    const char *script;

    const char *cwd;   /* relative to the working folder, which is the default */
    GBytes *input;     /* NULL is empty */
    const json_t *env; /* {name: text} */
    const char *user;  /* a name, UID or UID:GID; only a root runner can become another account */
    size_t limit;      /* bytes kept of each stream; 0 is COMMAND_OUTPUT_DEFAULT */

    Confinement confinement;
    Exceptions exceptions;
    const json_t *confiner; /* {"name": of the Confiner, and whatever else that reads} */

    const json_t *job; /* lets it outlive the call; from job_plan in job/job.h */
} Command;

typedef struct {
    /* {"exit_code": 128 + the signal's number if one ended it; "signal"?: "SIGKILL"; "timed_out"?: true; "ms";
     *  "stdout_omitted"?, "stderr_omitted"?: bytes left out; "note"?: what a reader should know} */
    json_t *facts;
    /* Each is followed by a NUL. A long one keeps its head and its tail, cut at a line's end where there is one near,
     * with a line between them that gives the size left out. */
    GString *out, *err;
} Outcome;

void outcome_clear(Outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outcome, outcome_clear)

static inline bool outcome_succeeded(const Outcome *outcome)
{
    return field_int(outcome->facts, "exit_code", -1) == 0 && !field_flag(outcome->facts, "timed_out");
}

/* Returns once the program has exited, even if a daemon holds its pipes. A non-zero status is an outcome, and so is
 * the deadline or a cancellation: the whole tree is then ended, and the output so far comes with "timed_out".
 *
 * A failure means that nothing ran: JISR_ERROR_UNSUPPORTED for a missing program or a missing sandbox, _NOT_FOUND for
 * a missing folder or account. The exception is JISR_ERROR_OUTCOME_UNKNOWN, if someone killed the keeper. */
bool command_run(Runner *runner, const Command *command, const Deadline *deadline, Outcome *ret_outcome,
                 GError **error);

/* At most `milliseconds` from now, and early enough to end a tree and still answer by `deadline`. */
Deadline command_patience(const Deadline *deadline, gint64 milliseconds);

/* The path of the program that `name` would run, or NULL. */
char *command_find(Runner *runner, const char *name);

/* {"available": whether a confined probe really failed to write; "landlock_abi"; "reason"?: why not} */
json_t *command_sandbox_state(Runner *runner);

/* For after a deletion that is meant to free space, which the sandbox would otherwise hold until its next scan. */
void command_let_go(Runner *runner);

/* The runner's share of all this. Making it starts the proof of the sandbox, on a thread of its own. */
Commands *commands_new(Runner *runner);
void commands_free(Commands *commands);
