/* The owner's verbs for what goes on at the hosts. */
#include "gateway/cli/verb.h"
#include "gateway/exposed.h"

#include <stdio.h>

static bool run_status(const Command *command, GError **error)
{
    return command_show(command, "status", json_object(), error);
}

static void print_exposed(const json_t *exposed)
{
    g_autofree char *text = exposed_text(exposed);
    puts(text ?: "No readable file under the roots looks like real data.");
}

static bool run_exposed(const Command *command, GError **error)
{
    json_auto_t *exposed = command_owner(command, "exposed_list", command_action_args(command, "host"), error);
    return command_print(command, exposed, print_exposed);
}

static bool run_jobs(const Command *command, GError **error)
{
    json_t *args = command_action_args(command, "job_id");
    if (!field_flag(command->options, "stop"))
        return command_show(command, "job_read", args, error);
    /* A job's id tells its host. */
    json_object_del(args, "host");
    return command_show(command, "job_stop", args, error);
}

const Verb host_verbs[] = {
    { "status", "", 0, 0, "Tell what waits, whether writes are paused, and the state of each link.",
      OPTIONS(OPTION_JSON), .run = run_status },
    { "exposed", "[HOST]", 0, 1, "List the readable files that look like real data.", OPTIONS(OPTION_JSON),
      .run = run_exposed },
    { "jobs", "[ID]", 0, 1, "List a host's jobs, or show one with its output.",
      OPTIONS(OPTION_JSON, { "host", "NAME", "List this host's." }, { "stop", NULL, "End that job." }),
      .run = run_jobs },
    { 0 },
};
