/* Judges configuration as it stands, for config_check and before a service is reloaded. */
#pragma once
#include "remote/runner/op.h"
#include "remote/runner/validate/validator.h"

/* Runs each validator of `kind` that serves the physical `path`, until one does not pass. */
Verdict check_path(Scene *scene, const char *kind, const char *path);

/* "config_check": {kind, path?} → {ok, path, output} */
extern const Op validate_ops[];
