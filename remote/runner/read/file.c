/* file_read: a window on each file, and the hash of all of it, from one pass in fixed memory. */
#include "base/digest.h"
#include "base/fd.h"
#include "base/text.h"
#include "remote/runner/read/lines.h"
#include "remote/runner/read/names.h"
#include "remote/runner/read/read.h"
#include "remote/runner/secrets/secrets.h"

#include <fcntl.h>
#include <unistd.h>

/* A larger file cannot be written back, so its hash would only cost time. */
#define HASH_LIMIT ((gint64)MESSAGE_BODY_LIMIT)
/* In base64 this stays under the 5 MB that models accept. */
#define IMAGE_LIMIT ((gint64)3584 << 10)
#define CHUNK_BYTES ((size_t)128 << 10)
/* What the number in front of a line adds to the text form. */
#define LINE_LABEL_BYTES 6
#define OPEN_ATTEMPTS 5
#define DEFAULT_BYTES 32000
/* Longer than any private key. */
#define SECRET_REACH 8192

typedef struct {
    gint64 start_line, end_line, offset;
    gint64 room;
    gint64 line_cost; /* charged to `room` for each line */
} Window;

typedef struct {
    Window window;
    GString *content;
    size_t base;     /* where this file's part of `content` begins */
    gint64 position; /* of the next byte */
    gint64 line;     /* which holds that byte, or 0 if lines are not counted */
    gint64 first_line, first_offset;
    bool begun, closed, cut;
    char last_byte;
} Pass;

/* Takes back the part of a line that did not fit, unless it is all there is. `overflow` did not fit either. */
static void cut_window(Pass *pass, char overflow)
{
    const char *kept = pass->content->str + pass->base;
    size_t size = pass->content->len - pass->base;
    const char *newline = memrchr(kept, '\n', size);
    size_t cut = newline ? (size_t)(newline + 1 - kept) : size;
    if (!newline) {
        g_string_append_c(pass->content, overflow);
        cut = text_boundary(pass->content->str + pass->base, size + 1, size);
    }
    g_string_truncate(pass->content, pass->base + cut);
    pass->closed = pass->cut = true;
}

/* `piece` is a line, or as much of one as the chunk holds. */
static void take_piece(Pass *pass, const char *piece, size_t size)
{
    Window *window = &pass->window;
    size_t skip = CLAMP(window->offset - pass->position, 0, (gint64)size);
    if (skip == size || (pass->line && pass->line < window->start_line))
        return;
    if (!pass->begun) {
        pass->begun = true;
        pass->first_line = pass->line;
        pass->first_offset = pass->position + skip;
    }
    size_t taken = CLAMP(window->room, 0, (gint64)(size - skip));
    g_string_append_len(pass->content, piece + skip, taken);
    bool ends_line = piece[size - 1] == '\n';
    window->room -= taken + (ends_line ? window->line_cost : 0);
    if (skip + taken < size)
        cut_window(pass, piece[skip + taken]);
    else if (ends_line && pass->line == window->end_line)
        pass->closed = true;
}

static void take_chunk(Pass *pass, const char *chunk, size_t size)
{
    for (const char *end = chunk + size; chunk < end;) {
        const char *newline = memchr(chunk, '\n', end - chunk);
        size_t length = (newline ? newline + 1 : end) - chunk;
        if (!pass->closed)
            take_piece(pass, chunk, length);
        pass->line += pass->line && newline;
        pass->position += length;
        chunk += length;
        pass->last_byte = chunk[-1];
    }
}

static const char *image_type(const char *start, size_t size)
{
    static const struct {
        size_t at;
        const char *magic, *mime;
    } types[] = {
        { 0, "\x89PNG\r\n\x1a\n", "image/png" },
        { 0, "\xFF\xD8\xFF", "image/jpeg" },
        { 0, "GIF87a", "image/gif" },
        { 0, "GIF89a", "image/gif" },
        { 8, "WEBPVP8", "image/webp" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (size >= types[i].at + strlen(types[i].magic) &&
            memcmp(start + types[i].at, types[i].magic, strlen(types[i].magic)) == 0)
            return types[i].mime;
    return NULL;
}

typedef struct {
    Place *place;
    int fd;
    GError *error;
} Source;

static void source_clear(void *data)
{
    Source *source = data;
    g_clear_pointer(&source->place, place_free);
    fd_clear(&source->fd);
    g_clear_error(&source->error);
}

/* A deploy may replace the file between finding and opening it. */
static Source source_open(const View *view, const char *path)
{
    Source source = { .fd = -1 };
    for (int attempt = 0; attempt == 0 || (attempt < OPEN_ATTEMPTS && error_is(source.error, JISR_ERROR_CONFLICT));
         attempt++) {
        source_clear(&source);
        source.place = name_find(view, path, &source.error);
        source.fd = source.place ? place_open(source.place, O_RDONLY, &source.error) : -1;
    }
    return source;
}

/* Decides from the first bytes whether the file is shown as text, whole as an image, or not at all. */
static void judge_kind(Pass *pass, json_t *file, const char *start, size_t size, gint64 file_size, bool images)
{
    /* The kernel's files claim to be empty, and some separate their words with NUL. */
    if (file_size == 0 || !looks_binary(start, size))
        return;
    const char *mime = image_type(start, size);
    field_set_flag(file, "binary", true);
    field_set_text(file, "mime", mime);
    pass->closed = !mime || !images || file_size > IMAGE_LIMIT;
    pass->window = (Window){ .start_line = 1, .room = IMAGE_LIMIT };
}

static void describe_text(const Pass *pass, json_t *file, bool to_the_end)
{
    const char *kept = pass->content->str + pass->base;
    size_t size = pass->content->len - pass->base;
    gint64 newlines = count_newlines(kept, size);
    bool in_line = size > 0 && kept[size - 1] != '\n';
    if (pass->first_line) {
        field_set_int(file, "start_line", pass->first_line);
        field_set_int(file, "end_line", pass->first_line + newlines - !in_line);
    }
    if (to_the_end && pass->line)
        field_set_int(file, "total_lines", pass->line - (pass->last_byte == '\n'));
    field_set_flag(file, "truncated", pass->cut);
    if (pass->cut && pass->first_line && newlines > 0)
        field_set_int(file, "next_line", pass->first_line + newlines);
    else if (pass->cut)
        field_set_int(file, "next_offset", pass->first_offset + size);
}

/* The gateway masks what it is sent, but cannot tell a secret that the window has cut in two. */
static void blank_around(const Request *request, int fd, Pass *pass, gint64 edge)
{
    g_autoptr(Mask) mask = secrets_mask(request->runner->secrets);
    g_autofree char *around = g_malloc(2 * SECRET_REACH);
    gint64 from = MAX(edge - SECRET_REACH, 0);
    ssize_t size = pread(fd, around, 2 * SECRET_REACH, from);
    if (size <= 0 || !mask_blank(mask, around, size))
        return;
    gint64 end = MIN(from + size, pass->first_offset + (gint64)(pass->content->len - pass->base));
    for (gint64 at = MAX(from, pass->first_offset); at < end; at++)
        if (around[at - from] == MASK_BLANK)
            pass->content->str[pass->base + at - pass->first_offset] = MASK_BLANK;
}

static json_t *read_source(const Request *request, const Source *source, Pass *pass, GError **error)
{
    g_autofree char *path = name_to_text(source->place->path);
    json_auto_t *file = json_pack("{s:s}", "path", path);
    gint64 file_size = source->place->status.st_size;
    if (file_size > HASH_LIMIT && pass->window.offset > 0) {
        pass->position = pass->window.offset;
        pass->line = 0;
    }
    g_autoptr(Digester) digester = file_size > HASH_LIMIT ? NULL : digester_new();
    g_autofree char *chunk = g_malloc(CHUNK_BYTES);
    ssize_t count = 1;
    while ((digester || !pass->closed) && (count = pread(source->fd, chunk, CHUNK_BYTES, pass->position)) > 0) {
        if (pass->position == 0)
            judge_kind(pass, file, chunk, count, file_size, field_flag(request->args, "images"));
        else if (!deadline_check(&request->deadline, error))
            return NULL;
        take_chunk(pass, chunk, count);
        if (pass->position > HASH_LIMIT)
            g_clear_pointer(&digester, g_free);
        if (digester)
            digester_add(digester, chunk, count);
    }
    if (count < 0)
        return fail_errno_null(error, "Cannot read %s", path);

    field_set_int(file, "size", digester ? pass->position : file_size);
    if (digester) {
        Digest digest = digester_finish(digester);
        field_set_text(file, "sha256", digest.hex);
    }
    if (!field_flag(file, "binary"))
        describe_text(pass, file, count == 0);
    if (pass->first_offset > 0)
        blank_around(request, source->fd, pass, pass->first_offset);
    if (pass->cut)
        blank_around(request, source->fd, pass, pass->first_offset + (gint64)(pass->content->len - pass->base));
    field_set_int(file, "length", pass->content->len - pass->base);
    return g_steal_pointer(&file);
}

/* Each later file keeps an equal share of the room, less what it is too small to use. */
static gint64 share_of(const GArray *sources, guint index, gint64 room)
{
    gint64 equal = room / (sources->len - index);
    for (guint i = index + 1; i < sources->len; i++) {
        const Source *later = &g_array_index(sources, Source, i);
        gint64 size = later->fd < 0 ? 0 : later->place->status.st_size;
        room -= later->fd >= 0 && size == 0 ? equal : MIN(2 * MIN(size, equal), equal);
    }
    return room;
}

json_t *op_file_read(Request *request, GError **error)
{
    const json_t *args = request->args;
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(Source));
    g_array_set_clear_func(sources, source_clear);
    FOR_TEXT(path, json_object_get(args, "paths")) {
        Source source = source_open(view, path);
        g_array_append_val(sources, source);
    }

    Window window = {
        .start_line = field_int(args, "start_line", 1),
        .end_line = field_int(args, "end_line", G_MAXINT64),
        .offset = field_int(args, "offset", 0),
        .line_cost = json_object_get(args, "max_bytes") ? 0 : LINE_LABEL_BYTES,
    };
    gint64 room = field_int(args, "max_bytes", DEFAULT_BYTES);
    g_autoptr(GString) content = g_string_new(NULL);
    json_auto_t *files = json_array();
    for (guint i = 0; i < sources->len; i++) {
        Source *source = &g_array_index(sources, Source, i);
        Pass pass = { .window = window, .content = content, .base = content->len, .line = 1, .last_byte = '\n' };
        pass.window.room = share_of(sources, i, room);
        json_t *file = source->error ? NULL : read_source(request, source, &pass, &source->error);
        if (!file)
            g_string_truncate(content, pass.base);
        size_t size = content->len - pass.base;
        room = MAX(0, room - (gint64)size - window.line_cost * (gint64)count_newlines(content->str + pass.base, size));
        json_array_append_new(files, file ?: json_pack("{s:o}", "error", json_from_error(source->error)));
    }
    request->reply_body = g_string_free_to_bytes(g_steal_pointer(&content));
    return json_pack("{s:O}", "files", files);
}
