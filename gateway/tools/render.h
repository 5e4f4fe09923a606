/* The text form of a result: as complete as the JSON, and cheaper for a model to read. */
#pragma once
#include "base/json.h"

char *render_text(json_t *result);
