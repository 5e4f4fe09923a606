/* The target's backup store: content by hash, and each gateway's journal of changes. Only its account can enter it.
 *
 *   v1/blobs/SHA256            saved content, shared by all gateways (blob.h)
 *   v1/journals/GATEWAY/ID     one record for each change (record.h); an empty one fences an id that was never used
 *   v1/open/GATEWAY.ID         the record of a file change that is under way, or was when its runner died
 *   v1/pins/                   any file here keeps the blobs whose hashes it spells out
 *   v1/running/GATEWAY.ID      a command whose changes are not recorded yet (snapshot/claim.h)
 *   v1/copies                  files that are hidden as copies of hidden ones (access/copies.h)
 *   v1/reserve                 given up to make room for a record on a full disk */
#pragma once
#include "base/clock.h"
#include "remote/runner/runner.h"
#include "remote/runner/store/disk.h"

/* Touches no disk and cannot fail, so that reads work on a target whose store is full or unusable. */
Store *store_new(const Runner *runner);
void store_free(Store *store);

/* The store, opened for one piece of work on one thread. No blob is removed while any is open, so keep it open until
 * the record that names the blobs has been added. */
typedef struct {
    Store *store;
    const char *path;
    const char *gateway_id;
    const Deadline *deadline;
    int top, blobs, journal, open; /* folders; `journal` is this gateway's */
    Flush *flush;                  /* what has been written and is not yet durable */
    int replaced;                  /* keeps the last file that was renamed over from being freed, or -1 */
    guint64 added;                 /* bytes of new blobs */
    bool recorded; /* unless it is, many new blobs are swept away at the close, to give a failed backup's space back */
} StoreWork;

/* Creates the store if need be. Every failure of the store is JISR_ERROR_BACKUP_FAILED. */
StoreWork *store_open(Store *store, const Deadline *deadline, GError **error);
void store_close(StoreWork *work);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreWork, store_close)

/* Waits until no other work, of any runner, holds this lock, and keeps it until the store is closed. */
bool store_lock(StoreWork *work, GError **error);

/* Fails unless `bytes` more would leave the disk room to run the site. */
bool store_check_room(const StoreWork *work, guint64 bytes, GError **error);

/* Fails if the disk has room for small repairs at most. */
bool store_check_margin(const StoreWork *work, GError **error);

/* Makes all that was written durable. */
bool store_sync(StoreWork *work, GError **error);

/* False if it was spent already. It is made again once the disk has room. */
bool store_spend_reserve(StoreWork *work);

/* Reports errno as a failure of the store, and yields false. */
bool store_fail(const StoreWork *work, GError **error);

/* Applies retention if that is due. `live_chains` are ids whose records stay, whatever their age and size; without
 * the list nothing is dropped. Call it with no work open. */
void store_tidy(Store *store, const json_t *live_chains, const Deadline *deadline);

/* A name for a change in a folder that all gateways share. */
char *store_change_name(const StoreWork *work, const char *change_id);
