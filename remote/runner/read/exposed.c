/* exposed_files: the readable files under the roots that look like real data. It judges by name and size, and opens
 * nothing. */
#include "base/text.h"
#include "remote/runner/access/walk.h"
#include "remote/runner/read/names.h"
#include "remote/runner/read/read.h"

#include <fcntl.h>
#include <unistd.h>

#define LISTED_MOST 50
/* Above this, SQL is a dump wherever it lies. */
#define SCHEMA_BYTES_MOST (1 << 20)

#define TELLING WORDS("backup", "dump", "export")

static const struct Sort {
    const char *kind;
    const char *const *extensions;
    const char *const *only_in;  /* the path must hold one of these */
    const char *const *small_in; /* with one of these in its path, a small file is code */
} sorts[] = {
    { "dump", WORDS("sql"), .small_in = WORDS("migrat", "schema", "install", "upgrade", "fixture", "test") },
    { "dump", WORDS("dump", "pgdump", "bson", "rdb", "aof") },
    { "database", WORDS("sqlite", "sqlite3", "db", "mdb", "accdb") },
    { "export", WORDS("csv", "tsv", "xls", "xlsx", "ods", "parquet", "jsonl", "ndjson", "vcf", "mbox"),
      .small_in = WORDS("i18n/", "lang/", "locale", "fixture", "test") },
    { "export", WORDS("json", "xml"), TELLING },
    { "archive", WORDS("zip", "tar", "tgz", "7z", "rar"), TELLING },
    { "archive", WORDS("wpress") },
};

typedef struct {
    GPtrArray *files; /* the largest, in no order */
    gint64 total;
} Search;

static bool holds_any(const char *text, const char *const *words)
{
    for (; words && *words; words++)
        if (strstr(text, *words))
            return true;
    return false;
}

/* `path` is in lower case. Looks through the endings of compression and of copies, as in shop.sql.gz. */
static const struct Sort *sort_of(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    for (char *dot; (dot = strrchr(name, '.')); *dot = '\0') {
        for (const struct Sort *sort = sorts; sort < sorts + G_N_ELEMENTS(sorts); sort++)
            if (g_strv_contains(sort->extensions, dot + 1) && (!sort->only_in || holds_any(path, sort->only_in)))
                return sort;
        if (!g_strv_contains(WORDS("gz", "bz2", "xz", "zst", "zip", "bak", "old"), dot + 1))
            break;
    }
    return NULL;
}

/* Anchored at the root, and fit for both .jisrignore and a comma-separated setting. */
static char *pattern_for(const char *relative)
{
    GString *pattern = g_string_new("/");
    bool is_text = g_utf8_validate(relative, -1, NULL);
    for (const char *c = relative; *c; c++) {
        if (g_ascii_iscntrl(*c) || strchr(",*?[]\\\"'$#", *c) || (!is_text && *c & 0x80))
            g_string_append_c(pattern, '?');
        else
            g_string_append_c(pattern, *c);
    }
    return g_string_free(pattern, false);
}

static int larger_first(const void *a, const void *b)
{
    gint64 first = field_int(*(json_t *const *)a, "size", 0), second = field_int(*(json_t *const *)b, "size", 0);
    return (first < second) - (first > second);
}

static void keep_largest(GPtrArray *files)
{
    g_ptr_array_sort(files, larger_first);
    g_ptr_array_set_size(files, MIN(files->len, LISTED_MOST));
}

static WalkStep visit(const WalkEntry *entry, void *data)
{
    Search *search = data;
    if (entry->type != S_IFREG)
        return g_strv_contains(WORDS("node_modules", "vendor"), entry->name) ? WALK_SKIP : WALK_ON;
    g_autofree char *lower = g_ascii_strdown(entry->relative, -1);
    const struct Sort *sort = sort_of(lower);
    struct stat status;
    if (!sort || fstatat(entry->folder, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_size == 0 ||
        (status.st_size <= SCHEMA_BYTES_MOST && holds_any(lower, sort->small_in)) ||
        faccessat(entry->folder, entry->name, R_OK, 0) < 0)
        return WALK_ON;
    g_autofree char *path = name_to_text(entry->path);
    g_autofree char *pattern = pattern_for(entry->relative);
    g_ptr_array_add(search->files, json_pack("{s:s, s:s, s:I, s:s}", "path", path, "kind", sort->kind, "size",
                                             (json_int_t)status.st_size, "pattern", pattern));
    if (++search->total % LISTED_MOST == 0)
        keep_largest(search->files);
    return WALK_ON;
}

json_t *op_exposed_files(Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(json_release);
    Search search = { .files = found };
    Deadline deadline = deadline_for_partial(request);
    Walk walk = { .view = view, .deadline = &deadline, .data = &search, .visit = visit };
    bool complete = true;
    for (const char *const *root = view_roots(view); *root; root++)
        complete &= walk_tree(&walk, *root, -1, NULL);

    keep_largest(found);
    json_t *files = json_array();
    for (guint i = 0; i < found->len; i++)
        json_array_append(files, found->pdata[i]);
    return json_pack("{s:o, s:I, s:b}", "files", files, "total", (json_int_t)search.total, "complete", complete);
}
