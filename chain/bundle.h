/* The agents, skills and commands that guide an assistant. Safe from any thread.
 * No file is read until something is asked for, so the bundle costs nothing at start-up. */
#pragma once
#include "chain/bundle/catalog.h"

/* In bytes, so also in characters. */
#define BRIEF_LIMIT 6000

typedef struct Bundle Bundle;

/* The first folder is our own. The rest are the owner's: they need not exist, and the items of a later one win.
 * One bad file affects only itself. */
Bundle *bundle_load(const char *const *folders, GError **error);
void bundle_free(Bundle *bundle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bundle, bundle_free)

/* What the folders held when they were last read. The caller's reference outlasts a reload. */
Catalog *bundle_catalog(const Bundle *bundle);

/* Has the folders read again at their next use. */
void bundle_reload(Bundle *bundle);

/* What to tell the model as it enters `stage`: that stage's agent and skill, and the runbooks that fit `task`.
 * Empty for STAGE_DONE. */
char *bundle_brief(const Bundle *bundle, Stage stage, const char *task);
