/* What one key holds, in enough detail to put it back and to tell whether it has changed. */
#pragma once
#include "base/digest.h"
#include "remote/db/redis.h"

/* Counted, and never changed once it is made. All is zero for a key that is absent. */
typedef struct {
    Digest print;      /* of the content rather than the dump, whose order changes when a table is rehashed or loaded */
    char type[23];     /* as TYPE names it */
    gint64 expires_at; /* on the server's clock, or 0 */
    GBytes *dump;      /* what DUMP gave; only a state that may have to be put back is sure to have it */
    char *holds;       /* a short value, or its size; may be NULL */
} State;

State *state_new(void);
#define state_ref(state) ((State *)g_rc_box_acquire(state))
/* Takes NULL too. */
void state_unref(void *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(State, state_unref)

static inline bool state_is_absent(const State *state)
{
    return !*state->print.hex;
}

/* Queues the reading of a key that is expected to be absent or of this type, and makes a state of the replies. */
#define STATE_REPLIES 5
void state_queue(Redis *redis, gint64 db, const json_t *key, const char *type);
State *state_from(const json_t *replies, size_t first, const char *type, GError **error);

/* A key that has run out by itself, by the server's time `now`, is as expected. NULL expects it to be absent. */
bool state_is_expected(const State *state, const State *expected, gint64 now);
