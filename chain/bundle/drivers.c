#include "chain/bundle/drivers.h"

#include "chain/bundle/folder.h"
#include "chain/bundle/front.h"
#include "chain/bundle/yaml.h"

static Driver *driver_named(Catalog *catalog, const char *name)
{
    for (Stage stage = 0; stage < STAGE_DONE; stage++)
        if (g_ascii_strcasecmp(name, stage_name(stage)) == 0)
            return &catalog->drivers[stage];
    return NULL;
}

static void read_row(const Catalog *catalog, Driver *driver, json_t *row, unsigned line, const Problems *problems)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(row, key, value) {
        bool is_agent = g_str_equal(key, "agent");
        if (g_str_equal(key, "runbooks") && json_is_boolean(value)) {
            driver->runbooks = json_is_true(value);
        } else if (json_is_string(value) && (is_agent || g_str_equal(key, "skill"))) {
            const Item *item = catalog_find(catalog, is_agent ? ITEM_AGENT : ITEM_SKILL, json_string_value(value));
            if (item)
                *(is_agent ? &driver->agent : &driver->skill) = item;
            else
                problem_add(problems, line, "Ignored: there is no %s named %s.", key, json_string_value(value));
        } else {
            problem_add(problems, line, "Ignored: `%s`. A row takes agent: NAME, skill: NAME and runbooks: true.", key);
        }
    }
}

void drivers_read(Catalog *catalog, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, STAGES_FILE, NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return;

    const Problems problems = { catalog->problems, path };
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) content = folder_read_file(path, FRONT_MATTER_LIMIT, &error);
    const char *text = content ? g_bytes_get_data(content, NULL) ?: "" : NULL;
    unsigned line = 1;
    json_auto_t *table = text ? yaml_to_json(text, g_bytes_get_size(content), &line, &error) : NULL;
    if (!json_is_object(table) && !json_is_null(table))
        problem_add(&problems, line, "Not loaded: %s", error ? error->message : "it has no `STAGE: {…}` row.");

    const char *name = NULL;
    json_t *row = NULL;
    json_object_foreach(table, name, row) {
        Driver *driver = driver_named(catalog, name);
        if (driver && json_is_object(row))
            read_row(catalog, driver, row, front_line(text, name), &problems);
        else
            problem_add(&problems, front_line(text, name),
                        "Ignored: `%s`. The ten stages are fixed, and a row reads STAGE: {agent: NAME, skill: NAME}.",
                        name);
    }
}
