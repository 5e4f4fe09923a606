/* The endpoints that clients call. The two that the owner's browser visits are in gateway/console/consent.c. */
#pragma once
#include "gateway/http/request.h"

#define REFRESH_TOKEN_DAYS 90

Handler serve_resource_metadata; /* RFC 9728 */
Handler serve_server_metadata;   /* RFC 8414 */
Handler serve_register;          /* RFC 7591 */
Handler serve_token;
Handler serve_revoke; /* RFC 7009 */
