/* Shows what a tool was given or has answered. It knows no tool: files, flags, diffs and rows are known by their
 * fields, and whatever else there is appears under its own name, so that nothing is kept from the owner. */
#pragma once
#include "base/text.h"
#include "gateway/console/page.h"

/* The fields of `object`, less those that the NULL-terminated `shown` names; that may be NULL. */
void html_fields(Page *page, const json_t *object, const char *const *shown);

/* A list of objects, as a table with a column for each of their fields. */
void html_records(Page *page, const json_t *records);

/* As html_fields, for a change or its preview, led by its warnings, its files and its diff. */
void html_change(Page *page, const json_t *change, const char *const *shown);
