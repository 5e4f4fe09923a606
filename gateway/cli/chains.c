/* The owner's verbs for chains and approvals. All that a model wrote reaches the terminal through show(). */
#include "base/text.h"
#include "chain/limits.h"
#include "gateway/cli/verb.h"

#include <stdio.h>
#include <unistd.h>

/* Spells out whatever could move the cursor, hide text or reorder it. A line break becomes `line_break`, by which a
 * model's text stays indented and cannot pass for one of our own lines. */
static void show(const char *text, const char *line_break)
{
    g_autofree char *visible = text_make_visible(text);
    g_auto(GStrv) parts = g_strsplit_set(visible, "\n", -1);
    for (char **part = parts; *part; part++)
        printf("%s%s", part == parts ? "" : line_break, *part);
}

static void show_quoted(const char *text)
{
    fputs("\n  | ", stdout);
    show(text, "\n  | ");
    putchar('\n');
}

static void show_block(const char *title, const char *text)
{
    if (!text)
        return;
    printf("\n%s", title);
    show_quoted(text);
}

/* One line for each item, of the fields that the NULL-terminated `keys` name. */
static void show_rows(const char *title, const json_t *rows, const char *const *keys)
{
    if (json_array_size(rows) > 0)
        printf("\n%s\n", title);
    FOR_JSON(row, rows) {
        for (const char *const *key = keys; *key; key++) {
            const json_t *value = json_object_get(row, *key);
            g_autofree char *encoded = value && !json_is_string(value) ? json_encode(value) : NULL;
            if (value) {
                fputs("  ", stdout);
                show(encoded ?: json_string_value(value), "<U+000A>");
            }
        }
        putchar('\n');
    }
}

/* What a chain and a request have in common, with the scope first. */
static void show_plan(const json_t *view)
{
    FOR_JSON(entry, json_object_get(view, "scope")) {
        field_set_text(entry, "undo_mark", field_flag(entry, "undoable") ? NULL : "[CANNOT BE UNDONE]");
        field_set_text(entry, "secrets_mark", field_flag(entry, "secrets") ? "[CAN READ SECRETS]" : NULL);
    }
    show_rows("Scope", json_object_get(view, "scope"), WORDS("entry", "undo_mark", "secrets_mark", "meaning"));
    show_block("Task", field_text(view, "task"));
    show_block("Plan", field_text(view, "plan"));
    show_rows("Checks", json_object_get(view, "checks"), WORDS("state", "command", "url", "sql", "expect", "why"));
    show_rows("Checklist", json_object_get(view, "checklist"), WORDS("number", "state", "text", "reason"));
}

static void show_fields(const char *what, json_t *fields)
{
    const char *key;
    json_t *value;
    json_object_foreach(fields, key, value) {
        printf("\n%s ", what);
        show(key, "");
        g_autofree char *encoded = json_is_string(value) ? NULL : json_encode(value);
        show_quoted(encoded ?: json_string_value(value));
    }
}

static void show_request(const json_t *request)
{
    printf("Request %s on %s: %s\n", field_text(request, "approval_id"), field_text_or(request, "host", "the gateway"),
           field_text(request, "state"));
    show_plan(request);
    show_block("Tool", field_text(request, "tool"));
    show_fields("Argument", json_object_get(request, "arguments"));
    show_fields("Preview", json_object_get(request, "preview"));
    g_autofree char *paths = json_object_get(request, "paths") ? json_encode(json_object_get(request, "paths")) : NULL;
    show_block("Paths", paths);
}

static void show_chain(const json_t *chain)
{
    printf("Chain %s on %s: %s at %s\n", field_text(chain, "chain_id"), field_text(chain, "host"),
           field_text(chain, "state"), field_text(chain, "stage"));
    show_plan(chain);
    FOR_JSON(step, json_object_get(chain, "steps")) {
        g_autofree char *title =
            g_strjoin("  ", field_text(step, "at"), field_text(step, "action"), field_text(step, "stage"), NULL);
        show_block(title, field_text(step, "output"));
    }
    show_rows("Changes", json_object_get(chain, "changes"), WORDS("change_id", "state", "tool", "summary", "flags"));
    show_rows("Requests", json_object_get(chain, "approvals"), WORDS("approval_id", "kind", "state", "reason"));
}

static void show_list(const json_t *list)
{
    if (json_array_size(json_object_get(list, "chains")) == 0)
        puts("No chains.");
    show_rows("Chains", json_object_get(list, "chains"),
              WORDS("chain_id", "touched_at", "host", "stage", "state", "task"));
    if (field_text(list, "before"))
        printf("\nOlder: jisr chains --before %s\n", field_text(list, "before"));
    show_rows("Waiting for you (read one with `jisr chains ID`, then `jisr approve ID` or `jisr deny ID`)",
              json_object_get(list, "approvals"), WORDS("approval_id", "kind", "chain_id", "tool"));
}

static bool list_chains(const Command *command, GError **error)
{
    json_t *args = json_object();
    field_copy(args, command->options, "before", "live", NULL);
    json_auto_t *list = command_owner(command, "chain_list", args, error);
    json_auto_t *waiting = list ? command_owner(command, "approval_list", json_object(), error) : NULL;
    return json_object_update(list, waiting) == 0 && command_print(command, list, show_list);
}

static json_t *run_on(const Command *command, const char *action, const char *id, const char *reason, GError **error)
{
    json_t *args = json_object();
    field_set_text(args, "id", id);
    field_set_text(args, "reason", reason);
    return command_owner(command, action, args, error);
}

static bool names_request(const char *id)
{
    return g_str_has_prefix(id, "ask_");
}

static bool chains(const Command *command, GError **error)
{
    const char *id = command->words[0];
    if (!id)
        return list_chains(command, error);
    json_auto_t *view = run_on(command, names_request(id) ? "approval_get" : "chain_get", id, NULL, error);
    return command_print(command, view, names_request(id) ? show_request : show_chain);
}

static void show_outcome(const json_t *result)
{
    printf("%s is %s.\n", field_text(result, "approval_id") ?: field_text(result, "chain_id"),
           field_text(result, "state"));
}

/* A chain's plan may have been replaced since the owner read it, so at a terminal they see what they approve. */
static bool confirmed(const json_t *request, GError **error)
{
    show_request(request);
    fputs("\nApprove this? [y/N] ", stdout);
    fflush(stdout);
    char answer[16];
    return (fgets(answer, sizeof answer, stdin) && g_ascii_tolower(answer[0]) == 'y') ||
           fail(error, JISR_ERROR_REFUSED, "Nothing was approved.");
}

static bool approve(const Command *command, GError **error)
{
    const char *id = command->words[0], *minutes = field_text(command->options, "minutes");
    gint64 count = 0;
    if (minutes && !g_ascii_string_to_signed(minutes, 10, 1, COVER_SECONDS_MAX / 60, &count, NULL))
        return fail(error, JISR_ERROR_INVALID, "--minutes takes a number from 1 to %d.", COVER_SECONDS_MAX / 60);
    json_auto_t *request = NULL;
    if (!names_request(id) && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) {
        request = run_on(command, "approval_get", id, NULL, error);
        if (!request || !confirmed(request, error))
            return false;
        id = field_text(request, "approval_id");
    }
    json_t *args = json_object();
    field_set_text(args, "id", id);
    field_copy(args, command->options, "path", NULL);
    if (minutes)
        field_set_int(args, "for_s", count * 60);
    json_auto_t *result = command_owner(command, "approve", args, error);
    return command_print(command, result, show_outcome);
}

/* The words after the id are the reason, so that it needs no quotes. */
static bool run_with_reason(const Command *command, const char *action, GError **error)
{
    g_autofree char *reason = command->words[1] ? g_strjoinv(" ", command->words + 1) : NULL;
    json_auto_t *result = run_on(command, action, command->words[0], reason, error);
    return command_print(command, result, show_outcome);
}

static bool deny(const Command *command, GError **error)
{
    return run_with_reason(command, "deny", error);
}

static bool revoke_approval(const Command *command, GError **error)
{
    return run_with_reason(command, "revoke", error);
}

static bool abort_chain(const Command *command, GError **error)
{
    return run_with_reason(command, "chain_abort", error);
}

static void show_pause(const json_t *state)
{
    puts(field_flag(state, "paused") ? "Writes are paused. `jisr resume` allows them again." : "Writes are allowed.");
}

/* With other settings than the gateway's, this pauses a state folder that nothing uses. */
static bool pause_writes(const Command *command, GError **error)
{
    json_auto_t *state = command_owner(command, "pause", json_object(), error);
    if (state && !command_is_served(command))
        g_message("No gateway is running on %s. If yours is running, this did not reach it: give its --env-file.",
                  command->settings->state_dir);
    return command_print(command, state, show_pause);
}

static bool resume_writes(const Command *command, GError **error)
{
    json_auto_t *state = command_owner(command, "resume", json_object(), error);
    return command_print(command, state, show_pause);
}

const Verb chain_verbs[] = {
    { "chains", "[ID]", 0, 1, "List the chains, or show one chain or request.",
      OPTIONS(OPTION_JSON, { "live", NULL, "List only those that have not ended." },
              { "before", "ID", "List those older than this one." }),
      .run = chains },
    { "approve", "ID", 1, 1, "Approve a request, or the one that a chain waits on.",
      OPTIONS(OPTION_JSON, { "path", "FOLDER", "For a read: also allow every read under this folder." },
              { "minutes", "N", "For this long (15)." }),
      .run = approve },
    { "deny", "ID [REASON]", 1, G_MAXUINT, "Deny it, with a reason for the assistant.", OPTIONS(OPTION_JSON),
      .run = deny },
    { "revoke", "ID [REASON]", 1, G_MAXUINT, "Take an approval back.", OPTIONS(OPTION_JSON), .run = revoke_approval },
    { "abort", "ID [REASON]", 1, G_MAXUINT, "End a chain, leaving its changes in place.", OPTIONS(OPTION_JSON),
      .run = abort_chain },
    { "pause", "", 0, 0, "Stop all writes.", OPTIONS(OPTION_JSON), .run = pause_writes },
    { "resume", "", 0, 0, "Allow writes again.", OPTIONS(OPTION_JSON), .run = resume_writes },
    { 0 },
};
