/* Puts Redis keys back as they were before some changes, as the `undo` of a ChangeKind. */
#pragma once
#include "gateway/tools/call.h"

json_t *redis_undo(Call *call, const json_t *changes, GError **error);
