/* MySQL has no RETURNING, so the rows that an INSERT made are sought by a condition on their keys. */
#pragma once
#include "remote/db/table.h"

/* For the keys that the statement spells out, or NULL unless it gives them all as plain values. */
char *inserted_given_keys(const RowEdit *edit, const Table *table);

/* For the keys from the first one that the session's last INSERT generated, or NULL if the table generates none. */
char *inserted_generated_keys(const Table *table);
