/* The agents, skills and commands that guide an assistant. Immutable once loaded. */
#pragma once
#include "chain/chain.h"

typedef struct Bundle Bundle;

/* `shipped` is our own folder. `owner` need not exist, and its items win. One bad file affects only itself. */
Bundle *bundle_load(const char *shipped, const char *owner, GError **error);
void bundle_free(Bundle *bundle);

/* What to tell the model as it enters `stage`: that stage's agent and skill, and the runbooks that fit `task`. */
char *bundle_brief(const Bundle *bundle, Stage stage, const char *task);
