#include "remote/runner/write/report.h"

#include "remote/runner/read/lines.h"
#include "remote/runner/store/blob.h"
#include "remote/runner/write/transaction.h"
#include "remote/runner/write/windows.h"

#include <fcntl.h>

#define FILES_MAX 1000
#define FLAGS_MAX 100
#define DIFFS_MAX 200
#define WINDOW_BYTES_MAX ((size_t)256 << 10)
#define COMPARED_BYTES_MAX ((guint64)256 << 20)
#define SEARCHED_FILE_BYTES_MAX ((guint64)4 << 20)
#define SECRETS_NAMED_MAX 30

static const char *action_of(const Entry *entry)
{
    if (entry->from)
        return "moved";
    if (!entry->before.mode || !entry->after.mode)
        return entry->after.mode ? "created" : "deleted";
    return "changed";
}

static char *detail_of(const Entry *entry)
{
    const State *before = &entry->before, *after = &entry->after;
    if (entry->from)
        return g_strconcat("from ", entry->from, NULL);
    if (S_ISLNK(after->mode))
        return g_strconcat("link to ", after->target, NULL);
    if (!after->mode)
        return S_ISDIR(before->mode) ? g_strdup("folder") : NULL;
    g_autofree char *now = g_strdup_printf("%s%04o %u:%u", S_ISDIR(after->mode) ? "folder, " : "",
                                           after->mode & ALLPERMS, after->uid, after->gid);
    if (!before->mode || (before->mode == after->mode && before->uid == after->uid && before->gid == after->gid))
        return g_steal_pointer(&now);
    if (S_ISLNK(before->mode))
        return g_strdup_printf("%s, was a link to %s", now, before->target);
    return g_strdup_printf("%s, was %04o %u:%u", now, before->mode & ALLPERMS, before->uid, before->gid);
}

static void add_flags(json_t *flags, const View *view, const Entry *entry)
{
    static const struct {
        mode_t bit;
        bool files_only;
        const char *word;
    } risks[] = { { S_IWOTH, false, "world-writable" }, { S_ISUID, true, "setuid" }, { S_ISGID, true, "setgid" } };
    const State *after = &entry->after;
    if (entry->from || S_ISLNK(after->mode))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(risks) && json_array_size(flags) < FLAGS_MAX; i++) {
        if (!(after->mode & risks[i].bit) || (risks[i].files_only && !S_ISREG(after->mode)))
            continue;
        g_autofree char *name = report_name(view, entry->path);
        json_add_format(flags, "%s%s is %s", g_str_equal(name, entry->path) ? "" : "something in ", name,
                        risks[i].word);
    }
}

static json_t *file_of(const char *path, const char *action, const char *detail)
{
    json_t *file = json_object();
    field_set_text(file, "path", path);
    field_set_text(file, "action", action);
    field_set_text(file, "detail", detail);
    return file;
}

json_t *report_one(const char *path, const char *action)
{
    return json_pack("[o]", file_of(path, action, NULL));
}

char *report_name(const View *view, const char *path)
{
    char *name = g_strdup(path);
    for (char *slash; (slash = strrchr(name, '/')) > name;) {
        *slash = '\0';
        struct stat status;
        if (lstat(name, &status) < 0 || !S_ISDIR(status.st_mode))
            status = (struct stat){ .st_mode = S_IFDIR | ACCESSPERMS };
        if (!view_hides(view, name, &status)) {
            *slash = '/';
            break;
        }
    }
    return name;
}

void report_files(json_t *reply, const View *view, const GPtrArray *entries)
{
    json_t *files = json_array();
    json_auto_t *flags = json_array();
    guint listed = 0;
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];
        add_flags(flags, view, entry);
        if (json_array_size(files) == FILES_MAX)
            continue;
        g_autofree char *name = report_name(view, entry->path);
        g_autofree char *detail = detail_of(entry);
        if (g_str_equal(name, entry->path)) {
            json_array_append_new(files, file_of(name, action_of(entry), detail));
            listed++;
        } else if (!field_is(json_array_get(files, json_array_size(files) - 1), "path", name)) {
            json_array_append_new(files, file_of(name, "changed", "hidden entries inside"));
        }
    }
    json_object_set_new(reply, "files", files);
    if (listed < entries->len)
        field_set_int(reply, "files_omitted", entries->len - listed);
    if (json_array_size(flags))
        json_object_set(reply, "flags", flags);
}

bool state_hidden(const View *view, const char *path, const State *state)
{
    struct stat status = {
        .st_mode = state->mode, .st_uid = state->uid, .st_gid = state->gid, .st_nlink = 1, .st_size = (off_t)state->size
    };
    return state->mode && view_hides(view, path, &status);
}

static bool is_hidden(const View *view, const Entry *entry)
{
    const char *now = entry->source ?: entry->path;
    struct stat status;
    return state_hidden(view, entry->path, &entry->before) || state_hidden(view, entry->path, &entry->after) ||
           !view_reaches(view, entry->path) || (lstat(now, &status) == 0 && view_hides(view, now, &status));
}

/* From memory, the store or the file itself; NULL if it is nowhere. */
static GBytes *content_of(const StoreWork *work, const Entry *entry, const State *state, GBytes *at_hand)
{
    if (!S_ISREG(state->mode))
        return g_bytes_new_static("", 0);
    GBytes *known = at_hand ? g_bytes_ref(at_hand) : blob_read(work, &state->digest, EDITABLE_BYTES_MAX, NULL);
    if (known)
        return known;
    auto_fd int node = disk_node_of(entry->source ?: entry->path);
    struct stat status;
    bool likely = node >= 0 && fstat(node, &status) == 0 && S_ISREG(status.st_mode);
    auto_fd int fd = likely ? open(fd_path(node).text, O_RDONLY | O_CLOEXEC) : -1;
    g_autoptr(GBytes) bytes = fd < 0 ? NULL : fd_read_all(fd, state->size);
    if (!bytes ||
        !g_str_equal(digest_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)).hex, state->digest.hex))
        return NULL;
    return g_steal_pointer(&bytes);
}

static bool is_binary(GBytes *content)
{
    return looks_binary(g_bytes_get_data(content, NULL) ?: "", g_bytes_get_size(content));
}

typedef struct {
    json_t *reply;
    const StoreWork *work;
    GByteArray *body;
    guint64 compared;
} Comparison;

/* Returns why there are no windows, or NULL. */
static const char *compare(Comparison *comparison, const Entry *entry, json_t *diff)
{
    if (MAX(entry->before.size, entry->after.size) > EDITABLE_BYTES_MAX)
        return "too large to compare";
    comparison->compared += entry->before.size + entry->after.size;
    g_autoptr(GBytes) old = content_of(comparison->work, entry, &entry->before, entry->old_bytes);
    g_autoptr(GBytes) new = content_of(comparison->work, entry, &entry->after, entry->new_bytes);
    if (!old || !new) {
        field_set_flag(comparison->reply, "incomplete", true);
        return "changed again since";
    }
    if (is_binary(old) || is_binary(new))
        return "binary";
    json_t *windows = json_array();
    json_object_set_new(diff, "windows", windows);
    if (!windows_cut(old, new, windows, comparison->body, WINDOW_BYTES_MAX))
        field_set_flag(diff, "cut", true);
    return NULL;
}

GBytes *report_windows(json_t *reply, const StoreWork *work, const View *view, const GPtrArray *entries)
{
    Comparison comparison = { reply, work, g_byte_array_new() };
    json_t *diffs = json_array();
    json_object_set_new(reply, "diffs", diffs);
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];
        bool was_file = S_ISREG(entry->before.mode), is_file = S_ISREG(entry->after.mode);
        if (entry->from || !(was_file || is_file) || state_same_content(&entry->before, &entry->after))
            continue;
        if (json_array_size(diffs) == DIFFS_MAX || comparison.body->len >= WINDOW_BYTES_MAX ||
            comparison.compared > COMPARED_BYTES_MAX) {
            field_set_flag(reply, "diffs_cut", true);
            break;
        }
        json_t *diff = json_pack("{s:b, s:b}", "created", !was_file, "deleted", !is_file);
        json_array_append_new(diffs, diff);
        bool hidden = is_hidden(view, entry);
        g_autofree char *name = hidden ? report_name(view, entry->path) : g_strdup(entry->path);
        field_set_text(diff, "path", name);
        if (hidden)
            field_set_flag(reply, "hidden", true);
        field_set_text(diff, "withheld", hidden ? "hidden" : compare(&comparison, entry, diff));
    }
    return g_byte_array_free_to_bytes(comparison.body);
}

/* The line of the first secret in `new` that `old` does not hold, or 0. */
static unsigned find_new_secret(const Mask *mask, GBytes *old, GBytes *new)
{
    size_t size = 0, old_size = 0;
    const char *text = g_bytes_get_data(new, &size), *old_text = g_bytes_get_data(old, &old_size) ?: "";
    g_autoptr(GString) blanked = g_string_new_len(text, (gssize)size);
    if (!mask_blank(mask, blanked->str, size))
        return 0;
    unsigned line = 1;
    for (size_t at = 0, start = 0; at <= size; at++) {
        if (at < size && blanked->str[at] != text[at])
            continue;
        if (start < at && !memmem(old_text, old_size, text + start, at - start))
            return line;
        line += at < size && text[at] == '\n';
        start = at + 1;
    }
    return 0;
}

json_t *report_secrets(const Mask *mask, const StoreWork *work, const View *view, const GPtrArray *entries)
{
    json_t *places = json_array();
    for (guint i = 0; i < entries->len && json_array_size(places) < SECRETS_NAMED_MAX; i++) {
        const Entry *entry = entries->pdata[i];
        if (entry->from || !*entry->after.digest.hex || entry->after.size > SEARCHED_FILE_BYTES_MAX ||
            state_same_content(&entry->before, &entry->after) || is_hidden(view, entry))
            continue;
        g_autoptr(GBytes) old = content_of(work, entry, &entry->before, NULL);
        g_autoptr(GBytes) new = content_of(work, entry, &entry->after, NULL);
        unsigned line = old && new && !is_binary(new) ? find_new_secret(mask, old, new) : 0;
        if (line)
            json_add_format(places, "%s:%u", entry->source ?: entry->path, line);
    }
    return places;
}
