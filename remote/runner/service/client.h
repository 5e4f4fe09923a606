/* Runs the clients of systemd and Docker. They need their daemons' sockets, so they run unconfined: each argument
 * vector is fixed but for names, and a name that could be an option or a pattern is refused. */
#pragma once
#include "base/text.h"
#include "remote/runner/op.h"
#include "remote/runner/process/command.h"

#define LOG_OUTPUT_BYTES ((size_t)16 << 20)
/* How long something that was started must stay up to count as up. */
#define WATCH_SECONDS 2.0
#define LAST_LINES 20

/* Letters, digits and `others`, starting with a letter or a digit. `what` is the argument's name. */
bool client_check_name(const char *what, const char *name, const char *others, GError **error);

/* Runs `argv` followed by `more`, which may be NULL. Any status is an outcome. */
bool client_run(const Request *request, const char *const *argv, const char *const *more, Outcome *ret_outcome,
                GError **error);

/* Fails, saying what to do, if the client never got through to its daemon or was turned away. */
bool client_check_reached(const char *program, const Outcome *outcome, GError **error);
/* The same, and fails for any other trouble too. */
bool client_check(const char *program, const Outcome *outcome, GError **error);

/* The standard output of a run that succeeded. */
char *client_output(const Request *request, const char *const *argv, const char *const *more, GError **error);

/* One object for each line. Fields are parted by runs of spaces, the last taking the rest; or else by each tab. */
json_t *client_rows(const char *text, const char *const *columns, bool tabs);

/* Waits, unless that would leave the call no time to answer. */
bool client_pause(const Request *request, double seconds);
