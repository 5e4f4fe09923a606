/* The steps that `jisr init` shares with other verbs. */
#pragma once
#include "gateway/cli/verb.h"

bool run_init(const Command *command, GError **error);
bool run_password(const Command *command, GError **error);
bool run_doctor(const Command *command, GError **error);

/* One line of stdin, less its ending and any byte order mark. NULL at the end of the input, or if it is not UTF-8. */
char *read_input_line(void);
