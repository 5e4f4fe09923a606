#include "remote/runner/store/record.h"

#include "remote/runner/store/blob.h"
#include "remote/runner/store/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define ID_MAX 64
#define RECORD_BYTES_MAX ((size_t)1 << 30)
#define IN_PLACE "in-place"

Record *record_new(const Permit *permit)
{
    Record *record = g_new0(Record, 1);
    record->facts = json_object();
    record->entries = entries_new();
    field_set_text(record->facts, "change_id", permit->change_id);
    field_set_text(record->facts, "chain_id", permit->chain_id);
    field_set_int(record->facts, "at", clock_now());
    return record;
}

void record_free(Record *record)
{
    if (!record)
        return;
    json_decref(record->facts);
    g_ptr_array_unref(record->entries);
    g_free(record);
}

bool record_check_id(const char *id, GError **error)
{
    size_t size = id ? strspn(id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-") : 0;
    return (size > 0 && size <= ID_MAX && !id[size]) ||
           fail(error, JISR_ERROR_INVALID, "\"%.80s\" is not an id.", id ?: "");
}

static void append_name(GString *out, const char *name, char end)
{
    g_string_append_uri_escaped(out, name ?: "", "/@+", true);
    g_string_append_c(out, end);
}

static void append_state(GString *out, const State *state)
{
    if (state->mode) {
        char numbers[192];
        snprintf(numbers, sizeof numbers, "%o %u %u %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %s ", state->mode,
                 state->uid, state->gid, state->size, state->shared_inode, state->digest.hex);
        g_string_append(out, numbers);
        append_name(out, state->target, ' ');
        g_string_append(out, state->xattrs ?: "");
    }
    g_string_append_c(out, '\t');
}

static GString *format(const Record *record)
{
    GString *out = g_string_new(NULL);
    json_encode_to(out, record->facts);
    g_string_append_c(out, '\n');
    for (guint i = 0; i < record->entries->len; i++) {
        const Entry *entry = record->entries->pdata[i];
        append_name(out, entry->path, '\t');
        append_state(out, &entry->before);
        append_state(out, &entry->after);
        append_name(out, entry->from, '\t');
        g_string_append(out, entry->in_place ? IN_PLACE "\n" : "\n");
    }
    return g_string_append(out, "end\n");
}

/* Cuts `text` into exactly `count` fields. */
static bool split(char *text, const char *separator, char **fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!(fields[i] = strsep(&text, separator)))
            return false;
    return !text;
}

static char *parse_name(const char *text)
{
    return *text ? g_uri_unescape_string(text, NULL) : NULL;
}

static bool parse_state(char *text, State *state)
{
    char *fields[8];
    if (!*text)
        return true;
    if (!split(text, " ", fields, G_N_ELEMENTS(fields)))
        return false;
    *state = (State){
        .mode = g_ascii_strtoull(fields[0], NULL, 8),
        .uid = g_ascii_strtoull(fields[1], NULL, 10),
        .gid = g_ascii_strtoull(fields[2], NULL, 10),
        .size = g_ascii_strtoull(fields[3], NULL, 10),
        .shared_inode = g_ascii_strtoull(fields[4], NULL, 10),
        .digest = blob_digest(fields[5]),
        .target = parse_name(fields[6]),
        .xattrs = *fields[7] ? g_strdup(fields[7]) : NULL,
    };
    return (state->mode & S_IFMT) && !S_ISLNK(state->mode) == !state->target;
}

static bool parse_entry(char *line, GPtrArray *entries)
{
    char *fields[5];
    if (!split(line, "\t", fields, G_N_ELEMENTS(fields)))
        return false;
    Entry *entry = entry_new(NULL, NULL, NULL);
    g_ptr_array_add(entries, entry);
    entry->path = parse_name(fields[0]);
    entry->from = parse_name(fields[3]);
    entry->in_place = g_str_equal(fields[4], IN_PLACE);
    return entry->path && entry->path[0] == '/' && (!entry->from || entry->from[0] == '/') &&
           parse_state(fields[1], &entry->before) && parse_state(fields[2], &entry->after);
}

json_t *record_parse_facts(GBytes *text)
{
    size_t size = 0;
    const char *start = g_bytes_get_data(text, &size);
    const char *end = size ? memchr(start, '\n', size) : NULL;
    return end ? json_decode(start, end - start, NULL) : NULL;
}

Record *record_parse(GBytes *text)
{
    g_autoptr(Record) record = g_new0(Record, 1);
    record->entries = entries_new();
    record->facts = record_parse_facts(text);
    if (!json_is_object(record->facts))
        return NULL;
    g_autofree char *copy = g_strndup(g_bytes_get_data(text, NULL), g_bytes_get_size(text));
    char *rest = copy;
    strsep(&rest, "\n");
    bool whole = false;
    /* A line without its end, or a mark without its full stop, was torn and does not count. */
    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        if (whole && g_str_has_prefix(line, "at ") && g_str_has_suffix(line, "."))
            record->at = g_ascii_strtoull(line + 3, NULL, 10);
        else if (g_str_equal(line, "end"))
            whole = true;
        else if (!whole && !parse_entry(line, record->entries))
            return NULL;
    }
    return whole ? g_steal_pointer(&record) : NULL;
}

GBytes *record_text(int folder, const char *name)
{
    auto_fd int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? NULL : fd_read_all(fd, RECORD_BYTES_MAX);
}

Record *record_load(StoreWork *work, const char *change_id, GError **error)
{
    if (!record_check_id(change_id, error))
        return NULL;
    g_autoptr(GBytes) text = record_text(work->journal, change_id);
    if (text ? g_bytes_get_size(text) == 0 : errno == ENOENT)
        return fail_null(error, JISR_ERROR_NOT_FOUND,
                         "The store %s has no backup of %s. Once a chain has ended, its backups last as long as the "
                         "host's BACKUP_DAYS and BACKUP_MAX_MB settings allow.",
                         work->path, change_id);
    if (!text) {
        store_fail(work, error);
        return NULL;
    }
    return record_parse(text)
               ?: fail_null(error, JISR_ERROR_BACKUP_FAILED, "The record of %s in %s is damaged.", change_id,
                            work->path);
}

int record_begin(StoreWork *work, const char *name, const Record *record, GError **error)
{
    g_autoptr(GString) text = format(record);
    auto_fd int fd = openat(work->open, name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && fd_write_all(fd, text->str, text->len)) {
        flush_add(work->flush, fd);
        flush_add(work->flush, work->open);
        return g_steal_fd(&fd);
    }
    store_fail(work, error);
    if (fd >= 0)
        unlinkat(work->open, name, 0);
    return -1;
}

bool record_mark(int fd, guint at)
{
    char line[32];
    return fd_write_all(fd, line, snprintf(line, sizeof line, "\nat %u.\n", at)) && fdatasync(fd) == 0;
}

static bool refuse_used(const char *change_id, GError **error)
{
    return fail(error, JISR_ERROR_CONFLICT,
                "Change %s arrived after the gateway had settled it, so nothing was changed. Call again.", change_id);
}

bool record_check_unused(const StoreWork *work, const char *change_id, GError **error)
{
    if (!record_check_id(change_id, error))
        return false;
    if (faccessat(work->journal, change_id, F_OK, 0) == 0)
        return refuse_used(change_id, error);
    return errno == ENOENT || store_fail(work, error);
}

static bool publish(StoreWork *work, const Record *record, bool replacing, GError **error)
{
    const char *id = field_text(record->facts, "change_id");
    if (!record_check_id(id, error))
        return false;
    g_autoptr(GString) text = format(record);
    g_auto(Draft) draft = draft_open(work, S_IRUSR | S_IWUSR);
    if (draft.fd < 0 || !fd_write_all(draft.fd, text->str, text->len))
        return store_fail(work, error);
    if (!draft_install(&draft, work->journal, id, replacing))
        return errno == EEXIST ? refuse_used(id, error) : store_fail(work, error);
    work->recorded = true;
    return store_sync(work, error);
}

bool record_add(StoreWork *work, const Record *record, GError **error)
{
    return publish(work, record, false, error);
}

bool record_replace(StoreWork *work, const Record *record, GError **error)
{
    return publish(work, record, true, error);
}

bool record_fence(StoreWork *work, const char *change_id, GError **error)
{
    if (!record_check_id(change_id, error))
        return false;
    /* It need not be durable: no request in flight outlives a power cut. */
    auto_fd int fd = -1;
    do
        fd = openat(work->journal, change_id, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    while (fd < 0 && errno == ENOSPC && store_spend_reserve(work));
    return fd >= 0 || errno == EEXIST || store_fail(work, error);
}
