#include "gateway/tools/chain/fitness.h"

#include "gateway/tools/chain/check.h"
#include "gateway/tools/chain/checks.h"
#include "gateway/tools/web/rules.h"

/* What listens on the target's loopback can be told only when the check runs. */
static bool url_fits(const Call *call, const char *text, const json_t *scope, GError **error)
{
    g_autoptr(Url) url = url_parse(text, error);
    if (!url)
        return false;
    WebRules rules = { call->host->settings->sites, call->gateway->settings->fetch_allow, scope };
    return url_is_local(url) || rules_admit_name(&rules, url) ||
           fail(error, JISR_ERROR_OUT_OF_SCOPE,
                "%s is none of this host's sites. Add \"url:%s\" to the scope, or have the owner list it in %s_SITES.",
                url->host, url->host, call->host->settings->prefix);
}

bool checks_fit_host(Call *call, const json_t *checks, const json_t *scope, GError **error)
{
    FOR_JSON(check, checks) {
        const char *url = check_field(check, "url");
        if (url && !url_fits(call, url, scope, error)) {
            g_prefix_error(error, "Check %zu could never pass, so correct it and finish PLAN again. ", check_index + 1);
            return false;
        }
    }
    /* The host is asked about its sandbox only if the answer matters. */
    if (checks_are_runnable(checks, scope, false, NULL))
        return true;
    json_auto_t *sandbox = call_read(call, "sandbox", NULL, NULL, NULL, error);
    return sandbox && checks_are_runnable(checks, scope, field_flag(sandbox, "available"), error);
}
