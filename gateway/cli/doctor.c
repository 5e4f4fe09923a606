/* jisr doctor, and the table of the set-up verbs. */
#include "base/text.h"
#include "gateway/cli/setup.h"

static void print_findings(const json_t *result)
{
    FOR_JSON(finding, json_object_get(result, "findings")) {
        g_autofree char *text = text_make_visible(field_text_or(finding, "text", ""));
        g_print("%-8s %-14s %s\n", field_is(finding, "state", "failed") ? "FAILED" : field_text(finding, "state"),
                field_text(finding, "subject"), text);
    }
}

bool run_doctor(const Command *command, GError **error)
{
    json_auto_t *result =
        command_owner(command, "doctor", json_pack("{s:b}", "serving", command_is_served(command)), error);
    if (!command_print(command, result, print_findings))
        return false;
    unsigned failures = 0;
    FOR_JSON(finding, json_object_get(result, "findings"))
        failures += field_is(finding, "state", "failed");
    return !failures || fail(error, JISR_ERROR_FAILED, "%u %s failed.", failures, failures == 1 ? "check" : "checks");
}

const Verb setup_verbs[] = {
    { "init", NULL, 0, 0, "Set Jisr up for one server. It asks for what the options leave out.",
      OPTIONS({ "host", "[USER@]HOST[:PORT]", "The server, or \"local\"." },
              { "host-key", "FINGERPRINT", "The server's SHA256:… fingerprint." },
              { "key", "FILE", "The private key to use or make (ssh_key in the state folder)." },
              { "roots", "FOLDERS", "What chains may change, comma-separated, or \"none\"." },
              { "public-url", "URL", "The URL by which clients reach the gateway." },
              { "port", "NUMBER", "Where the gateway listens (8001)." },
              { "state-dir", "FOLDER", "The state folder." }),
      .unconfigured = true, .run = run_init },
    { "doctor", NULL, 0, 0, "Check everything, and name the fix for each failure.", OPTIONS(OPTION_JSON),
      .run = run_doctor },
    { 0 },
};
