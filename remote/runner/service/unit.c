#include "remote/runner/service/unit.h"

#include "remote/runner/read/stamp.h"
#include "remote/runner/service/client.h"
#include "remote/runner/validate/validator.h"

static const struct {
    const char *property, *field;
    bool number;
} properties[] = {
    { "Id", "unit" },
    { "Description", "description" },
    { "ActiveState", "state" },
    { "SubState", "sub_state" },
    { "StateChangeTimestamp", "since" },
    { "UnitFileState", "enabled" },
    { "Result", "result" },
    { "MainPID", "pid", true },
    { "ExecMainStatus", "exit_status", true },
    { "NRestarts", "restarts", true },
    { "MemoryCurrent", "memory_bytes", true },
    { "TasksCurrent", "tasks", true },
    { "User", "user" },
    { "NextElapseUSecRealtime", "next_run" },
    { "LastTriggerUSec", "last_run" },
    { "FragmentPath", "file" },
    { "DropInPaths", "drop_ins" },
    { "LoadError", "load_error" },
    { "LoadState" },
    { "Type" },
    { "InvocationID" },
    { "CanReload" },
    { "NeedDaemonReload" },
};

/* With its suffix, so that systemctl has nothing to guess. */
static char *full_name(const char *name, GError **error)
{
    if (!client_check_name("unit", name, "-_.@:", error))
        return NULL;
    bool typed = path_matches(name, WORDS("*.service", "*.socket", "*.timer", "*.target", "*.path", "*.mount",
                                          "*.automount", "*.swap", "*.slice", "*.scope"));
    return g_strconcat(name, typed ? "" : ".service", NULL);
}

json_t *unit_show(const Request *request, const char *name, GError **error)
{
    g_autofree char *full = full_name(name, error);
    g_autoptr(GString) wanted = g_string_new("--property=");
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
        g_string_append_printf(wanted, "%s%s", i ? "," : "", properties[i].property);
    g_autofree char *text =
        full ? client_output(request, WORDS("systemctl", "show", wanted->str, "--", full), NULL, error) : NULL;
    if (!text)
        return NULL;
    json_auto_t *unit = json_object();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) pair = g_strsplit(*line, "=", 2);
        if (pair[0] && pair[1] && *pair[1])
            field_set_text(unit, pair[0], pair[1]);
    }
    /* One whose file has been removed may still be running. */
    if (!field_text(unit, "Id") ||
        (field_is(unit, "LoadState", "not-found") && field_is(unit, "ActiveState", "inactive")))
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "There is no unit %s. service_read {\"action\":\"list\"} lists them.", full);
    return g_steal_pointer(&unit);
}

json_t *unit_describe(const json_t *unit)
{
    json_t *result = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(properties) && properties[i].field; i++) {
        const char *value = field_text(unit, properties[i].property);
        gint64 number = 0;
        if (!properties[i].number)
            field_set_text(result, properties[i].field, value);
        else if (value && g_ascii_string_to_signed(value, 10, 1, G_MAXINT64, &number, NULL))
            field_set_int(result, properties[i].field, number);
    }
    if (field_is(unit, "NeedDaemonReload", "yes"))
        field_set_text(result, "note", "Its file has changed. service_write has systemd read it again first.");
    return result;
}

/* An entry's later lines are indented. Lines that start with dashes are journalctl's own. */
static GString *oldest_first(const GString *newest_first)
{
    GString *text = g_string_sized_new(newest_first->len);
    const char *start = newest_first->str;
    const char *end = start + newest_first->len;
    for (const char *at = end; at-- > start;) {
        if ((at > start && at[-1] != '\n') || *at == ' ')
            continue;
        if (!g_str_has_prefix(at, "-- "))
            g_string_append_len(text, at, end - at);
        end = at;
    }
    return text;
}

GString *unit_journal(const Request *request, const char *name, gint64 entries, gint64 since, GError **error)
{
    g_autofree char *full = full_name(name, error);
    if (!full)
        return NULL;
    g_autofree char *unit = g_strconcat("--unit=", full, NULL);
    g_autofree char *lines = g_strdup_printf("--lines=%" G_GINT64_FORMAT, entries);
    g_autofree char *from = since == NO_STAMP ? NULL : g_strdup_printf("--since=@%" G_GINT64_FORMAT, MAX(since, 0));
    /* Forwards, --since with --lines would give the first lines and not the last. */
    g_auto(Outcome) outcome = { 0 };
    if (!client_run(request, WORDS("journalctl", "--reverse", "--no-pager", "--no-hostname", "--output=short-iso"),
                    WORDS(unit, lines, from), &outcome, error) ||
        !client_check("journalctl", &outcome, error))
        return NULL;
    g_autoptr(GString) text = oldest_first(outcome.out);
    if (text->len > 0)
        return g_steal_pointer(&text);

    /* Silence may come of a wrong name, an alias, or a want of rights. */
    json_auto_t *known = unit_show(request, name, error);
    if (known && !field_is(known, "Id", full))
        return unit_journal(request, field_text(known, "Id"), entries, since, error);
    if (known && strstr(outcome.err->str, "not seeing messages"))
        return fail_null(error, JISR_ERROR_REFUSED,
                         "This account cannot read the system's journal. The owner can add it to the group "
                         "systemd-journal.");
    return known ? g_steal_pointer(&text) : NULL;
}

void unit_add_log(json_t *result, const Request *request, const json_t *unit)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) log = unit_journal(request, field_text(unit, "Id"), LAST_LINES, NO_STAMP, &error);
    field_set_text(result, log ? "log" : "log_error", log ? log->str : error->message);
}
