/* The bounds on what an assistant can make the engine store. docs/chains.md states each. */
#pragma once

#define LIVE_CHAINS_MAX 500 /* for each grant */
#define STEPS_MAX 1000      /* moves of one chain */
#define TASK_BYTES_MAX 16384
#define OUTPUT_CHARACTERS_MIN 20
#define OUTPUT_BYTES_MAX 65536
#define REASON_BYTES_MAX 4096
#define SCOPE_ENTRIES_MAX 200
#define SCOPE_ENTRY_BYTES_MAX 4096
#define CHECKS_MAX 20
#define CHECK_BYTES_MAX 8192
#define CHECKLIST_ITEMS_MAX 200
#define CHECKLIST_ITEM_BYTES_MAX 2048
#define NOTES_MAX 200
#define THOUGHTS_KEPT 50
#define NOTE_KEY_BYTES_MAX 200
#define NOTE_BYTES_MAX 16384

/* Requests about single calls. */
#define PENDING_CALLS_MAX 50 /* for each grant */
#define REQUEST_BYTES_MAX 1048576
#define REQUEST_LIFE_S 3600 /* undecided; and again for the decision */
#define REQUEST_KEPT_S (30 * 86400)
#define COVER_SECONDS_MAX 86400
