#include "base/random.h"

#include "base/text.h"

#include <errno.h>
#include <unistd.h>

void random_fill(void *bytes, size_t size)
{
    if (getentropy(bytes, size) < 0)
        g_error("The kernel gave no random bytes: %s", g_strerror(errno));
}

char *random_id(const char *prefix)
{
    static const char alphabet[] = "0123456789abcdefghjkmnpqrstvwxyz";
    char letters[12];
    random_fill(letters, sizeof letters);
    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = alphabet[letters[i] & 31];
    return g_strdup_printf("%s_%.*s", prefix, (int)sizeof letters, letters);
}

char *random_secret(const char *prefix)
{
    guint8 bytes[32];
    random_fill(bytes, sizeof bytes);
    g_autofree char *text = text_to_base64url(bytes, sizeof bytes);
    return g_strconcat(prefix, text, NULL);
}
