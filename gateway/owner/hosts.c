/* The owner's view of the hosts: their health, their files as assistants see them, and their jobs. */
#include "chain/approval.h"
#include "chain/consent.h"
#include "gateway/console/totp.h"
#include "gateway/exposed.h"
#include "gateway/owner/owner.h"
#include "gateway/tools/call.h"

static json_t *describe_host(const Host *host)
{
    json_auto_t *link = remote_status(host->remote);
    json_t *view = json_pack("{s:s}", "host", host->name);
    field_set_text(view, "address", host->settings->remote.ssh_host);
    field_copy(view, link, "state", "error", NULL);
    json_object_set_new(view, "roots", json_from_strv((const char *const *)host->settings->roots));
    return view;
}

static json_t *get_status(Gateway *gateway, G_GNUC_UNUSED json_t *args, GError **error)
{
    json_t *status = chains_pause_state(gateway->chains, error);
    if (!status)
        return NULL;
    field_set_int(status, "waiting", approvals_pending_count(gateway->chains));
    field_set_text(status, "mcp_url", gateway->settings->public_mcp_url);
    field_set_flag(status, "totp", totp_is_on(gateway));
    json_t *hosts = json_array();
    for (guint i = 0; i < gateway->hosts->len; i++)
        json_array_append_new(hosts, describe_host(gateway->hosts->pdata[i]));
    json_object_set_new(status, "hosts", hosts);
    return status;
}

static json_t *list_exposed(Gateway *gateway, json_t *args, GError **error)
{
    const Host *host = gateway_host(gateway, field_text(args, "host"), error);
    Deadline deadline = deadline_in(CALL_SECONDS);
    return host ? exposed_files(host, &deadline, error) : NULL;
}

static json_t *check_host(Gateway *gateway, json_t *args, GError **error)
{
    return owner_call(gateway, "host_info", args, CALL_SECONDS, error);
}

static json_t *list_files(Gateway *gateway, json_t *args, GError **error)
{
    field_set_flag(args, "detail", true);
    return owner_call(gateway, "file_list", args, CALL_SECONDS, error);
}

static json_t *read_file(Gateway *gateway, json_t *args, GError **error)
{
    return owner_call(gateway, "file_read", args, CALL_SECONDS, error);
}

static json_t *read_job(Gateway *gateway, json_t *args, GError **error)
{
    return owner_call(gateway, "job_read", args, CALL_SECONDS, error);
}

static json_t *stop_job(Gateway *gateway, json_t *args, GError **error)
{
    return owner_call(gateway, "job_stop", args, CALL_SECONDS, error);
}

/* clang-format off */
#define HOST { "host", PARAM_TEXT, OPTIONAL, "The host (the first)." }
/* clang-format on */

const OwnerAction host_actions[] = {
    { "status", "Tell what waits, whether writes are paused, and the state of each link.", false, PARAMS(),
      get_status },
    { "host_info", "Ask a host how it is.", false, PARAMS(HOST), check_host },
    { "exposed_list", "List the readable files that look like real data.", false, PARAMS(HOST), list_exposed },
    { "file_list", "List a folder as assistants see it.", false,
      PARAMS(HOST, { "path", PARAM_TEXT, OPTIONAL, "The folder (the working folder)." },
             { "cursor", PARAM_TEXT, OPTIONAL, "From the previous page." }),
      list_files },
    { "file_read", "Read a file as assistants see it.", false,
      PARAMS(HOST, { "path", PARAM_TEXT, REQUIRED, "The file." },
             { "start_line", PARAM_INT, OPTIONAL, "The first line.", .least = 1 }),
      read_file },
    { "job_read", "Show a job with its output, or list a host's jobs.", false,
      PARAMS(HOST, { "job_id", PARAM_TEXT, OPTIONAL, "The job." }), read_job },
    { "job_stop", "End a job.", true, PARAMS({ "job_id", PARAM_TEXT, REQUIRED, "The job." }), stop_job },
    { 0 },
};
