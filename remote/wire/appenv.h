/* What both ends say of the application's settings file, so that a command can go ahead on what an earlier call
 * learned from it. */
#pragma once

/* The print of a file that is not there. Any other is a digest. */
#define APP_ENV_ABSENT "absent"
#define APP_ENV_CHANGED "Nothing was run, because the application's settings have changed."
