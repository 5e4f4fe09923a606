/* Saved content, named by its SHA-256. A blob is durable after store_sync or record_add. A crash can leave a torn one
 * behind, so one that is already there is read back before anything relies on it. */
#pragma once
#include "remote/runner/store/store.h"

/* `digest` is that of `bytes`. */
bool blob_save_bytes(StoreWork *work, GBytes *bytes, const Digest *digest, GError **error);

/* Saves a file, by reflink where the file system can, or all that a pipe yields. The result describes what was saved,
 * even if the file was being written meanwhile. */
bool blob_save(StoreWork *work, int fd, Content *ret_content, GError **error);

/* Saves what `make` writes to the file that it is given, and keeps nothing if that fails. `make` sees to the room. */
typedef bool BlobMaker(StoreWork *work, int fd, void *data, GError **error);
bool blob_save_made(StoreWork *work, BlobMaker *make, void *data, Content *ret_content, GError **error);

/* Whether the store has this content intact, in which case it counts as saved by this work. */
bool blob_keep(StoreWork *work, const Digest *digest);

/* Both check the content against its name. blob_open returns -1 on failure. */
int blob_open(const StoreWork *work, const Digest *digest, GError **error);
GBytes *blob_read(const StoreWork *work, const Digest *digest, size_t limit, GError **error);

/* The digest that `hex` spells, or an empty one, which names no blob. */
Digest blob_digest(const char *hex);
