/* Every address that the gateway answers. With an issuer that has a path, each is served under that path too. */
#include "gateway/console/pages.h"
#include "gateway/http/endpoints.h"
#include "gateway/http/metrics.h"
#include "gateway/oauth/endpoints.h"

const Route routes[] = {
    { "POST", "/mcp", GUARD_BEARER, AUDIENCE_API, BODY_MCP, serve_mcp },
    { "GET", "/healthz", GUARD_PUBLIC, AUDIENCE_API, BODY_NONE, serve_health },
    { "GET", "/metrics", GUARD_MONITOR, AUDIENCE_API, BODY_NONE, serve_metrics },

    { "GET", "/.well-known/oauth-protected-resource*", GUARD_PUBLIC, AUDIENCE_OAUTH, BODY_NONE,
      serve_resource_metadata },
    { "GET", "/.well-known/oauth-authorization-server*", GUARD_PUBLIC, AUDIENCE_OAUTH, BODY_NONE,
      serve_server_metadata },
    { "POST", "/register", GUARD_PUBLIC, AUDIENCE_OAUTH, BODY_FORM, serve_register },
    { "POST", "/token", GUARD_PUBLIC, AUDIENCE_OAUTH, BODY_FORM, serve_token },
    { "POST", "/revoke", GUARD_PUBLIC, AUDIENCE_OAUTH, BODY_FORM, serve_revoke },
    { "GET", "/authorize", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_consent },
    { "POST", "/consent", GUARD_OWNER, AUDIENCE_PAGE, BODY_FORM, post_consent },

    { "GET", "/assets/*", GUARD_PUBLIC, AUDIENCE_PAGE, BODY_NONE, serve_asset },
    { "GET", "/login", GUARD_PUBLIC, AUDIENCE_PAGE, BODY_NONE, show_login },
    { "POST", "/login", GUARD_PUBLIC, AUDIENCE_PAGE, BODY_FORM, post_login },
    { "POST", "/logout", GUARD_OWNER, AUDIENCE_PAGE, BODY_FORM, post_logout },

    { "GET", "/", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_overview },
    { "GET", "/pulse", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_pulse },
    { "GET", "/hosts/*", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_host },
    { "GET", "/doctor", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_health },
    { "GET", "/approvals", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_approvals },
    { "GET", "/approve/*", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_approval },
    { "POST", "/approve/*", GUARD_OWNER, AUDIENCE_PAGE, BODY_FORM, post_approval },
    { "GET", "/chains", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_chains },
    { "GET", "/chains/*", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_chain },
    { "GET", "/changes/*", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_change },
    { "GET", "/jobs/*", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_job },
    { "GET", "/undo/*", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_undo },
    { "POST", "/undo/*", GUARD_OWNER, AUDIENCE_PAGE, BODY_FORM, post_undo },
    { "GET", "/files", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_files },
    { "GET", "/files/read", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_file },
    { "GET", "/files/exposed", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_exposed },
    { "GET", "/clients", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_clients },
    { "POST", "/clients/token", GUARD_OWNER, AUDIENCE_PAGE, BODY_FORM, post_token },
    { "POST", "/clients/totp", GUARD_OWNER, AUDIENCE_PAGE, BODY_FORM, post_totp },
    { "GET", "/audit", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_audit },
    { "GET", "/audit/verify", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, show_verification },
    { "GET", "/audit/export", GUARD_OWNER, AUDIENCE_PAGE, BODY_NONE, serve_export },
    { "POST", "/do/*", GUARD_OWNER, AUDIENCE_PAGE, BODY_FORM, post_action },
    { "GET", "/api/*", GUARD_OWNER, AUDIENCE_API, BODY_NONE, serve_api },
    { "POST", "/api/*", GUARD_OWNER, AUDIENCE_API, BODY_MCP, serve_api },
    { 0 },
};
