/* Whether a write may go ahead. Each refusal says what is missing and gives the call that supplies it. */
#pragma once
#include "chain/chain.h"

/* The live chain `id` of this grant, which thereby stops being idle. Fails with JISR_ERROR_NO_CHAIN if `id` is NULL,
 * unknown, another grant's, expired, aborted or delivered. */
Chain *gate_live_chain(Chains *chains, const char *id, const char *grant, GError **error);

/* Whether the chain has reached BUILD (JISR_ERROR_WRONG_STAGE) and the owner's approval of its present plan stands
 * (JISR_ERROR_NEEDS_APPROVAL, JISR_ERROR_DENIED). */
bool gate_open(Chains *chains, const Chain *chain, GError **error);

/* Whether the scope covers `entry`, such as "shell" or "service:nginx". Fails with JISR_ERROR_OUT_OF_SCOPE. */
bool gate_covers(const Chain *chain, const char *entry, GError **error);
