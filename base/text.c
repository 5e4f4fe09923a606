#include "base/text.h"

static bool continues_character(char byte)
{
    return (byte & 0xC0) == 0x80;
}

size_t text_boundary(const char *text, size_t size, size_t limit)
{
    if (size <= limit)
        return size;
    size_t cut = limit;
    while (cut > 0 && limit - cut < 3 && continues_character(text[cut]))
        cut--;
    return cut;
}

char *text_shorten(const char *text, size_t limit)
{
    size_t size = strlen(text);
    size_t kept = text_boundary(text, size, limit);
    return g_strdup_printf("%.*s%s", (int)kept, text, kept < size ? "…" : "");
}

char *text_hex(const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const guint8 *in = bytes;
    char *hex = g_malloc0(2 * size + 1);
    for (size_t i = 0; i < size; i++) {
        hex[2 * i] = digits[in[i] >> 4];
        hex[2 * i + 1] = digits[in[i] & 15];
    }
    return hex;
}

GBytes *text_from_base64(const char *text)
{
    g_autoptr(GString) clean = g_string_sized_new(strlen(text) + 2);
    size_t padding = 0;
    for (const char *c = text; *c; c++) {
        if (*c == '=')
            padding++;
        else if (!padding && (g_ascii_isalnum(*c) || strchr("+/-_", *c)))
            g_string_append_c(clean, *c);
        else if (!g_ascii_isspace(*c))
            return NULL;
    }
    size_t missing = -clean->len % 4;
    if (missing == 3 || (padding && padding != missing))
        return NULL;
    g_strdelimit(g_strdelimit(clean->str, "-", '+'), "_", '/');
    g_string_append_len(clean, "==", missing);

    gsize size = 0;
    guchar *bytes = g_base64_decode(clean->str, &size);
    return g_bytes_new_take(bytes, size);
}

char *text_to_base64url(const void *bytes, size_t size)
{
    char *text = g_base64_encode(bytes, size);
    text[strcspn(text, "=")] = '\0';
    return g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_');
}

char *text_quote_argv(const char *const *argv)
{
    GString *line = g_string_new(NULL);
    for (; *argv; argv++) {
        g_autofree char *word = g_shell_quote(*argv);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
    }
    return g_string_free(line, false);
}

bool path_within(const char *path, const char *folder)
{
    size_t length = g_str_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

bool text_is_invisible(gunichar character)
{
    /* Fillers, variation selectors and the empty Braille pattern count as printable, yet show nothing. */
    bool blank = character == 0x034f || character == 0x115f || character == 0x1160 || character == 0x2800 ||
                 character == 0x3164 || character == 0xffa0 || (character >= 0xfe00 && character <= 0xfe0f) ||
                 (character >= 0xe0000 && character <= 0xe0fff);
    return character != ' ' && character != '\n' && character != '\t' &&
           (blank || !g_unichar_isprint(character) || g_unichar_isspace(character));
}

char *text_make_visible(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (text_is_invisible(character))
            g_string_append_printf(out, "<U+%04X>", character);
        else
            g_string_append_unichar(out, character);
    }
    return g_string_free(out, false);
}
