/* Text that every match of a regular expression must hold. Looking for that first spares the expression most lines. */
#pragma once

/* The longest such run of ASCII that a cautious reading finds in a valid PCRE2 pattern. It may be empty. */
char *literal_required_by(const char *regex);
