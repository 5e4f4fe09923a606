/* Finds the items of each folder where OpenCode and Claude keep them. */
#include "chain/bundle/catalog.h"

#include "base/fd.h"
#include "chain/bundle/drivers.h"
#include "chain/bundle/folder.h"
#include "chain/bundle/skill.h"

static const struct {
    const char *folder;
    ItemKind kind;
} shelves[] = {
    { "skill", ITEM_SKILL },  { "skills", ITEM_SKILL },    { "agent", ITEM_AGENT },
    { "agents", ITEM_AGENT }, { "command", ITEM_COMMAND }, { "commands", ITEM_COMMAND },
};

/* Other folders whose names start with a dot are passed over. */
static const char *const tool_folders[] = { ".claude", ".agents", ".opencode", ".github", NULL };

typedef struct {
    Catalog *catalog;
    Origin origin;
    ItemKind kind;
    const char *shelf;
    GHashTable *visited; /* links to folders are followed, and may form a loop */
} Walk;

static gboolean has_name(const void *item, const void *name)
{
    return g_str_equal(((const Item *)item)->name, name);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const Item *const *)a)->name, (*(const Item *const *)b)->name);
}

static void add_file(const Walk *walk, const char *path, const char *name)
{
    const Problems problems = { walk->catalog->problems, path };
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) content = folder_read_file(path, SKILL_TEXT_LIMIT, &error);
    if (!content) {
        problem_add(&problems, 1, "Not loaded: %s", error->message);
        return;
    }
    g_autoptr(Item) item = item_parse(walk->kind, walk->origin, name, content, &problems);
    if (!item)
        return;

    GPtrArray *items = walk->catalog->items[walk->kind];
    unsigned earlier = 0;
    if (g_ptr_array_find_with_equal_func(items, item->name, has_name, &earlier))
        g_ptr_array_remove_index(items, earlier);
    if (!field_flag(item->front, "disable") && !field_flag(item->front, "disabled"))
        g_ptr_array_add(items, g_steal_pointer(&item));
}

static bool is_new_folder(const Walk *walk, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
           g_hash_table_add(walk->visited, file_identity(&status));
}

static void add_folder(const Walk *walk, const char *folder, unsigned depth)
{
    g_autofree char *skill = walk->kind == ITEM_SKILL ? skill_file_in(folder) : NULL;
    if (skill) {
        add_file(walk, skill, strrchr(folder, '/') + 1);
        return;
    }

    g_autoptr(GError) error = NULL;
    g_auto(GStrv) names = folder_names(folder, &error);
    if (!names)
        problem_add(&(Problems){ walk->catalog->problems, folder }, 1, "Not loaded: %s", error->message);
    for (char **name = names; name && *name; name++) {
        if (**name == '.' && !g_strv_contains(tool_folders, *name))
            continue;
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        if (walk->kind != ITEM_SKILL && g_str_has_suffix(path, ".md")) {
            const char *relative = path + strlen(walk->shelf) + 1;
            g_autofree char *implied = g_strndup(relative, strlen(relative) - strlen(".md"));
            add_file(walk, path, implied);
        } else if (depth < FOLDER_DEPTH_LIMIT && is_new_folder(walk, path)) {
            add_folder(walk, path, depth + 1);
        }
    }
}

static void add_bundle(Catalog *catalog, const char *folder, Origin origin)
{
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(shelves); i++) {
        g_autofree char *shelf = g_build_filename(folder, shelves[i].folder, NULL);
        const Walk walk = { catalog, origin, shelves[i].kind, shelf, visited };
        if (is_new_folder(&walk, shelf))
            add_folder(&walk, shelf, 0);
    }
    g_autofree char *rules = g_build_filename(folder, RULES_FILE, NULL);
    if (g_file_test(rules, G_FILE_TEST_EXISTS))
        add_file(&(Walk){ catalog, origin, ITEM_RULES }, rules, RULES_FILE);
}

static Catalog *catalog_new(void)
{
    Catalog *catalog = g_atomic_rc_box_new0(Catalog);
    catalog->problems = json_array();
    for (ItemKind kind = 0; kind < ITEM_KINDS; kind++)
        catalog->items[kind] = g_ptr_array_new_null_terminated(0, (GDestroyNotify)item_free, true);
    return catalog;
}

Catalog *catalog_scan(const char *folder)
{
    Catalog *catalog = catalog_new();
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    add_folder(&(Walk){ catalog, ORIGIN_OWNER, ITEM_SKILL, folder, visited }, folder, 0);
    return catalog;
}

Catalog *catalog_load(const char *const *folders)
{
    Catalog *catalog = catalog_new();
    for (size_t i = 0; folders[i]; i++)
        add_bundle(catalog, folders[i], i == 0 ? ORIGIN_JISR : ORIGIN_OWNER);
    for (ItemKind kind = 0; kind < ITEM_KINDS; kind++)
        g_ptr_array_sort(catalog->items[kind], by_name);
    for (size_t i = 0; folders[i]; i++)
        drivers_read(catalog, folders[i]);
    return catalog;
}

Catalog *catalog_ref(Catalog *catalog)
{
    return g_atomic_rc_box_acquire(catalog);
}

static void catalog_clear(void *data)
{
    Catalog *catalog = data;
    for (ItemKind kind = 0; kind < ITEM_KINDS; kind++)
        g_ptr_array_unref(catalog->items[kind]);
    json_decref(catalog->problems);
}

void catalog_unref(Catalog *catalog)
{
    g_atomic_rc_box_release_full(catalog, catalog_clear);
}

const Item *catalog_find(const Catalog *catalog, ItemKind kind, const char *name)
{
    FOR_ITEMS(item, catalog->items[kind])
        if (has_name(item, name))
            return item;
    return NULL;
}

const Item *catalog_lookup(const Catalog *catalog, const char *name)
{
    for (ItemKind kind = 0; kind < ITEM_KINDS; kind++) {
        const char *word = item_kind_word(kind);
        bool qualified = g_str_has_prefix(name, word) && name[strlen(word)] == '/';
        const Item *item = catalog_find(catalog, kind, qualified ? name + strlen(word) + 1 : name);
        if (item)
            return item;
    }
    return NULL;
}

bool catalog_reserves(const Catalog *catalog, const char *name)
{
    for (Stage stage = 0; stage < STAGE_DONE; stage++) {
        const Driver *driver = &catalog->drivers[stage];
        if ((driver->agent && has_name(driver->agent, name)) || (driver->skill && has_name(driver->skill, name)))
            return true;
    }
    return g_str_equal(name, RULES_FILE);
}
