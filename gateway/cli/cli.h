/* The command line: finds the verb, checks its arguments against its row, and runs it. */
#pragma once
#include "gateway/cli/verb.h"

/* Each subject's verbs, ending with an empty row. The list ends with NULL. */
extern const Verb *const verb_subjects[];

#define FOR_VERB(verb)                                                                         \
    for (const Verb *const *verb##_subject = verb_subjects; *verb##_subject; verb##_subject++) \
        for (const Verb *(verb) = *verb##_subject; (verb)->name; (verb)++)

ExitStatus cli_run(char **words);

/* The help of the verbs whose name starts with the word `topic`, or the overview for NULL. */
char *cli_help(const char *topic);
