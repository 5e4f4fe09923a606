/* The op "skills": the skills of the project in the working folder, as the hidden rules let them be seen.
 *
 * {"name"?, "wanted"?} → {"skills": [{"name", "path", "files": [{"path", "executable", "size"?}]}],
 *                         "problems": [{"file", "problem"}]}
 * The body holds, in order, the content of each file that has a size. That is each skill's SKILL.md and the `wanted`
 * file. Without a name, a skill's other files are not listed. */
#include "base/fd.h"
#include "base/skill_format.h"
#include "remote/runner/access/place.h"
#include "remote/runner/access/walk.h"

#include <errno.h>
#include <fcntl.h>

#define PROJECT_SKILL_LIMIT 500

/* A name is taken from the first that has it. */
static const char *const shelves[] = { ".claude/skills", ".agents/skills", ".opencode/skills", ".opencode/skill" };

typedef struct {
    const Request *request;
    const View *view;
    const char *name; /* or NULL for all */
    const char *wanted;
    json_t *skills; /* by name */
    json_t *problems;
    GByteArray *body;
} Search;

typedef struct {
    Search *search;
    const Place *folder;
    const char *main; /* how it spells SKILL.md */
    json_t *files;
    GError **error;
} Reading;

static bool add_content(const Reading *reading, const char *relative, size_t limit, json_t *file)
{
    g_autofree char *path = g_build_filename(reading->folder->path, relative, NULL);
    g_autoptr(Place) place = place_find(reading->search->view, path, PLACE_KEEP_LINK, reading->error);
    auto_fd int fd = place ? place_open(place, O_RDONLY, reading->error) : -1;
    if (fd < 0)
        return false;
    g_autoptr(GBytes) content = fd_read_all(fd, limit);
    if (!content)
        return fail_errno(reading->error, "Cannot read %s, of which at most %zu MiB are allowed", path, limit >> 20);
    g_byte_array_append(reading->search->body, g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    field_set_int(file, "size", g_bytes_get_size(content));
    return true;
}

static bool add_file(const Reading *reading, const char *relative, mode_t mode)
{
    bool is_main = g_str_equal(relative, reading->main);
    json_t *file = json_pack("{s:s,s:b}", "path", is_main ? SKILL_FILE : relative, "executable", mode & S_IXUSR);
    json_array_append_new(reading->files, file);
    if ((is_main || skill_file_is_wanted(relative, reading->search->wanted)) &&
        !add_content(reading, relative, is_main ? SKILL_TEXT_LIMIT : SKILL_SIZE_LIMIT, file))
        return false;
    return skill_check_size(reading->folder->path, json_array_size(reading->files), reading->search->body->len,
                            reading->error);
}

static WalkStep visit_file(const WalkEntry *entry, void *data)
{
    if (entry->type != S_IFREG || !g_utf8_validate(entry->relative, -1, NULL))
        return WALK_ON;
    return add_file(data, entry->relative, entry->status->st_mode) ? WALK_ON : WALK_STOP;
}

static bool refuse_unreadable(const char *path, int problem, void *data)
{
    errno = problem;
    return fail_errno(((const Reading *)data)->error, "Cannot read %s", path);
}

static bool add_files(Reading *reading)
{
    const Search *search = reading->search;
    if (!search->name)
        return add_file(reading, reading->main, 0);
    auto_fd int fd = place_open_folder(reading->folder, reading->error);
    const Walk walk = { search->view, WALK_STATUS | WALK_SORTED, &search->request->deadline, reading,
                        visit_file,   refuse_unreadable };
    g_autoptr(GError) failure = NULL;
    if (fd >= 0 && !walk_tree(&walk, reading->folder->path, fd, &failure) && !*reading->error)
        return fail_with(reading->error, &failure);
    return !*reading->error;
}

static Place *find_main(const View *view, const Place *folder)
{
    static const char *const names[] = { SKILL_FILE, SKILL_FILE_LOWER };
    Place *main = NULL;
    for (size_t i = 0; !main && i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(folder->path, names[i], NULL);
        main = place_find(view, path, PLACE_KEEP_LINK, NULL);
    }
    return main;
}

/* A skill's folder may be a link, as installers make it, to anywhere under a root. */
static void add_skill(Search *search, const char *path, const char *name)
{
    g_autoptr(Place) folder = place_find(search->view, path, 0, NULL);
    g_autoptr(Place) main = folder && view_root_of(search->view, folder->path) ? find_main(search->view, folder) : NULL;
    if (!main)
        return;

    g_autoptr(GError) error = NULL;
    json_auto_t *files = json_array();
    unsigned before = search->body->len;
    bool read = add_files(&(Reading){ search, folder, main->name, files, &error });
    json_t *row = json_object();
    field_set_text(row, read ? "path" : "file", main->path);
    if (read) {
        field_set_text(row, "name", name);
        json_object_set(row, "files", files);
        json_object_set_new(search->skills, name, row);
    } else {
        g_byte_array_set_size(search->body, before);
        field_set_text(row, "problem", error->message);
        json_array_append_new(search->problems, row);
    }
}

static WalkStep visit_skill(const WalkEntry *entry, void *data)
{
    Search *search = data;
    if (json_object_size(search->skills) + json_array_size(search->problems) == PROJECT_SKILL_LIMIT)
        return WALK_STOP;
    if ((!search->name || g_str_equal(search->name, entry->name)) && g_utf8_validate(entry->name, -1, NULL) &&
        !json_object_get(search->skills, entry->name))
        add_skill(search, entry->path, entry->name);
    return WALK_SKIP;
}

static json_t *read_skills(Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    json_auto_t *skills = json_object();
    json_auto_t *problems = json_array();
    g_autoptr(GByteArray) body = g_byte_array_new();
    Search search = { request,  view, field_text(request->args, "name"), field_text(request->args, "wanted"), skills,
                      problems, body };
    const Walk walk = { view, WALK_SORTED, &request->deadline, &search, visit_skill };
    for (size_t i = 0; i < G_N_ELEMENTS(shelves); i++) {
        g_autoptr(Place) shelf = place_find(view, shelves[i], 0, NULL);
        auto_fd int fd = shelf ? place_open_folder(shelf, NULL) : -1;
        if (fd >= 0 && !walk_tree(&walk, shelf->path, fd, error))
            return NULL;
    }

    json_t *list = json_array(), *skill = NULL;
    const char *name = NULL;
    json_object_foreach(skills, name, skill)
        json_array_append(list, skill);
    request->reply_body = g_byte_array_free_to_bytes(g_steal_pointer(&body));
    return json_pack("{s:o,s:O}", "skills", list, "problems", problems);
}

const Op skill_ops[] = {
    { "skills", read_skills },
    { 0 },
};
