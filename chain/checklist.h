/* The checklist that TASKS sets, and that must be settled before a chain goes past BUILD. */
#pragma once
#include "chain/chain.h"

/* Any field may be NULL. Numbers count from 1. */
typedef struct {
    const json_t *done;
    const json_t *drop;
    const json_t *add;  /* a text that is already an open item is not added twice */
    const char *reason; /* for what is dropped */
} ChecklistEdit;

/* Applies all of the edit or none, and returns the checklist. */
json_t *checklist_edit(Chains *chains, const Chain *chain, const ChecklistEdit *edit, GError **error);
