/* How a client finds the authorization server, and makes itself known to it. */
#include "gateway/oauth/clients.h"
#include "gateway/oauth/endpoints.h"
#include "gateway/oauth/problem.h"

static const char *const auth_methods[] = { "none", "client_secret_post", "client_secret_basic", NULL };
static const char *const grant_types[] = { "authorization_code", "refresh_token", NULL };

bool serve_resource_metadata(Request *request, G_GNUC_UNUSED GError **error)
{
    const Settings *settings = request->gateway->settings;
    json_auto_t *metadata = json_pack("{s:s, s:s, s:[s], s:[ss], s:[s]}", "resource", settings->public_mcp_url,
                                      "resource_name", "Jisr", "authorization_servers", settings->oauth_issuer,
                                      "scopes_supported", "read", "write", "bearer_methods_supported", "header");
    return reply_json(request, MHD_HTTP_OK, metadata);
}

bool serve_server_metadata(Request *request, G_GNUC_UNUSED GError **error)
{
    const Settings *settings = request->gateway->settings;
    const char *issuer = settings->oauth_issuer;
    json_auto_t *metadata = json_pack("{s:s}", "issuer", issuer);
    field_set_format(metadata, "authorization_endpoint", "%s/authorize", issuer);
    field_set_format(metadata, "token_endpoint", "%s/token", issuer);
    field_set_format(metadata, "registration_endpoint", "%s/register", issuer);
    field_set_format(metadata, "revocation_endpoint", "%s/revoke", issuer);
    json_object_set_new(metadata, "scopes_supported", json_pack("[sss]", "read", "write", "offline_access"));
    json_object_set_new(metadata, "response_types_supported", json_pack("[s]", "code"));
    json_object_set_new(metadata, "response_modes_supported", json_pack("[s]", "query"));
    json_object_set_new(metadata, "code_challenge_methods_supported", json_pack("[s]", "S256"));
    json_object_set_new(metadata, "grant_types_supported", json_from_strv(grant_types));
    json_object_set_new(metadata, "token_endpoint_auth_methods_supported", json_from_strv(auth_methods));
    json_object_set_new(metadata, "revocation_endpoint_auth_methods_supported", json_from_strv(auth_methods));
    field_set_flag(metadata, "authorization_response_iss_parameter_supported", true);
    field_set_flag(metadata, "client_id_metadata_document_supported", settings->oauth_cimd);
    return reply_json(request, MHD_HTTP_OK, metadata);
}

/* What a client asks for beyond its name, redirects and method is replaced by what there is, as the RFC allows. */
bool serve_register(Request *request, GError **error)
{
    json_auto_t *asked = json_decode(request->body->str, request->body->len, NULL);
    if (!json_is_object(asked))
        return oauth_fail(error, OAUTH_INVALID_CLIENT_METADATA, "The body must be a JSON object.");
    const char *method = field_text(asked, "token_endpoint_auth_method");
    if (!method || !g_strv_contains(auth_methods, method))
        method = "none";
    json_auto_t *uris = client_safe_redirects(asked, error);
    g_autofree char *source = request_source(request);
    Registration registration = {
        .kind = CLIENT_DYNAMIC,
        .name = field_text_or(asked, "client_name", "Unnamed client"),
        .redirect_uris = uris,
        .with_secret = !g_str_equal(method, "none"),
        .source = source,
    };
    json_auto_t *client = uris ? client_save(request->gateway->db, &registration, error) : NULL;
    if (!client)
        return false;

    json_auto_t *granted = json_pack("{s:s, s:o, s:[s]}", "token_endpoint_auth_method", method, "grant_types",
                                     json_from_strv(grant_types), "response_types", "code");
    field_copy(granted, client, "client_id", "client_secret", "redirect_uris", NULL);
    field_set_text(granted, "client_name", field_text(client, "name"));
    field_set_int(granted, "client_id_issued_at", field_int(client, "created_at", 0) / 1000);
    if (registration.with_secret)
        field_set_int(granted, "client_secret_expires_at", 0);
    return reply_json(request, MHD_HTTP_CREATED, granted);
}
