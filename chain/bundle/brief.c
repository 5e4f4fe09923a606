#include "chain/bundle/brief.h"

#include "base/text.h"
#include "chain/bundle.h"

#define AGENT_SHARE 1200
#define RUNBOOK_LIMIT 3
#define RUNBOOK_DESCRIPTION_LIMIT 160
/* Room for the pointer to the rest of a cut skill. */
#define CLOSING_SHARE 200

/* Folded to lower case, with one space before and after each word. */
static char *spaced_words(const char *text)
{
    g_auto(GStrv) words = g_str_tokenize_and_fold(text, "C", NULL);
    g_autofree char *joined = g_strjoinv(" ", words);
    return g_strconcat(" ", joined, " ", NULL);
}

/* How many of the skill's triggers the task holds. A trigger is a phrase, and one that ends in `*` may end within
 * a word. A skill that declares none has its name. */
static unsigned fit(const Item *skill, const char *task_words)
{
    const char *declared = field_text(json_object_get(skill->front, "metadata"), "triggers");
    g_auto(GStrv) triggers = g_strsplit(declared ?: skill->name, ",", -1);
    unsigned count = 0;
    for (char **trigger = triggers; *trigger; trigger++) {
        g_autofree char *phrase = spaced_words(*trigger);
        if (g_str_has_suffix(g_strchomp(*trigger), "*"))
            g_strchomp(phrase);
        count += strlen(phrase) > 2 && strstr(task_words, phrase);
    }
    return count;
}

typedef struct {
    const Item *skill;
    unsigned fit;
} Runbook;

static int by_fit(const void *a, const void *b)
{
    return (int)((const Runbook *)b)->fit - (int)((const Runbook *)a)->fit;
}

static char *list_runbooks(const Catalog *catalog, const char *task)
{
    g_autofree char *task_words = spaced_words(task);
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(Runbook));
    FOR_ITEMS(skill, catalog->items[ITEM_SKILL]) {
        Runbook runbook = { skill, catalog_reserves(catalog, skill->name) ? 0 : fit(skill, task_words) };
        if (runbook.fit)
            g_array_append_val(found, runbook);
    }
    g_array_sort(found, by_fit);

    GString *text = g_string_new(found->len ? "Runbooks that may fit:\n" : "");
    for (unsigned i = 0; i < MIN(found->len, RUNBOOK_LIMIT); i++) {
        const Item *skill = g_array_index(found, Runbook, i).skill;
        g_autofree char *about = text_shorten(skill->description, RUNBOOK_DESCRIPTION_LIMIT);
        g_string_append_printf(text, "- `bundle_read {\"name\":\"%s\"}` %s\n", skill->name,
                               g_strdelimit(about, "\n", ' '));
    }
    return g_string_free(text, false);
}

static void add_paragraph(GString *brief, char *text)
{
    if (*g_strchomp(text))
        g_string_append_printf(brief, "%s%s", brief->len ? "\n\n" : "", text);
}

static void add_body(GString *brief, const Item *item, size_t limit)
{
    g_autofree char *body = text_shorten(item->body, limit);
    add_paragraph(brief, body);
    if (strlen(item->body) > limit)
        g_string_append_printf(brief, "\nThe rest: `bundle_read {\"name\":\"%s/%s\"}`", item_kind_word(item->kind),
                               item->name);
}

char *brief_compose(const Catalog *catalog, Stage stage, const char *task)
{
    const Driver *driver = &catalog->drivers[stage];
    GString *brief = g_string_new(NULL);
    /* An agent that carries on from the stage before has been introduced already. */
    if (driver->agent && (stage == 0 || driver->agent != driver[-1].agent))
        add_body(brief, driver->agent, AGENT_SHARE);
    g_autofree char *runbooks = driver->runbooks ? list_runbooks(catalog, task) : g_strdup("");
    add_paragraph(brief, runbooks);
    if (driver->skill)
        add_body(brief, driver->skill, BRIEF_LIMIT - CLOSING_SHARE - brief->len);
    return g_string_free(brief, false);
}
