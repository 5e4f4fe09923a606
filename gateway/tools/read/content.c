#include "gateway/tools/read/content.h"

#include "base/mask.h"

void content_set(json_t *result, const char *bytes, size_t size)
{
    g_autoptr(GString) text = g_string_sized_new(size);
    mask_append_blanked(text, bytes, size);
    if (g_utf8_validate_len(text->str, text->len, NULL)) {
        json_object_set_new(result, "content", json_stringn_nocheck(text->str, text->len));
        return;
    }
    json_object_set_new(result, "content", json_from_bytes(text->str, text->len));
    field_set_flag(result, "lossy", true);
    field_set_text(result, "note",
                   "Bytes that are not UTF-8 are shown as U+FFFD, so this is not an exact copy. Change such a file "
                   "with file_edit, which keeps them, and never write this text back.");
}

void content_allow(Call *call, size_t size)
{
    /* Each byte may have become a replacement character, which takes three. */
    call->budget += 3 * MIN(size, CONTENT_BYTES_LIMIT);
}
