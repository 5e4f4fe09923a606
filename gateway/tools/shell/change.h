/* Runs a program on the call's host as a change: the scope's paths are saved first, the kernel keeps its writes inside
 * them, and change_undo takes it back. A tool that uses it has the change kind "command", and asks for its own scope
 * entry. See remote/runner/snapshot/run.h. */
#pragma once
#include "gateway/tools/change/kind.h"
#include "gateway/tools/shell/job.h"

#define CHANGE_SECONDS_DEFAULT 3600

typedef struct {
    /* One of these two. */
    const char *const *argv;
    const char *script;
    const char *title; /* for the list of jobs, if not the command itself */

    const char *cwd;     /* relative to the working folder, which is the default */
    GBytes *input;       /* NULL is empty */
    const json_t *env;   /* {name: text} */
    const char *user;    /* for a root runner, in place of the owner of `cwd` */
    size_t limit;        /* bytes kept of each stream, as for Exec */
    const json_t *paths; /* narrows the scope; each must lie in it */
    const json_t *files; /* [{"path", "base64", "executable"}], put in $TMPDIR first */
    bool unconfined;     /* the caller has asked for the scope entry "shell:unconfined" */
    bool no_dump;        /* a fixed program that cannot touch the database, which is otherwise dumped first */
    JobTerms terms;      /* a timeout of 0 is the default */
} ChangeCommand;

/* Returns what exec_result does, with "files", and "flags", "unsaved" and "sandbox" where there is something
 * to say. If the command goes on, it has "job_id" instead, and the change is recorded when the job ends. */
json_t *change_run(Call *call, const ChangeCommand *command, GError **error);

/* What the first command under `scope` would save: {"files", "bytes", "new_bytes", "volatile"[], "protected"[]} */
json_t *change_measure(Host *host, const json_t *scope, const Deadline *deadline, GError **error);

/* A list of them for a sentence. */
char *change_join_paths(const json_t *texts);

extern const ChangeKind change_kind_command;
