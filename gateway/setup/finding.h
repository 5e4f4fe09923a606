/* What `jisr doctor` reports: a list of {"subject", "state": "ok" | "warning" | "failed", "text"}. The text of a
 * warning or a failure names its fix. */
#pragma once
#include "gateway/gateway.h"

typedef enum { FINDING_OK, FINDING_WARNING, FINDING_FAILED } FindingState;

void finding_add(json_t *findings, const char *subject, FindingState state, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Each adds the findings of one area. */
void examine_gateway(Gateway *gateway, json_t *findings);
void examine_host(Gateway *gateway, const char *name, json_t *findings);
void examine_public_url(const Settings *settings, bool serving, json_t *findings);
