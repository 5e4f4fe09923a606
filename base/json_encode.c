/* Compact JSON text, byte for byte as jansson writes it. jansson decodes each character of a string to encode it again,
 * which took a third of a large read's time. Its strings are valid UTF-8 already, so they only need escaping. */
#include "base/json.h"

/* The letter after the backslash, for each byte that needs one. */
static const char escapes[256] = {
    [0x00 ... 0x07] = 'u', ['\b'] = 'b', ['\t'] = 't',          ['\n'] = 'n', ['\v'] = 'u',
    ['\f'] = 'f',          ['\r'] = 'r', [0x0E ... 0x1F] = 'u', ['"'] = '"',  ['\\'] = '\\',
};

#define PIECE_BYTES 4096
#define LONGEST_ESCAPE 6
#define WORD_BYTES 8
#define EACH_BYTE(value) (G_GUINT64_CONSTANT(0x0101010101010101) * (value))

/* Copies eight bytes, and returns how many of them come before the first that needs an escape. A subtraction sets the
 * top bit of each byte that is too small for it, and its borrow can mislead only about later bytes. */
static size_t copy_plain(char *to, const guint8 *from)
{
    guint64 word;
    memcpy(&word, from, sizeof word);
    memcpy(to, &word, sizeof word);
    word = GUINT64_FROM_LE(word);
    guint64 small =
        (word - EACH_BYTE(' ')) | ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) | ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));
    guint64 found = small & ~word & EACH_BYTE(0x80);
    return found ? (size_t)__builtin_ctzll(found) / 8 : WORD_BYTES;
}

static char *escape_piece(char *to, const guint8 *from, size_t size)
{
    for (const guint8 *end = from + size; from < end; from++) {
        size_t plain = WORD_BYTES;
        while (plain == WORD_BYTES && end - from > WORD_BYTES) {
            plain = copy_plain(to, from);
            to += plain;
            from += plain;
        }
        char escape = escapes[*from];
        if (!escape) {
            *to++ = (char)*from;
        } else if (escape == 'u') {
            to += g_snprintf(to, LONGEST_ESCAPE + 1, "\\u%04X", *from);
        } else {
            *to++ = '\\';
            *to++ = escape;
        }
    }
    return to;
}

static void encode_text(GString *out, const char *text, size_t size)
{
    g_string_append_c(out, '"');
    for (size_t done = 0; done < size; done += PIECE_BYTES) {
        size_t piece = MIN(size - done, PIECE_BYTES);
        size_t start = out->len;
        g_string_set_size(out, start + LONGEST_ESCAPE * piece);
        g_string_truncate(out, escape_piece(out->str + start, (const guint8 *)text + done, piece) - out->str);
    }
    g_string_append_c(out, '"');
}

static void encode_object(GString *out, json_t *object)
{
    size_t count = 0;
    g_string_append_c(out, '{');
    for (void *field = json_object_iter(object); field; field = json_object_iter_next(object, field)) {
        if (count++)
            g_string_append_c(out, ',');
        encode_text(out, json_object_iter_key(field), json_object_iter_key_len(field));
        g_string_append_c(out, ':');
        json_encode_to(out, json_object_iter_value(field));
    }
    g_string_append_c(out, '}');
}

static void encode_array(GString *out, const json_t *array)
{
    g_string_append_c(out, '[');
    FOR_JSON(item, array) {
        if (item_index)
            g_string_append_c(out, ',');
        json_encode_to(out, item);
    }
    g_string_append_c(out, ']');
}

void json_encode_to(GString *out, const json_t *value)
{
    if (json_is_string(value)) {
        encode_text(out, json_string_value(value), json_string_length(value));
    } else if (json_is_object(value)) {
        encode_object(out, (json_t *)value);
    } else if (json_is_array(value)) {
        encode_array(out, value);
    } else {
        char scalar[64];
        g_string_append_len(out, scalar, json_dumpb(value, scalar, sizeof scalar, JSON_ENCODE_ANY));
    }
}

char *json_encode(const json_t *value)
{
    if (!value)
        return NULL;
    GString *out = g_string_sized_new(512);
    json_encode_to(out, value);
    return g_string_free(out, false);
}

char *json_encode_sorted(const json_t *value)
{
    return json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS);
}
