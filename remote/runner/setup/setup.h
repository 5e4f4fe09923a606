/* What `jisr init` and `jisr doctor` ask of a host. No tool sends these. */
#pragma once
#include "remote/runner/op.h"

extern const Op setup_ops[];

/* "Laravel", "Node" or the like, by the files in the folder; else NULL. */
const char *project_kind(const char *folder);
