/* Threads for work that blocks: each item starts at once, on an idle thread or a new one, up to a limit.
 *
 * Unlike GThreadPool, this gives an item to the thread that worked last, whose caches are warm, and keeps idle threads
 * long enough to span the pauses between an assistant's calls. */
#pragma once

typedef struct Workers Workers;

Workers *workers_new(void (*work)(void *item), unsigned limit);

/* Past the limit, or if the system has no more threads, the item waits for one. With none at all, it waits for the
 * next push or for workers_free. */
void workers_push(Workers *workers, void *item);

/* Returns once every item has been worked. */
void workers_free(Workers *workers);
