/* Drops this gateway's oldest records, then the blobs that no record of any gateway names. */
#pragma once
#include "remote/runner/store/store.h"

typedef struct {
    gint64 days;
    guint64 bytes; /* of this gateway's records and their blobs */
} Retention;

/* The caller has the blobs to itself. The newest record and those of live chains always stay. If any part of the
 * store cannot be read, no blob is removed. */
void retention_apply(const StoreWork *work, const Retention *retention, const json_t *live_chains);

/* Only removes the blobs. */
void retention_sweep(const StoreWork *work);
