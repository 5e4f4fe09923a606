/* What is wrong with a file of the bundle, kept for its author instead of failing the load. */
#pragma once
#include "base/json.h"

typedef struct {
    json_t *list; /* of {"file", "line", "problem"} */
    const char *file;
} Problems;

void problem_add(const Problems *problems, unsigned line, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Whether it kept its file from being used. The text of such a problem starts with "Not loaded". */
bool problem_is_fatal(const json_t *problem);
