/* nginx's configuration as a list of directives, with its includes followed. It tells which files nginx depends on
 * and what it serves. It judges nothing: whatever it cannot read or parse is passed over. */
#pragma once
#include "remote/runner/access/rules.h"

typedef struct Directive {
    GStrv words;                    /* the name, then the arguments */
    const struct Directive *parent; /* the block around it, or NULL */
    const char *file;               /* physical */
    unsigned line;
    bool hidden; /* its file is, or one that includes that */
} Directive;

typedef struct {
    char *main;
    GPtrArray *directives; /* in order; without the rows of map, geo and types */
    GHashTable *files;     /* the physical paths that were read */
    GPtrArray *needs;      /* patterns for the paths whose change could break it */
    GHashTable *stamps;    /* of those paths, and of the folders that the patterns list */
    bool settled;          /* so are all the stamps */
    bool has_hidden;
    bool incomplete; /* a limit was reached, or a file could not be read */
} NginxConfig;

NginxConfig *nginx_config_read(const View *view, const char *main);
/* The same without its directives, for nginx_config_needs. Every write asks, so it is read only when it has changed. */
NginxConfig *nginx_config_recall(const View *view, const char *main);
void nginx_config_release(NginxConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NginxConfig, nginx_config_release)

/* Whether making, changing or removing the physical `path`, which may be a folder or a link, could affect it. */
bool nginx_config_needs(const NginxConfig *config, const char *path);

static inline bool directive_is(const Directive *directive, const char *name)
{
    return directive && g_str_equal(directive->words[0], name);
}

/* The first argument, or "". */
static inline const char *directive_value(const Directive *directive)
{
    return directive->words[1] ?: "";
}
