/* The record of a chain's checks. No chain leaves TEST without a proof that passed, and none is delivered unless that
 * proof has seen every change.
 *
 * A proof is {"state": "running" | "passed" | "failed", "at", "seen", "results"}. Its results follow the plan's checks:
 * each is the check with "number", "state" ("waiting" | "running" | "passed" | "failed"), "why"? it failed, "output"?
 * and "job_id"?. */
#pragma once
#include "base/clock.h"
#include "chain/chain.h"

/* The sole right to run one chain's checks, so that doubled calls do not run a test suite twice at once. */
typedef struct ProofClaim ProofClaim;
ProofClaim *proof_claim(Chains *chains, const Chain *chain, const Deadline *deadline, GError **error);
void proof_claim_free(ProofClaim *claim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProofClaim, proof_claim_free)

/* The stored proof, or JSON null. Fails with JISR_ERROR_CONFLICT if the chain has moved since it was loaded. */
json_t *proof_load(Chains *chains, const Chain *chain, GError **error);

/* A proof with every check waiting, which has seen the changes that are complete by now. */
json_t *proof_begin(Chains *chains, const Chain *chain, GError **error);

/* For a change that a check itself made. */
void proof_see(json_t *proof, const char *change_id);

/* Works out the proof's state from its results, and stores it unless the chain has moved. */
bool proof_save(Chains *chains, const Chain *chain, json_t *proof, GError **error);

/* Whether nothing has been written or undone since the proof began. False if the ledger cannot be read. */
bool proof_is_current(Chains *chains, const Chain *chain, const json_t *proof);

/* The results of the latest run, or the plan's checks if there has been none. Borrowed. */
json_t *proof_results(const Chain *chain);
