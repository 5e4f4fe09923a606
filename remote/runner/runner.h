/* The state of one runner process, set up from the gateway's hello and then shared by the threads that run ops.
 *
 * The hello: {"host": the name, for messages; "gateway_id"; "roots"[]; "cwd"; "hide"[]; "show"[]; "volatile"[];
 * "protected"[]; "private"[]: more paths that are Jisr's own; "path"[]; "store"; "backup_days"; "backup_max_mb"} */
#pragma once
#include "base/json.h"

typedef struct Commands Commands;
typedef struct Rules Rules;
typedef struct Secrets Secrets;
typedef struct Store Store;

typedef struct {
    json_t *hello;
    char *store_path; /* absolute; the folder need not exist yet */
    Rules *rules;
    Secrets *secrets;
    Store *store;
    Commands *commands;
} Runner;

Runner *runner_new(json_t *hello, GError **error);
void runner_free(Runner *runner);

/* The answer to the hello: {"version", "arch", "kernel", "hostname", "pid", "uid", "user"?, "home"?, "store"} */
json_t *runner_describe(const Runner *runner);
