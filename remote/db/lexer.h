/* Splits one SQL statement into tokens as its engine would, and refuses whatever the two could read differently.
 * Sessions pin the server settings that this relies on. */
#pragma once
#include "remote/db/endpoint.h"

#define SQL_BYTES_MAX ((size_t)1 << 20)
#define SQL_DEPTH_MAX 200
#define SQL_EXPLAIN_OPTIONS "analyze analyse verbose extended partitions query plan format = json tree traditional"

typedef enum {
    TOKEN_NONE,
    TOKEN_WORD,
    TOKEN_QUOTED,
    TOKEN_STRING,
    TOKEN_NUMBER /* or a variable */,
    TOKEN_SIGN
} TokenKind;

typedef struct {
    TokenKind kind;
    char *text;   /* without its quotes */
    char *folded; /* for comparing names */
    size_t start, end;
    int parent;    /* the bracket that encloses it, or -1 */
    int partner;   /* of a bracket */
    bool is_table; /* it stands where a table is named */
} Token;

typedef struct {
    EngineKind engine;
    char *text; /* up to the end of its last token */
    Token *tokens;
    int count;
    int verb; /* the INSERT, UPDATE or DELETE that an EXPLAIN is about, or else 0 */
} Sql;

Sql *sql_lex(EngineKind engine, const char *text, GError **error);
void sql_free(Sql *sql);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sql, sql_free)

/* Out of range, a token of TOKEN_NONE. */
const Token *sql_token(const Sql *sql, int at);

/* Whether the token is one of the blank-separated lower-case keywords or signs. A word after a dot is no keyword. */
bool sql_is(const Sql *sql, int at, const char *words);
bool sql_is_name(const Sql *sql, int at);
bool sql_names_table(const Sql *sql, int at);

/* The names that pass `test`, with MySQL's schemas before them, as a set of the spellings that a catalog may have. */
json_t *sql_names(const Sql *sql, bool (*test)(const Sql *sql, int at));

/* The first such token from `from` on that the same bracket encloses, or `count`. */
int sql_find(const Sql *sql, int from, const char *words);

/* The text of the tokens from `from` to before `to`. */
char *sql_slice(const Sql *sql, int from, int to);

/* One form for all the spellings that any engine takes for the same name. */
char *sql_fold(const char *name);
bool words_have(const char *words, const char *word);

/* The only ways for a name and a text to enter SQL that we write. */
void sql_add_name(GString *out, EngineKind engine, const char *name);
void sql_add_text(GString *out, EngineKind engine, const char *text);
