/* A verb of the command line is one row. */
#pragma once
#include "gateway/settings.h"

typedef enum { EXIT_DONE, EXIT_REFUSED, EXIT_USAGE } ExitStatus;

typedef struct {
    const char *env_file;     /* as given, or NULL */
    const Settings *settings; /* NULL for a verb that is `unconfigured` */
    GStrv words;              /* its arguments */
    json_t *options;          /* by long name: true, or the text given */
} Command;

typedef struct {
    const char *name;
    const char *value; /* its placeholder, or NULL for a switch */
    const char *about;
} VerbOption;

#define OPTIONS(...) ((const VerbOption[]){ __VA_ARGS__, { 0 } })
#define OPTION_JSON                 \
    {                               \
        "json", NULL, "Print JSON." \
    }

typedef struct {
    const char *name; /* one word, or two */
    const char *arguments;
    unsigned least, most;
    const char *about;
    const VerbOption *options;
    bool unconfigured;
    /* An error is printed by the caller. False with no error means that the verb has printed its own. */
    bool (*run)(const Command *command, GError **error);
} Verb;

/* Whether a gateway is running on the command's state folder. */
bool command_is_served(const Command *command);

/* An action's arguments: the verb's first word under `key`, and --host if it was given. */
json_t *command_action_args(const Command *command, const char *key);

/* Runs an owner's action in the running gateway, or in this process if there is none. Takes `args`. */
json_t *command_owner(const Command *command, const char *action, json_t *args, GError **error);

/* Prints a result: as JSON if --json was given, else through `print_text`. False if `result` is NULL. */
bool command_print(const Command *command, const json_t *result, void (*print_text)(const json_t *result));

/* The text form that tools give. */
void print_rendered(const json_t *result);

/* Runs an owner's action, and prints its result in that form. */
bool command_show(const Command *command, const char *action, json_t *args, GError **error);
