/* jisr audit: lists, exports and verifies the audit log. */
#include "gateway/audit.h"

#include "base/text.h"
#include "gateway/cli/verb.h"

#include <stdio.h>

#define LINES_DEFAULT 50

static void print_verified(const json_t *result)
{
    puts("The audit log is whole. Keep its head elsewhere, to give to --head later.");
    print_rendered(result);
}

static bool verify(const Command *command, GError **error)
{
    json_t *args = json_object();
    field_copy(args, command->options, "head", NULL);
    json_auto_t *result = command_owner(command, "audit_verify", args, error);
    return command_print(command, result, print_verified);
}

static bool export(const Command *command, json_t *query, GError **error)
{
    field_set_int(query, "limit", AUDIT_PAGE_MOST);
    for (bool more = true; more;) {
        json_auto_t *page = command_owner(command, "audit_list", json_incref(query), error);
        if (!page)
            return false;
        g_autoptr(GString) lines = g_string_new(NULL);
        more = audit_export_page(page, query, lines);
        if (fputs(lines->str, stdout) < 0 || fflush(stdout) != 0)
            return fail_errno(error, "Cannot write the export");
    }
    return true;
}

/* The gateway returns early from a long search; a terminal can wait for the rest. */
static json_t *fill_page(const Command *command, json_t *query, GError **error)
{
    json_auto_t *entries = json_array();
    for (gint64 room = LINES_DEFAULT;; room = LINES_DEFAULT - (gint64)json_array_size(entries)) {
        field_set_int(query, "limit", room);
        json_auto_t *page = command_owner(command, "audit_list", json_incref(query), error);
        json_array_extend(entries, json_object_get(page, "entries"));
        if (!field_text(page, "searched_to"))
            return json_object_set(page, "entries", entries) == 0 ? g_steal_pointer(&page) : NULL;
        field_copy(query, page, "before", NULL);
    }
}

static void print_entry(const json_t *entry)
{
    static const char *const keys[] = { "time", "name", "outcome", "client", "chain_id", "path" };
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (field_text(entry, keys[i]))
            g_string_append_printf(line, "  %s", field_text(entry, keys[i]));
    g_autofree char *visible = text_make_visible(g_strdelimit(line->str, "\n", ' '));
    printf("%" G_GINT64_FORMAT "%s\n", field_int(entry, "seq", 0), visible);
}

static void print_page(const json_t *page)
{
    if (json_array_size(json_object_get(page, "entries")) == 0)
        puts("No entries.");
    FOR_JSON(entry, json_object_get(page, "entries"))
        print_entry(entry);
    if (json_object_get(page, "before"))
        printf("\nFor older ones, add --before %" G_GINT64_FORMAT "\n", field_int(page, "before", 0));
}

static bool list(const Command *command, json_t *query, GError **error)
{
    json_auto_t *page = fill_page(command, query, error);
    return command_print(command, page, print_page);
}

static bool run_audit(const Command *command, GError **error)
{
    if (field_flag(command->options, "verify") || field_text(command->options, "head"))
        return verify(command, error);
    json_auto_t *query = json_object();
    field_copy(query, command->options, "tool", "path", "client", "outcome", "kind", "before", NULL);
    field_set_text(query, "chain_id", field_text(command->options, "chain"));
    return (field_flag(command->options, "export") ? export : list)(command, query, error);
}

const Verb audit_verbs[] = {
    { "audit", "", 0, 0, "List the calls, refusals, logins and decisions, newest first.",
      OPTIONS({ "chain", "ID", "Only this chain's." }, { "tool", "NAME", "Only this tool's or event's." },
              { "path", "TEXT", "Only those whose path holds this." }, { "client", "NAME", "Only this client's." },
              { "outcome", "WORD", "Only ok, started, or one error code." },
              { "kind", "WORD", "Only call, owner, login, oauth or audit." },
              { "before", "SEQ", "Only those older than this entry." },
              { "export", NULL, "Print all that match, as JSON Lines." },
              { "verify", NULL, "Look for edited and removed entries." },
              { "head", "SEQ:HASH", "Verify, and require this earlier head." }, OPTION_JSON),
      .run = run_audit },
    { 0 },
};
