/* Text that a match of a regular expression must hold. Looking for that first spares the expression most lines. */
#pragma once
#include <glib.h>

/* For each alternative of a valid PCRE2 pattern, the longest such run of ASCII, which may be empty. NULL if the
 * pattern has syntax that could mislead so simple a reading. */
GStrv literals_required_by(const char *regex);
