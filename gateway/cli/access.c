/* The verbs that decide who gets in. */
#include "gateway/cli/setup.h"
#include "gateway/oauth/clients.h"

#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

char *read_input_line(void)
{
    g_autofree char *line = NULL;
    size_t size = 0;
    if (getline(&line, &size, stdin) < 0 || !g_utf8_validate(line, -1, NULL))
        return NULL;
    const char *start = g_str_has_prefix(line, "\uFEFF") ? g_utf8_next_char(line) : line;
    return g_strndup(start, strcspn(start, "\r\n"));
}

static char *read_line(GError **error)
{
    return read_input_line()
               ?: fail_null(error, JISR_ERROR_INVALID, "Give the password as one line of UTF-8. Nothing was changed.");
}

static struct termios echoing;

static void restore_echo(int number)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &echoing);
    raise(number);
}

static char *ask_unseen(const char *prompt, GError **error)
{
    if (tcgetattr(STDIN_FILENO, &echoing) != 0)
        return fail_errno_null(error, "Cannot read the terminal's settings");
    struct termios quiet = echoing;
    quiet.c_lflag = (quiet.c_lflag & ~ECHO) | ECHONL;
    sigaction(SIGINT, &(struct sigaction){ .sa_handler = restore_echo, .sa_flags = SA_RESETHAND }, NULL);
    if (tcsetattr(STDIN_FILENO, TCSANOW, &quiet) != 0)
        return fail_errno_null(error, "Cannot turn the terminal's echo off");
    fputs(prompt, stderr);
    char *line = read_line(error);
    tcsetattr(STDIN_FILENO, TCSANOW, &echoing);
    return line;
}

static char *ask_password(GError **error)
{
    if (!isatty(STDIN_FILENO))
        return read_line(error);
    g_autofree char *first = ask_unseen("New password: ", error);
    g_autofree char *second = first ? ask_unseen("Again: ", error) : NULL;
    if (second && !g_str_equal(first, second))
        return fail_null(error, JISR_ERROR_INVALID, "The two passwords differ. Nothing was changed.");
    return g_steal_pointer(&second);
}

bool run_password(const Command *command, GError **error)
{
    g_autofree char *password = ask_password(error);
    return password && command_show(command, "password_set", json_pack("{s:s}", "password", password), error);
}

static bool run_totp_on(const Command *command, GError **error)
{
    if (command->words[0])
        return command_show(command, "totp_confirm", command_action_args(command, "code"), error);
    if (!command_show(command, "totp_begin", json_object(), error))
        return false;
    fputs("Give this key to an authenticator app. Then run `jisr totp on CODE` with the code that it shows.\n", stderr);
    return true;
}

static bool run_totp_off(const Command *command, GError **error)
{
    return command_show(command, "totp_off", json_object(), error);
}

static bool run_token_create(const Command *command, GError **error)
{
    json_t *args = command_action_args(command, "name");
    field_set_flag(args, "read_only", field_flag(command->options, "read-only"));
    json_auto_t *result = command_owner(command, "token_create", args, error);
    if (result)
        puts(field_text(result, "token"));
    return result != NULL;
}

static bool run_token_list(const Command *command, GError **error)
{
    return command_show(command, "token_list", json_object(), error);
}

static bool run_token_revoke(const Command *command, GError **error)
{
    return command_show(command, "token_revoke", command_action_args(command, "name"), error);
}

static bool run_grant_list(const Command *command, GError **error)
{
    return command_show(command, "grant_list", json_object(), error);
}

static bool run_grant_revoke(const Command *command, GError **error)
{
    return command_show(command, "grant_revoke", command_action_args(command, "id"), error);
}

static bool run_client_add(const Command *command, GError **error)
{
    json_t *args = command_action_args(command, "name");
    json_object_set_new(args, "redirect_uris", json_from_strv((const char *const *)command->words + 1));
    field_set_flag(args, "with_secret", field_flag(command->options, "secret"));
    return command_show(command, "client_add", args, error);
}

static bool run_client_list(const Command *command, GError **error)
{
    return command_show(command, "client_list", json_object(), error);
}

static bool run_client_remove(const Command *command, GError **error)
{
    return command_show(command, "client_remove", command_action_args(command, "id"), error);
}

const Verb access_verbs[] = {
    { "password", "", 0, 0, "Set the owner's password, from the terminal or stdin.", .run = run_password },
    { "totp on", "[CODE]", 0, 1, "Print a key for an authenticator app; with its code, require codes at login.",
      OPTIONS(OPTION_JSON), .run = run_totp_on },
    { "totp off", "", 0, 0, "Stop requiring codes, as after losing the app.", .run = run_totp_off },
    { "token create", "NAME", 1, 1, "Print a new bearer token, for a client without OAuth.",
      OPTIONS({ "read-only", NULL, "Refuse it every change." }), .run = run_token_create },
    { "token list", "", 0, 0, "List the bearer tokens.", OPTIONS(OPTION_JSON), .run = run_token_list },
    { "token revoke", "NAME", 1, 1, "End a bearer token.", .run = run_token_revoke },
    { "grant list", "", 0, 0, "List the clients that have signed in with OAuth.", OPTIONS(OPTION_JSON),
      .run = run_grant_list },
    { "grant revoke", "ID", 1, 1, "Sign one of them out.", .run = run_grant_revoke },
    { "client add", "NAME REDIRECT_URI...", 2, 1 + CLIENT_MOST_REDIRECTS,
      "Register an OAuth client that cannot register itself.",
      OPTIONS({ "secret", NULL, "Give it a secret, which is printed once." }, OPTION_JSON), .run = run_client_add },
    { "client list", "", 0, 0, "List the OAuth clients that were added or approved.", OPTIONS(OPTION_JSON),
      .run = run_client_list },
    { "client remove", "ID", 1, 1, "Forget an OAuth client, and sign it out.", .run = run_client_remove },
    { 0 },
};
