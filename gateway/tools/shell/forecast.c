#include "gateway/tools/shell/forecast.h"

#include "chain/scope.h"
#include "gateway/tools/shell/change.h"

#define FORECAST_SECONDS 4

static void append_paths(GString *text, const char *lead, const json_t *paths)
{
    g_autofree char *list = change_join_paths(paths);
    if (*list)
        g_string_append_printf(text, " %s: %s.", lead, list);
}

static void append_forecast(GString *text, const json_t *snapshot)
{
    if (!snapshot) {
        g_string_append(text, " The host did not say in time how large the first snapshot will be.");
        return;
    }
    gint64 files = field_int(snapshot, "files", 0);
    g_autofree char *size = g_format_size(field_int(snapshot, "bytes", 0));
    g_autofree char *fresh = g_format_size(field_int(snapshot, "new_bytes", 0));
    g_string_append_printf(
        text, " The first command saves %" G_GINT64_FORMAT " file%s, %s, of which up to %s is new to the store.", files,
        files == 1 ? "" : "s", size, fresh);
    /* GLib puts a no-break space before the unit, which the owner would see spelled out. */
    g_string_replace(text, "\u00A0", " ", 0);
    append_paths(text, "It may change these unsaved", json_object_get(snapshot, "volatile"));
    append_paths(text, "These are not saved, and to a confined command read-only",
                 json_object_get(snapshot, "protected"));
}

void forecast_snapshot(Gateway *gateway, json_t *approval)
{
    json_auto_t *scope = json_array();
    json_t *allowing = NULL;
    FOR_JSON(item, json_object_get(approval, "scope")) {
        json_array_append(scope, json_object_get(item, "entry"));
        if (!allowing && scope_entry_runs_commands(field_text_or(item, "entry", "")))
            allowing = item;
    }
    if (!allowing || !field_is(approval, "kind", "plan") || !field_is(approval, "state", "pending"))
        return;
    Host *host = gateway_host(gateway, field_text(approval, "host"), NULL);
    Deadline deadline = deadline_in(FORECAST_SECONDS);
    json_t *snapshot = host ? change_measure(host, scope, &deadline, NULL) : NULL;
    g_autoptr(GString) meaning = g_string_new(field_text(allowing, "meaning"));
    append_forecast(meaning, snapshot);
    field_set_text(allowing, "meaning", meaning->str);
    json_object_set_new(approval, "snapshot", snapshot);
}
