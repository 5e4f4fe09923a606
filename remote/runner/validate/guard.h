/* Holds a change to the validators of its files. What was valid, or was not there, may not become invalid. What was
 * invalid already may be changed freely, since a repair can take several steps. */
#pragma once
#include "remote/runner/write/transaction.h"

/* transaction_commit with those checks. Fails with JISR_ERROR_CHECK_FAILED, with every file as it was. If any validator
 * applies, the reply gets "validated", and "validation" for whatever the validators had to say. */
json_t *guard_commit(Transaction *transaction, GError **error);
