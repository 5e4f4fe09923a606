/* The owner's action behind `jisr doctor`. It runs inside the gateway, so it sees what the gateway's account sees. */
#include "gateway/owner/owner.h"
#include "gateway/setup/finding.h"

#define HOSTS_AT_ONCE 16

void finding_add(json_t *findings, const char *subject, FindingState state, const char *format, ...)
{
    static const char *const states[] = {
        [FINDING_OK] = "ok", [FINDING_WARNING] = "warning", [FINDING_FAILED] = "failed"
    };
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);

    json_t *finding = json_pack("{s:s, s:s}", "subject", subject, "state", states[state]);
    field_set_text(finding, "text", text);
    json_array_append_new(findings, finding);
}

typedef struct {
    Gateway *gateway;
    const char *host;
    json_t *findings;
    GThread *thread;
} Examination;

static void *examine(void *data)
{
    Examination *examination = data;
    examine_host(examination->gateway, examination->host, examination->findings);
    return NULL;
}

/* Side by side, so that dead hosts do not add up their time-outs. */
static void examine_hosts(Gateway *gateway, json_t *findings)
{
    for (GStrv name = gateway->settings->host_names; *name;) {
        Examination batch[HOSTS_AT_ONCE];
        size_t count = 0;
        for (; *name && count < HOSTS_AT_ONCE; name++, count++) {
            batch[count] = (Examination){ gateway, *name, json_array() };
            batch[count].thread = g_thread_new("doctor", examine, &batch[count]);
        }
        for (size_t i = 0; i < count; i++) {
            g_thread_join(batch[i].thread);
            json_array_extend(findings, batch[i].findings);
            json_decref(batch[i].findings);
        }
    }
}

static json_t *doctor(Gateway *gateway, json_t *args, G_GNUC_UNUSED GError **error)
{
    json_t *findings = json_array();
    examine_gateway(gateway, findings);
    examine_hosts(gateway, findings);
    examine_public_url(gateway->settings, field_flag(args, "serving"), findings);
    return json_pack("{s:o}", "findings", findings);
}

const OwnerAction setup_actions[] = {
    { "doctor", "Check the settings, each host and the public URL.", false,
      PARAMS({ "serving", PARAM_FLAG, OPTIONAL, "Whether the gateway is running, so that its URL can be tried." }),
      doctor },
    { 0 },
};
