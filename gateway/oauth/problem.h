/* OAuth's own errors. Clients act on the word: invalid_grant makes them sign in again, and invalid_client register. */
#pragma once
#include "base/error.h"

typedef enum {
    OAUTH_INVALID_REQUEST,
    OAUTH_INVALID_CLIENT,
    OAUTH_INVALID_GRANT,
    OAUTH_INVALID_TARGET,
    OAUTH_INVALID_REDIRECT_URI,
    OAUTH_INVALID_CLIENT_METADATA,
    OAUTH_UNSUPPORTED_GRANT_TYPE,
    OAUTH_UNSUPPORTED_RESPONSE_TYPE,
    OAUTH_ACCESS_DENIED,
} OauthProblem;

#define OAUTH_ERROR (oauth_error_quark())
GQuark oauth_error_quark(void);

/* As `fail`. OAuth allows the message only printable ASCII, without quotes or backslashes. */
#define oauth_fail(error, ...) (g_set_error(error, OAUTH_ERROR, __VA_ARGS__), false)
#define oauth_fail_null(error, ...) (g_set_error(error, OAUTH_ERROR, __VA_ARGS__), NULL)

/* An error of any other domain is a server_error. */
const char *oauth_word(const GError *error);
unsigned oauth_status(const GError *error);
