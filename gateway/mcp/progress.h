/* Progress on a slow call. The measure is seconds, which is all that is known of every tool. */
#pragma once
#include "gateway/mcp/method.h"

#define FIRST_PROGRESS_SECONDS 1
#define PROGRESS_SECONDS 2

/* Each takes the params of a tools/call. */
bool progress_is_wanted(const json_t *params);
json_t *progress_notification(const json_t *params, gint64 began);

/* Notifies a socket's peer until it is stopped. NULL if no progress is wanted, and over HTTP, whose reply stream
 * keeps its own time. */
typedef struct Ticker Ticker;
Ticker *ticker_start(const McpRequest *request);
void ticker_stop(Ticker *ticker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ticker, ticker_stop)
