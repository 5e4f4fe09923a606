/* What an assistant keeps with a chain, so that it outlives the chat. */
#pragma once
#include "chain/chain.h"

/* Replaces any note of that key. A NULL key makes a thought, of which only the latest are kept. */
bool notes_keep(Chains *chains, const Chain *chain, const char *key, const char *text, GError **error);

/* Forgetting what is not there succeeds. */
bool notes_forget(Chains *chains, const Chain *chain, const char *key, GError **error);

/* [{"key"?, "text", "cut"?}], oldest first: the note of that key (JISR_ERROR_NOT_FOUND), or all if it is NULL.
 * Texts are shortened so that together they stay within `budget` bytes. */
json_t *notes_recall(Chains *chains, const Chain *chain, const char *key, size_t budget, GError **error);
