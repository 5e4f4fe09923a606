#include "gateway/skills/index.h"

#include "base/text.h"

#define SUMMARY_LIMIT 200

SkillIndex skill_index(const Project *project)
{
    SkillIndex index = { g_ptr_array_new_null_terminated(0, NULL, true), json_deep_copy(project->catalog->problems) };
    g_autoptr(GError) error = NULL;
    index.project = project_skills(project, index.problems, &error) ?: g_ptr_array_new();
    if (error)
        index.note =
            g_strdup_printf("The skills of the project on %s are left out. %s", project->host->name, error->message);

    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < index.project->len; i++) {
        const Item *item = ((const Skill *)index.project->pdata[i])->item;
        g_hash_table_add(taken, item->name);
        g_ptr_array_add(index.items, (Item *)item);
    }
    FOR_ITEMS(item, project->catalog->items[ITEM_SKILL])
        if (!g_hash_table_contains(taken, item->name))
            g_ptr_array_add(index.items, (Item *)item);
    return index;
}

void skill_index_clear(SkillIndex *index)
{
    g_ptr_array_unref(index->items);
    g_ptr_array_unref(index->project);
    json_decref(index->problems);
    g_free(index->note);
}

json_t *item_summary(const Item *item)
{
    /* Cut between words, so that no part of a secret is left for the mask to miss. */
    g_autofree char *about = g_strchomp(g_strdelimit(g_strdup(item->description), "\n", ' '));
    const char *space = strlen(about) > SUMMARY_LIMIT ? g_strrstr_len(about, SUMMARY_LIMIT, " ") : NULL;
    g_autofree char *line = text_shorten(about, space ? (size_t)(space - about) : SUMMARY_LIMIT);
    return json_pack("{s:s,s:s}", "name", item->name, "description", line);
}
