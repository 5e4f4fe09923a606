/* What the engine's files share. Nothing outside chain/ includes this. */
#pragma once
#include "base/clock.h"
#include "base/digest.h"
#include "chain/chain.h"

struct Chains {
    Db *db;
    ApprovalMode mode;
    gint64 ttl_ms;
    char *approval_url;
    GArray *listeners;
    GThread *thread;

    GMutex lock; /* guards the rest, and is never held while taking the database */
    GCond changed;
    guint64 news; /* counts the events so far */
    GQueue events;
    GHashTable *proving; /* the ids of the chains whose checks a call is running */
    bool halting;
};

/* Whether the owner is asked about plans at all. */
static inline bool chains_ask_owner(const Chains *chains)
{
    return chains->mode != APPROVAL_NONE && chains->mode != APPROVAL_READ_ONLY;
}

/* Wakes the waiting calls and queues the event for the listeners. Call it once the change is committed. */
void chains_announce(Chains *chains, const ChainEvent *event);

/* To wait for a stored fact: take the count of news, look at the fact, then wait for the count to move.
 * The wait returns false when the deadline has passed. */
guint64 chains_news(Chains *chains);
bool chains_wait(Chains *chains, guint64 news, const Deadline *deadline);

/* Fails with JISR_ERROR_TOO_LARGE, naming `what`. NULL fits. */
bool check_size(const char *what, const char *text, size_t limit, GError **error);

/* The characters of `text`, less the white space around it. */
size_t visible_length(const char *text);

/* chain.c */

/* From the row's "ending", "stage" and "approval", which is the state of its present approval. */
ChainState chain_state_of(const Chains *chains, const json_t *row);

/* Fails with JISR_ERROR_NO_CHAIN, saying how the chain ended. */
bool chain_check_live(const Chain *chain, GError **error);

/* chain_load for use inside a transaction. It expires nothing, as that would be announced and perhaps rolled back. */
Chain *chain_read(Chains *chains, const char *id, const char *grant, GError **error);

/* The same, for a chain that must still be live. */
Chain *chain_reload(Chains *chains, const Chain *chain, GError **error);

/* Fails with JISR_ERROR_CONFLICT if the chain has changed stage since it was loaded as `before`. */
bool chain_check_unmoved(const Chain *now, const Chain *before, GError **error);

/* Records how the chain left its present stage. */
bool chain_add_step(Chains *chains, const Chain *chain, const char *action, const char *output, GError **error);

/* Ends a live chain and closes its requests, within the caller's transaction. */
bool chain_close(Chains *chains, const Chain *chain, ChainState ending, GError **error);

void chain_announce_stop(Chains *chains, const Chain *chain, const char *reason);

/* Expires the chains that have been idle too long, and returns the earliest time at which another could be. */
gint64 chains_expire(Chains *chains);

/* stage.c */

/* The arguments of the chain_advance that finishes `stage`, after chain_id and stage, as a model should fill them. */
const char *stage_arguments(Stage stage);

/* approval.c */

/* Brings the requests that are still open into line with the mode, which may have changed since the last run. */
void approvals_follow_mode(Chains *chains);

/* Asks the owner about the chain's plan, within the caller's transaction. */
bool approval_ask_plan(Chains *chains, const Chain *chain, const json_t *checklist, GError **error);

/* Whether the approval stored with `now` was asked for the very plan that `chain` holds. */
bool approval_binds(Chains *chains, const Chain *now, const Chain *chain, GError **error);

/* Makes every open request and standing approval of the chain void. */
bool approvals_close(Chains *chains, const Chain *chain, GError **error);

/* consent.c */

/* Whether there are paths, and all lie at or under `folder`. */
bool paths_within(const json_t *paths, const char *folder);

/* checklist.c */

json_t *checklist_new(const json_t *texts, GError **error);

/* Fails with JISR_ERROR_WRONG_STAGE while an item is open. */
bool checklist_check_settled(const Chain *chain, GError **error);

/* proof.c */

/* Whether the stored proof lets the chain leave TEST or DELIVER. */
bool proof_check(Chains *chains, const Chain *chain, GError **error);
