#include "gateway/tools/change/diff.h"

#include "base/text.h"

#include <git2.h>

#define LINE_MAX_SHOWN 2000
#define LINE_NUMBER_MAX G_MAXINT32

typedef struct {
    GString *text;
    size_t limit;
    bool truncated;
    const char *at, *end;      /* the windows that remain */
    gint64 old_line, new_line; /* where the present one starts */
} Diff;

static int add_hunk(G_GNUC_UNUSED const git_diff_delta *delta, const git_diff_hunk *hunk, void *data)
{
    Diff *diff = data;
    g_string_append_printf(diff->text, "@@ -%" G_GINT64_FORMAT ",%d +%" G_GINT64_FORMAT ",%d @@\n",
                           diff->old_line + hunk->old_start, hunk->old_lines, diff->new_line + hunk->new_start,
                           hunk->new_lines);
    return 0;
}

static int add_line(G_GNUC_UNUSED const git_diff_delta *delta, G_GNUC_UNUSED const git_diff_hunk *hunk,
                    const git_diff_line *line, void *data)
{
    Diff *diff = data;
    size_t size = text_boundary(line->content, line->content_len, LINE_MAX_SHOWN);
    if (diff->text->len + size > diff->limit)
        return GIT_EUSER;
    /* The other origins are notes about a missing final newline, and bring their own mark. */
    if (strchr(" +-", line->origin))
        g_string_append_c(diff->text, line->origin);
    g_string_append_len(diff->text, line->content, size);
    if (size < line->content_len)
        g_string_append_printf(diff->text, "… [%zu more bytes]%s", line->content_len - size,
                               line->content[line->content_len - 1] == '\n' ? "\n" : "");
    return 0;
}

static bool add_window(Diff *diff, const json_t *window)
{
    gint64 numbers[4];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = CLAMP(json_integer_value(json_array_get(window, i)), 0, LINE_NUMBER_MAX);
    const char *old = diff->at;
    gint64 old_size = numbers[1], new_size = numbers[3];
    if (old_size + new_size > diff->end - old)
        return false;
    diff->at += old_size + new_size;
    diff->old_line = numbers[0];
    diff->new_line = numbers[2];
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    options.flags = GIT_DIFF_FORCE_TEXT;
    return git_diff_buffers(old, old_size, NULL, old + old_size, new_size, NULL, &options, NULL, NULL, add_hunk,
                            add_line, diff) == 0;
}

static bool add_file(Diff *diff, const json_t *file)
{
    g_autofree char *path = g_strdelimit(g_strdup(field_text_or(file, "path", "?")), "\r\n", '?');
    g_string_append_printf(diff->text, "--- %s\n+++ %s\n", field_flag(file, "created") ? "/dev/null" : path,
                           field_flag(file, "deleted") ? "/dev/null" : path);
    if (field_text(file, "withheld"))
        g_string_append_printf(diff->text, "(content not shown: %.80s)\n", field_text(file, "withheld"));
    FOR_JSON(window, json_object_get(file, "windows"))
        if (!add_window(diff, window))
            return false;
    return !field_flag(file, "cut") && diff->text->len <= diff->limit;
}

static void *start_libgit2(G_GNUC_UNUSED void *data)
{
    git_libgit2_init();
    return NULL;
}

void diff_render(json_t *reply, GBytes *windows, size_t limit)
{
    static GOnce started = G_ONCE_INIT;
    g_once(&started, start_libgit2, NULL);
    size_t size = 0;
    const char *bytes = (windows ? g_bytes_get_data(windows, &size) : NULL) ?: "";
    g_autoptr(GString) text = g_string_new(NULL);
    Diff diff = { text, limit, false, bytes, bytes + size };
    FOR_JSON(file, json_object_get(reply, "diffs"))
        diff.truncated = diff.truncated || !add_file(&diff, file);

    if (text->len)
        json_object_set_new(reply, "diff", json_from_bytes(text->str, text->len));
    if (diff.truncated || field_flag(reply, "diffs_cut")) {
        field_set_flag(reply, "diff_truncated", true);
        field_set_text(reply, "more", "The diff is cut. file_read shows a whole file.");
    }
    static const char *const spent[] = { "diffs", "diffs_cut", "hidden", "incomplete" };
    for (size_t i = 0; i < G_N_ELEMENTS(spent); i++)
        json_object_del(reply, spent[i]);
}
