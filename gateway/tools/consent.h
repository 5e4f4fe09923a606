/* The dispatcher's last step before a handler: the owner's say over this one call, by JISR_APPROVAL and the pause
 * switch. */
#pragma once
#include "gateway/tools/call.h"

/* Runs the handler with call->dry_run set, and returns its result as an assistant would get it. */
typedef json_t *CallPreview(Call *call, GError **error);

/* A call that must be asked about first fails at once, so that the link reaches the owner. Made again, it waits a
 * while for their decision. */
bool call_consent(Call *call, CallPreview *preview, GError **error);
