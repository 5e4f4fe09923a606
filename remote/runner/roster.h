/* /etc/passwd and /etc/group, which are all that a static program knows of accounts: it has no name service.
 * Safe from any thread, as fgetpwent is not. */
#pragma once
#include "base/error.h"

#define ROSTER_USERS "/etc/passwd"
#define ROSTER_GROUPS "/etc/group"

typedef struct {
    const char *name;
    unsigned id;
    const char *primary_group, *home; /* of a user */
    const char *members;              /* of a group, parted by commas */
    GStrv fields;                     /* owns those */
} RosterEntry;

/* An array of RosterEntry, empty if the file cannot be read. */
GArray *roster_read(const char *file);

/* The first entry that matches, or NULL. */
const RosterEntry *roster_by_name(const GArray *roster, const char *name);
const RosterEntry *roster_by_id(const GArray *roster, unsigned id);

/* The name that goes with `id`, or else the number. */
char *roster_label(const GArray *roster, unsigned id);

/* Whether `text`, which may be NULL, is an id. If not, *ret_id is untouched. */
bool roster_parse_id(const char *text, unsigned *ret_id);
