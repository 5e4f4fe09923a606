/* The text that a model is given as it enters a stage. */
#pragma once
#include "chain/bundle/catalog.h"

/* Shorter than BRIEF_LIMIT, whatever the owner's files hold. */
char *brief_compose(const Catalog *catalog, Stage stage, const char *task);
