/* Whether a plan's checks suit its host. One that cannot run would show only at TEST, after the changes have been made,
 * and would cost the owner a second approval. */
#pragma once
#include "gateway/tools/call.h"

/* Runs none of them. `scope` is the plan's. */
bool checks_fit_host(Call *call, const json_t *checks, const json_t *scope, GError **error);
