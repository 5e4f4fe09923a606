/* Names and secrets from the kernel's generator. */
#pragma once
#include <glib.h>

void random_fill(void *bytes, size_t size);

/* "PREFIX_" and 12 letters and digits that are hard to misread: 60 bits, short enough to type on a phone. */
char *random_id(const char *prefix);

/* The prefix and 256 bits in base64url. */
char *random_secret(const char *prefix);
