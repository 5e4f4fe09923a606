#include "gateway/oauth/problem.h"

static const char *const words[] = {
    [OAUTH_INVALID_REQUEST] = "invalid_request",
    [OAUTH_INVALID_CLIENT] = "invalid_client",
    [OAUTH_INVALID_GRANT] = "invalid_grant",
    [OAUTH_INVALID_TARGET] = "invalid_target",
    [OAUTH_INVALID_REDIRECT_URI] = "invalid_redirect_uri",
    [OAUTH_INVALID_CLIENT_METADATA] = "invalid_client_metadata",
    [OAUTH_UNSUPPORTED_GRANT_TYPE] = "unsupported_grant_type",
    [OAUTH_UNSUPPORTED_RESPONSE_TYPE] = "unsupported_response_type",
    [OAUTH_ACCESS_DENIED] = "access_denied",
};

GQuark oauth_error_quark(void)
{
    return g_quark_from_static_string("jisr-oauth-error");
}

const char *oauth_word(const GError *error)
{
    return error->domain == OAUTH_ERROR ? words[error->code] : "server_error";
}

unsigned oauth_status(const GError *error)
{
    if (error->domain != OAUTH_ERROR)
        return 500;
    return error->code == OAUTH_INVALID_CLIENT ? 401 : 400;
}
