/* One Markdown file of a bundle: an OpenCode agent or command, an Agent Skill, or the operating rules. */
#pragma once
#include "chain/bundle/problem.h"

/* In the order in which a bare name is looked up. */
typedef enum { ITEM_SKILL, ITEM_AGENT, ITEM_COMMAND, ITEM_RULES, ITEM_KINDS } ItemKind;

typedef enum { ORIGIN_JISR, ORIGIN_OWNER, ORIGIN_PROJECT } Origin;

typedef struct {
    ItemKind kind;
    Origin origin;
    char *name;
    char *path;
    json_t *front;           /* every field, known or not */
    const char *description; /* empty if there is none */
    char *text;              /* the whole file, as UTF-8 with LF line ends */
    const char *body;        /* within `text` */
} Item;

/* `name` is what the file's place implies, and `problems->file` its path. A breach of a format's limits is only
 * warned of. NULL means that the file cannot be used; `problems` then says why. */
Item *item_parse(ItemKind kind, Origin origin, const char *name, GBytes *content, const Problems *problems);
void item_free(Item *item);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Item, item_free)

/* Whether a name is safe as one component of a path or of a URI. */
bool item_name_is_safe(const char *name);

const char *item_kind_word(ItemKind kind);
const char *origin_word(Origin origin);
