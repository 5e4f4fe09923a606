/* One sign-in, from the client's request to the exchange of its code. What was validated stays here, and the consent
 * page posts only the id. An authorization is a row of `authorizations`, with its client's `name` and `kind`. */
#pragma once
#include "gateway/gateway.h"
#include "gateway/http/site.h"

#define AUTHORIZATION_SECONDS 1800
#define CODE_SECONDS 300

typedef enum { CONSENT_DENIED, CONSENT_READ, CONSENT_FULL } Consent;

/* Validates the parameters of an authorization request. A fault that may be told to the client is no failure: the
 * result is then just {location}. Call it only for the owner, so that strangers cause no fetch and no redirect. */
json_t *authorization_begin(Gateway *gateway, const Site *site, const json_t *query, GError **error);

/* Records the owner's decision, once, and returns the URL that tells the client. */
char *authorization_decide(Gateway *gateway, const char *id, Consent consent, GError **error);

/* Trades a code for a new grant, given the token request's parameters. Call it in a transaction, and commit that
 * even after invalid_grant: a code that is used twice revokes the grant of its first use. */
json_t *authorization_redeem(Db *db, const json_t *client, const json_t *form, GError **error);

/* Fails with invalid_target unless each `resource` among the parameters is this gateway. */
bool authorization_check_resource(const Site *site, const json_t *parameters, GError **error);
