/* jisr call: one tool call, over the assistants' socket. */
#include "base/fd.h"
#include "base/text.h"
#include "gateway/cli/verb.h"
#include "gateway/local/client.h"
#include "gateway/local/socket.h"

#include <unistd.h>

static json_t *read_arguments(const char *word, GError **error)
{
    if (!g_str_equal(word, "-"))
        return json_decode(word, strlen(word), error);
    g_autoptr(GBytes) input = fd_read_all(STDIN_FILENO, (size_t)LINE_LIMIT_MIB << 20);
    if (!input)
        return fail_errno_null(error, "Cannot read the arguments");
    const char *text = g_bytes_get_data(input, NULL);
    size_t mark = g_str_has_prefix(text, "\uFEFF") ? strlen("\uFEFF") : 0;
    return json_decode(text + mark, g_bytes_get_size(input) - mark, error);
}

static bool run_call(const Command *command, GError **error)
{
    json_auto_t *args = read_arguments(command->words[1] ?: "{}", error);
    if (!args)
        return false;
    json_auto_t *request =
        json_pack("{s:s, s:i, s:s, s:{s:o, s:O}}", "jsonrpc", "2.0", "id", 1, "method", "tools/call", "params", "name",
                  json_from_bytes(command->words[0], strlen(command->words[0])), "arguments", args);
    json_auto_t *answer = local_ask(command->settings, &service_assistants, request, error);
    if (!answer)
        return false;
    json_t *result = json_object_get(answer, "result");
    if (!result)
        return json_to_error(json_object_get(answer, "error"), error);

    if (field_flag(result, "isError")) {
        g_autofree char *text =
            text_make_visible(field_text(json_array_get(json_object_get(result, "content"), 0), "text"));
        g_printerr("%s\n", text);
        return false;
    }
    if (!field_flag(command->options, "text") && !isatty(STDOUT_FILENO))
        field_set_flag(command->options, "json", true);
    return command_print(command, json_object_get(result, "structuredContent"), print_rendered);
}

const Verb call_verbs[] = {
    { "call", "TOOL [JSON]", 1, 2, "Call a tool as an assistant would. With -, the JSON comes from stdin.",
      OPTIONS({ "json", NULL, "Print the structured result (the default in a pipe)." },
              { "text", NULL, "Print the text form (the default on a terminal)." }),
      .run = run_call },
    { 0 },
};
