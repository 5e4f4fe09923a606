#include "chain/bundle/item.h"

#include "chain/bundle/front.h"

#define SAFE_NAME_LIMIT 128
/* From the Agent Skills format, in characters. */
#define SKILL_NAME_LIMIT 64
#define SKILL_DESCRIPTION_LIMIT 1024

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

const char *item_kind_word(ItemKind kind)
{
    static const char *const words[] = { "skill", "agent", "command", "rules" };
    return words[kind];
}

const char *origin_word(Origin origin)
{
    static const char *const words[] = { "jisr", "owner", "project" };
    return words[origin];
}

bool item_name_is_safe(const char *name)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-");
    return g_ascii_isalnum(*name) && !name[length] && length <= SAFE_NAME_LIMIT;
}

static bool is_skill_name(const char *name)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_DIGITS "-");
    return !name[length] && length <= SKILL_NAME_LIMIT && !strstr(name, "--") && !g_str_has_suffix(name, "-");
}

static char *normal_text(const char *bytes, size_t size)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, size);
    char *text = g_malloc(strlen(valid) + 1), *to = text;
    for (const char *from = valid + (g_str_has_prefix(valid, BYTE_ORDER_MARK) ? 3 : 0); *from; from++)
        if (from[0] != '\r' || from[1] != '\n')
            *to++ = *from;
    *to = '\0';
    return text;
}

/* A project's skill is found by its folder, so that one look at the target is enough. */
static const char *choose_name(const Item *item, const char *implied)
{
    const char *declared = field_text(item->front, "name");
    bool may_declare = item->kind == ITEM_AGENT || (item->kind == ITEM_SKILL && item->origin != ORIGIN_PROJECT);
    return may_declare && declared && item_name_is_safe(declared) ? declared : implied;
}

static void check_skill(const Item *item, const char *folder, const Problems *problems)
{
    const char *declared = field_text(item->front, "name");
    if (g_strcmp0(declared, folder) != 0)
        problem_add(problems, front_line(item->text, "name"), "`name` should be %s, like the folder. Loaded as %s.",
                    folder, item->name);
    else if (!is_skill_name(declared))
        problem_add(problems, front_line(item->text, "name"),
                    "`name` should be up to %d lower-case letters, digits and single inner hyphens.", SKILL_NAME_LIMIT);

    if (!*item->description || g_utf8_strlen(item->description, -1) > SKILL_DESCRIPTION_LIMIT)
        problem_add(problems, front_line(item->text, "description"), "`description` should have 1 to %d characters.",
                    SKILL_DESCRIPTION_LIMIT);
}

Item *item_parse(ItemKind kind, Origin origin, const char *name, GBytes *content, const Problems *problems)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(content, &size) ?: "";
    if (memchr(bytes, '\0', size)) {
        problem_add(problems, 1, "Not loaded: this is not UTF-8 text. Save it as UTF-8.");
        return NULL;
    }

    g_autoptr(Item) item = g_new(Item, 1);
    *item =
        (Item){ .kind = kind, .origin = origin, .path = g_strdup(problems->file), .text = normal_text(bytes, size) };
    item->front = front_parse(item->text, &item->body, problems);
    if (!item->front)
        return NULL;
    item->body += strspn(item->body, "\n");
    item->description = field_text_or(item->front, "description", "");
    item->name = g_utf8_make_valid(choose_name(item, name), -1);
    if (kind != ITEM_SKILL)
        return g_steal_pointer(&item);

    if (!item_name_is_safe(item->name)) {
        problem_add(problems, 1, "Not loaded: name the skill and its folder with letters, digits and hyphens.");
        return NULL;
    }
    check_skill(item, name, problems);
    return g_steal_pointer(&item);
}

void item_free(Item *item)
{
    if (!item)
        return;
    g_free(item->name);
    g_free(item->path);
    g_free(item->text);
    json_decref(item->front);
    g_free(item);
}
