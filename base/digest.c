#include "base/digest.h"

#include "base/text.h"

/* OpenSSL's EVP interface would pull its whole provider machinery into the static runner. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

struct Digester {
    SHA256_CTX context;
};

Digester *digester_new(void)
{
    Digester *digester = g_new(Digester, 1);
    SHA256_Init(&digester->context);
    return digester;
}

void digester_add(Digester *digester, const void *bytes, size_t size)
{
    SHA256_Update(&digester->context, bytes, size);
}

Digest digester_finish(Digester *digester)
{
    guint8 raw[SHA256_DIGEST_LENGTH];
    SHA256_Final(raw, &digester->context);
    g_autofree char *hex = text_hex(raw, sizeof raw);
    Digest digest;
    memcpy(digest.hex, hex, sizeof digest.hex);
    return digest;
}

Digest digest_of(const void *bytes, size_t size)
{
    g_autoptr(Digester) digester = digester_new();
    digester_add(digester, bytes, size);
    return digester_finish(digester);
}

Digest digest_of_text(const char *text)
{
    return digest_of(text, strlen(text));
}

Digest digest_of_json(const json_t *value)
{
    g_autofree char *text = json_encode_sorted(value);
    return digest_of_text(text ?: "");
}

bool secret_equal(const char *a, const char *b)
{
    return g_str_equal(digest_of_text(a).hex, digest_of_text(b).hex);
}
