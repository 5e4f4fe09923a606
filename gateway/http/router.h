/* The one path of every request: User-Agent → Host → route → Origin → guard → method → body limit → CSRF → handler.
 * Each step either lets the request go on or leaves its refusal as the reply. */
#pragma once
#include "gateway/http/request.h"

/* Once the headers have arrived. */
void router_admit(Request *request);

/* Once the body has, unless the request was refused. */
void router_run(Request *request);

/* Refuses the request if a body of this size is over its route's limit. */
void router_check_size(Request *request, guint64 size);
