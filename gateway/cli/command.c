/* What the verbs share. */
#include "base/fd.h"
#include "base/text.h"
#include "gateway/cli/verb.h"
#include "gateway/local/client.h"
#include "gateway/local/socket.h"
#include "gateway/tools/render.h"

bool command_is_served(const Command *command)
{
    auto_fd int fd = socket_connect(command->settings->state_dir, SOCKET_OWNER);
    return fd >= 0;
}

json_t *command_action_args(const Command *command, const char *key)
{
    json_t *args = json_object();
    field_copy(args, command->options, "host", NULL);
    field_set_text(args, key, command->words[0]);
    return args;
}

json_t *command_owner(const Command *command, const char *action, json_t *args, GError **error)
{
    json_auto_t *message = json_pack("{s:s, s:o*}", "action", action, "args", args);
    json_auto_t *answer = local_ask(command->settings, &service_owner, message, error);
    if (answer && !json_object_get(answer, "result"))
        json_to_error(json_object_get(answer, "error"), error);
    return json_incref(json_object_get(answer, "result"));
}

bool command_print(const Command *command, const json_t *result, void (*print_text)(const json_t *result))
{
    if (!result)
        return false;
    if (field_flag(command->options, "json")) {
        g_autofree char *json = json_dumps(result, JSON_INDENT(2) | JSON_ENCODE_ANY);
        g_print("%s\n", json);
    } else {
        print_text(result);
    }
    return true;
}

void print_rendered(const json_t *result)
{
    g_autofree char *text = render_text((json_t *)result);
    g_autofree char *visible = text_make_visible(text);
    g_print("%s", visible);
}

bool command_show(const Command *command, const char *action, json_t *args, GError **error)
{
    json_auto_t *result = command_owner(command, action, args, error);
    return command_print(command, result, print_rendered);
}
