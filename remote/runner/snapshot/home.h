/* Package managers and test runners keep caches under HOME, which a confined command cannot write. Each account gets a
 * folder for them that lasts from one command to the next. */
#pragma once
#include "base/json.h"
#include "remote/runner/process/account.h"

/* Makes the folder if need be, and sets the variables that lead to it in `env`, unless they are set. NULL if there can
 * be none, which only some commands will mind. */
char *home_cache(const Account *account, json_t *env);
