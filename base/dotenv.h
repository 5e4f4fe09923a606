/* Splits a .env file into its assignments, as people save them: a BOM, any line ends, `export`, blanks around `=`,
 * quotes that may span lines, and a comment after a blank. Nothing is expanded. */
#pragma once
#include <glib.h>

typedef struct {
    unsigned line;
    const char *problem; /* why this line is no assignment; then only `key` may be set */
    char *key;
    char *value; /* without its quotes; in double quotes \n, \", \\ and \$ are unescaped */
    /* The value as written, quotes included, in bytes from the start of the file. */
    size_t start, end;
} DotenvEntry;

/* Returns the DotenvEntry values in file order, repeated keys too. */
GArray *dotenv_parse(const char *text, size_t size);
