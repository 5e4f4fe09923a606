/* Has a client that declares URL elicitation open the approval page for its user.
 *
 * The client then repeats the call, and gets what any client would. Its answer carries no authority: only the page
 * decides, behind the owner's login. Only a modern request says what its client can do, so only that is asked. */
#pragma once
#include "gateway/mcp/method.h"

/* The `input_required` result that takes the place of a tool's `result` or `error`, or NULL if none is due. */
json_t *elicit_approval(const McpRequest *request, const json_t *result, const GError *error);

/* Before a repeated chain_advance whose user has opened the page: waits a while for the decision. Other tools wait
 * by themselves. */
void elicit_await(const McpRequest *request, const Deadline *deadline);
