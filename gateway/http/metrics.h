/* Counters and gauges in Prometheus's text format. Events are counted from the audit log, from the start of this
 * process on, so every transport is covered and no call pays for being counted. */
#pragma once
#include "gateway/http/request.h"

Metrics *metrics_new(Db *db, GError **error);
void metrics_free(Metrics *metrics);

Handler serve_metrics;
