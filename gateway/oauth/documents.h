/* Client ID Metadata Documents: clients whose id is the https URL of their own description. */
#pragma once
#include "gateway/gateway.h"

#define DOCUMENT_MOST_BYTES (64 << 10)
#define DOCUMENT_SECONDS 8

bool document_is_url(const char *client_id);

/* The client, from the first source that has it: a fresh copy, an entry built in that covers `redirect_uri`, the
 * document, or else its last good copy. It may fetch, so call it only for the owner. `redirect_uri` may be NULL. */
json_t *document_client(Gateway *gateway, const char *url, const char *redirect_uri, GError **error);
