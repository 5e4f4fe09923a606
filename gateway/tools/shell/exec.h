/* Runs a program on the call's host, for tools that build an argument vector. No shell comes between, so a value needs
 * no quoting; keeping it from becoming an option is the tool's job. See remote/runner/process/command.h. */
#pragma once
#include "gateway/tools/call.h"

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })

typedef struct {
    const char *const *argv;
    const char *cwd;   /* relative to the working folder, which is the default; "/" if it does not matter */
    GBytes *input;     /* NULL is empty */
    const json_t *env; /* {name: text} */
    const char *user;  /* a name, UID or UID:GID, for a root runner */
    size_t limit;      /* bytes kept of each stream: 16,000 by default, at most 24 MiB */
    double seconds;    /* by default, nearly all that the call has left */

    /* It runs in the sandbox of shell_read, with the three exceptions below, unless it is unconfined. */
    bool unconfined;
    const char *const *readable; /* absolute paths, hidden or not: a repository's .git, or "/" for a validator */
    const char *const *writable;
    bool sockets;
} Exec;

/* Returns {"exit_code", "stdout", "stderr"; "signal", "timed_out", "stdout_omitted", "stderr_omitted", "ms"}, which a
 * tool can return as it is. A long stream has lost its middle. A non-zero status or a timeout is a result; a missing
 * program fails with JISR_ERROR_UNSUPPORTED. Safe from several threads at once. */
json_t *exec_read(Call *call, const Exec *exec, GError **error);

/* The same with the call's permit: sent only once, and left to finish if the link is cut. */
json_t *exec_write(Call *call, const Exec *exec, GError **error);

/* As exec_read, but returns the exact bytes of stdout, for parsing, and fails unless the status is 0 and nothing was
 * left out. The error quotes stderr. */
GBytes *exec_output(Call *call, const Exec *exec, GError **error);

/* That result, from the reply of any op that answers through exec_reply. */
json_t *exec_result(const json_t *reply, GBytes *body);
