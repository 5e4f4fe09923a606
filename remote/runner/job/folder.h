/* A job on disk, in STORE/jobs/GATEWAY/JOB:
 *
 *   status    JSON, replaced whole
 *   log       both streams, as a tape (process/tape.h)
 *   control   a FIFO that only the keeper reads, one wish to a byte. That it has a reader is the proof that the job is
 *             alive, so no PID is ever stored or trusted. */
#pragma once
#include "remote/runner/runner.h"

/* Of the jobs that have ended. */
#define JOBS_KEPT 200
#define JOBS_KEPT_DAYS 7
#define JOB_LOGS_KEPT_BYTES ((guint64)256 << 20)

#define JOB_LOG "log"

typedef enum { WISH_STOP = 's', WISH_PAUSE = 'p', WISH_RESUME = 'r' } Wish;

/* NULL unless `id` is safe as a name. */
char *job_folder_path(const Runner *runner, const char *id);

/* Each of these returns a descriptor, or -1 and errno. */

/* The folder, which must be this account's. */
int job_folder_open(const char *path);
/* A new folder, which appears with its status and its open FIFO at once. Fails with EEXIST if the id has been used. */
int job_folder_create(const char *path, const json_t *status, int *ret_control);
/* The writing end of the FIFO, if the keeper lives. It reports POLLERR once the keeper has let go. */
int job_folder_control(int folder);

/* Makes the folder's name, and those above it in the store, outlast a power cut. On failure errno says why. */
bool job_folder_flush(int folder);

bool job_folder_save(int folder, const json_t *status);
json_t *job_folder_status(int folder);

/* Removes what is over the limits among the siblings of the job at `path`. */
void job_folder_prune(const char *path);
