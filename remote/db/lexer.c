#include "remote/db/lexer.h"

#include "base/text.h"

/* PostgreSQL cuts longer names without an error. */
#define POSTGRES_NAME_BYTES 63

typedef struct {
    EngineKind engine;
    const char *text, *at;
    GArray *tokens;
} Lexer;

static bool refuse(const char *what, GError **error)
{
    return fail(error, JISR_ERROR_REFUSED, "The statement holds %s. Nothing was run. Write it without that.", what);
}

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || (guchar)byte >= 0x80;
}

static bool skip_block_comment(Lexer *lexer, GError **error)
{
    const char *at = lexer->at + 2;
    if (lexer->engine == ENGINE_MYSQL && (*at == '!' || *at == '+' || !g_ascii_strncasecmp(at, "M!", 2)))
        return refuse("an executable comment or an optimizer hint", error);
    for (int depth = 1; depth;) {
        if (!*at)
            return refuse("a comment that is never closed", error);
        int step = g_str_has_prefix(at, "*/") ? -1 : lexer->engine == ENGINE_POSTGRES && g_str_has_prefix(at, "/*");
        depth += step;
        at += step ? 2 : 1;
    }
    lexer->at = at;
    return true;
}

static bool skip_space(Lexer *lexer, GError **error)
{
    for (bool mysql = lexer->engine == ENGINE_MYSQL;;) {
        const char *at = lexer->at += strspn(lexer->at, " \t\r\n\f");
        if ((mysql && *at == '#') ||
            (at[0] == '-' && at[1] == '-' && (!mysql || at[2] == ' ' || g_ascii_iscntrl(at[2]))))
            lexer->at += strcspn(at, lexer->engine == ENGINE_POSTGRES ? "\r\n" : "\n");
        else if (at[0] != '/' || at[1] != '*')
            return true;
        else if (!skip_block_comment(lexer, error))
            return false;
    }
}

static bool read_quoted(Lexer *lexer, Token *token, bool escapes, GError **error)
{
    char close = *lexer->at == '[' ? ']' : *lexer->at;
    g_autoptr(GString) text = g_string_new(NULL);
    const char *at = lexer->at + 1;
    for (; *at != close || (close != ']' && at[1] == close); at++) {
        if (!*at)
            return refuse("a quote that is never closed", error);
        at += *at == close || (escapes && *at == '\\' && at[1]);
        g_string_append_c(text, *at);
    }
    lexer->at = at + 1;
    token->text = g_string_free(g_steal_pointer(&text), false);
    return true;
}

static bool read_dollar_quoted(Lexer *lexer, GError **error)
{
    const char *at = lexer->at + 1;
    while (*at != '$' && is_word_byte(*at))
        at++;
    if (*at != '$' || g_ascii_isdigit(lexer->at[1]))
        return refuse("a parameter, where a value belongs", error);
    g_autofree char *tag = g_strndup(lexer->at, at + 1 - lexer->at);
    const char *close = strstr(at + 1, tag);
    if (close)
        lexer->at = close + strlen(tag);
    return close || refuse("a quote that is never closed", error);
}

/* MySQL starts a keyword right after 1e0 or 1., yet takes 2fa for a name. */
static bool read_number(Lexer *lexer, Token *token, GError **error)
{
    const char *digits = "0123456789", *whole = lexer->at + strspn(lexer->at, digits), *at = whole;
    if (*at == '.')
        at += 1 + strspn(at + 1, digits);
    if (g_ascii_tolower(*at) == 'e' && g_ascii_isdigit(at[1 + (at[1] == '+' || at[1] == '-')]))
        at += 2 + strspn(at + 2, digits);
    bool hex = lexer->at[0] == '0' && g_ascii_tolower(lexer->at[1]) == 'x';
    if (hex && lexer->engine != ENGINE_MYSQL)
        at += 1 + strspn(at + 1, "0123456789abcdefABCDEF");
    if (is_word_byte(*at) && (at != whole || lexer->engine != ENGINE_MYSQL))
        return refuse("a number that runs into a word", error);
    token->kind = is_word_byte(*at) && !hex ? TOKEN_WORD : TOKEN_NUMBER;
    for (lexer->at = at; is_word_byte(*lexer->at);)
        lexer->at++;
    return true;
}

static bool read_token(Lexer *lexer, Token *token, GError **error)
{
    const char *at = lexer->at;
    bool postgres = lexer->engine == ENGINE_POSTGRES, mysql = lexer->engine == ENGINE_MYSQL;
    /* A string that goes on after a line break keeps the first part's escapes. */
    const Token *last = lexer->tokens->len ? &g_array_index(lexer->tokens, Token, lexer->tokens->len - 1) : NULL;
    if (postgres && *at == '\'' && last && last->kind == TOKEN_STRING &&
        g_ascii_tolower(lexer->text[last->start]) == 'e')
        return refuse("an E'' string that goes on in a second part", error);
    if (postgres && !g_ascii_strncasecmp(at, "U&", 2) && (at[2] == '"' || at[2] == '\''))
        return refuse("a U& escape", error);
    token->kind = TOKEN_STRING;
    bool escaped = postgres && !g_ascii_strncasecmp(at, "E'", 2);
    lexer->at += escaped;
    if (escaped || *at == '\'' || (mysql && *at == '"'))
        return read_quoted(lexer, token, escaped || mysql, error);
    if (postgres && *at == '$')
        return read_dollar_quoted(lexer, error);
    token->kind = TOKEN_QUOTED;
    if (*at == '"' || (*at == '`' && !postgres) || (*at == '[' && !postgres && !mysql))
        return read_quoted(lexer, token, false, error);
    if (!postgres && strchr(mysql ? "?$" : "?:@$#", *at))
        return refuse("a parameter, where a value belongs", error);
    if (strchr("\\{", *at) || g_ascii_iscntrl(*at) || g_str_has_prefix(at, "\uFEFF"))
        return refuse("a backslash, brace or control character outside quotes", error);
    /* Two minus signs here, but a comment once the text after them is cut off or moved. */
    if (mysql && g_str_has_prefix(at, "--") && !g_ascii_isdigit(at[2]))
        return refuse("a -- with no blank after it", error);
    if (mysql && *at == '@') {
        /* A variable's name takes in dots and keywords. */
        for (lexer->at += strspn(at, "@"); is_word_byte(*lexer->at) || *lexer->at == '.';)
            lexer->at++;
        token->kind = TOKEN_NUMBER;
        return true;
    }
    if (g_ascii_isdigit(*at))
        return read_number(lexer, token, error);
    token->kind = is_word_byte(*at) ? TOKEN_WORD : TOKEN_SIGN;
    do
        lexer->at++;
    while (token->kind == TOKEN_WORD && is_word_byte(*lexer->at));
    return true;
}

static bool read_tokens(Lexer *lexer, GError **error)
{
    for (bool ended = false; skip_space(lexer, error);) {
        if (!*lexer->at)
            return true;
        if (*lexer->at == ';') {
            ended = true;
            lexer->at++;
            continue;
        }
        if (ended)
            return fail(error, JISR_ERROR_REFUSED,
                        "This is more than one statement. Nothing was run. Send one in each call.");
        Token token = { .start = lexer->at - lexer->text };
        if (!read_token(lexer, &token, error))
            return false;
        token.end = lexer->at - lexer->text;
        token.text = token.text ?: g_strndup(lexer->text + token.start, token.end - token.start);
        if (lexer->engine == ENGINE_POSTGRES && token.kind != TOKEN_STRING)
            token.text[text_boundary(token.text, strlen(token.text), POSTGRES_NAME_BYTES)] = 0;
        token.folded = sql_fold(token.text);
        g_array_append_val(lexer->tokens, token);
    }
    return false;
}

typedef struct {
    int open;
    bool in_query, in_from, table_next;
} Level;

/* PostgreSQL takes any keyword for a column's name after AS, and most even without it. */
static bool is_label(const Sql *sql, int at)
{
    return sql->engine == ENGINE_POSTGRES && sql->tokens[at].kind == TOKEN_WORD && !sql_is(sql, 0, "create") &&
           ((sql_is(sql, at - 1, "as") && !sql_is(sql, at - 2, "as")) ||
            (sql_is(sql, at, "table") && sql_is(sql, at + 1, ", from")));
}

/* Only words that can name no table's alias count. */
static bool ends_tables(const Sql *sql, int at)
{
    return sql_is(sql, at, "select where having") || (sql_is(sql, at, "group order") && !sql_is(sql, at - 1, "for")) ||
           (sql_is(sql, at, "set returning") && sql->tokens[at].parent < 0 &&
            sql_is(sql, sql->verb, "insert update delete") &&
            (sql_is(sql, at, "set") ? sql_is(sql, at + 2, "= . [") || sql_is(sql, at + 1, "(")
                                    : sql->engine != ENGINE_MYSQL));
}

/* Follows the clauses just far enough to know where tables are named. */
static void follow_clause(Sql *sql, int at, Level *level)
{
    if (is_label(sql, at))
        return;
    bool expected = level->table_next;
    bool from = sql_is(sql, at, "from") && level->in_query &&
                !(sql_is(sql, at - 1, "distinct") && sql_is(sql, at - 2, "is not"));
    level->in_query |= sql_is(sql, at, "select") || (at == sql->verb && sql_is(sql, at, "delete update"));
    if (from || sql_is(sql, at, at == sql->verb ? "table update" : "table into"))
        level->in_from = level->table_next = true;
    else if (ends_tables(sql, at))
        level->in_from = level->table_next = false;
    else if (sql_is(sql, at, ", join straight_join") || (sql_is(sql, at, "using") && sql_is(sql, sql->verb, "delete")))
        level->table_next = level->in_from;
    else if (!sql_is(sql, at, sql->engine == ENGINE_POSTGRES ? ". only" : ".") && !sql_is(sql, at + 1, "."))
        level->table_next = false;
    sql->tokens[at].is_table = expected && !level->table_next && !sql_is(sql, at, "select with values");
}

static int find_verb(const Sql *sql)
{
    if (!sql_is(sql, 0, "explain"))
        return 0;
    int at = 1;
    if (sql_is(sql, at, "(")) {
        while (++at < sql->count && !sql_is(sql, at, "( )"))
            continue;
        at += sql_is(sql, at, ")");
    }
    while (sql_is(sql, at, SQL_EXPLAIN_OPTIONS))
        at++;
    return sql_is(sql, at, "insert update delete") ? at : 0;
}

static bool read_structure(Sql *sql, GError **error)
{
    sql->verb = find_verb(sql);
    Level levels[SQL_DEPTH_MAX + 1] = { { .open = -1 } }, *level = levels;
    for (int at = 0; at < sql->count; at++) {
        Token *token = &sql->tokens[at];
        if (sql_is(sql, at, ") ]")) {
            if (level == levels)
                return refuse("a bracket that was never opened", error);
            token->partner = level--->open;
            sql->tokens[token->partner].partner = at;
        }
        token->parent = level->open;
        follow_clause(sql, at, level);
        if (!sql_is(sql, at, "( ["))
            continue;
        if (level == levels + SQL_DEPTH_MAX)
            return refuse("brackets more than " G_STRINGIFY(SQL_DEPTH_MAX) " deep", error);
        *++level = (Level){ .open = at, .in_from = token->is_table, .table_next = token->is_table };
    }
    return level == levels || refuse("a bracket that is never closed", error);
}

Sql *sql_lex(EngineKind engine, const char *text, GError **error)
{
    if (strlen(text) > SQL_BYTES_MAX || !g_utf8_validate(text, -1, NULL))
        return fail_null(error, JISR_ERROR_TOO_LARGE, "A statement must be at most %zu MiB of UTF-8. Split it.",
                         SQL_BYTES_MAX >> 20);
    text += g_str_has_prefix(text, "\uFEFF") ? strlen("\uFEFF") : 0;
    Lexer lexer = { engine, text, text, g_array_new(false, false, sizeof(Token)) };
    bool lexed = read_tokens(&lexer, error);
    g_autoptr(Sql) sql = g_new0(Sql, 1);
    sql->engine = engine;
    sql->count = (int)lexer.tokens->len;
    sql->tokens = (Token *)g_array_free(lexer.tokens, false);
    sql->text = g_strndup(text, sql_token(sql, sql->count - 1)->end);
    if (lexed && !sql->count)
        return fail_null(error, JISR_ERROR_INVALID, "`sql` holds no statement.");
    return lexed && read_structure(sql, error) ? g_steal_pointer(&sql) : NULL;
}

void sql_free(Sql *sql)
{
    for (int i = 0; i < sql->count; i++) {
        g_free(sql->tokens[i].text);
        g_free(sql->tokens[i].folded);
    }
    g_free(sql->tokens);
    g_free(sql->text);
    g_free(sql);
}

const Token *sql_token(const Sql *sql, int at)
{
    static const Token none = { .text = "", .folded = "", .parent = -1 };
    return at >= 0 && at < sql->count ? &sql->tokens[at] : &none;
}

bool words_have(const char *words, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = words; size && !strchr(word, ' ') && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (!at[size] || at[size] == ' '))
            return true;
    return false;
}

bool sql_is(const Sql *sql, int at, const char *words)
{
    const Token *token = sql_token(sql, at), *before = sql_token(sql, at - 1);
    bool qualified = before->kind == TOKEN_SIGN && *before->text == '.';
    return (token->kind == TOKEN_SIGN || (token->kind == TOKEN_WORD && !qualified)) &&
           words_have(words, token->folded) && g_str_is_ascii(token->text);
}

/* SQLite takes a string for a name where only a name can stand. */
bool sql_is_name(const Sql *sql, int at)
{
    const Token *token = sql_token(sql, at);
    return token->kind == TOKEN_WORD || token->kind == TOKEN_QUOTED ||
           (token->kind == TOKEN_STRING && sql->engine == ENGINE_SQLITE &&
            (token->is_table || sql_is(sql, at - 1, ". in") || sql_is(sql, at + 1, ".")));
}

/* SQLite reads x IN t as x IN (SELECT * FROM t). */
bool sql_names_table(const Sql *sql, int at)
{
    bool after_in = sql_is(sql, at - 1, "in") || (sql_is(sql, at - 1, ".") && sql_is(sql, at - 3, "in"));
    return sql_is_name(sql, at) && (sql->tokens[at].is_table || (sql->engine == ENGINE_SQLITE && after_in));
}

static void add_spellings(json_t *names, const Token *token)
{
    g_autofree char *lower = g_ascii_strdown(token->text, -1);
    field_set_flag(names, token->text, true);
    field_set_flag(names, lower, true);
}

json_t *sql_names(const Sql *sql, bool (*test)(const Sql *sql, int at))
{
    json_t *names = json_object();
    for (int at = 0; at < sql->count; at++) {
        if (!test(sql, at))
            continue;
        add_spellings(names, &sql->tokens[at]);
        if (sql->engine == ENGINE_MYSQL && sql_is(sql, at - 1, "."))
            add_spellings(names, sql_token(sql, at - 2));
    }
    return names;
}

int sql_find(const Sql *sql, int from, const char *words)
{
    for (int at = from; at < sql->count && !sql_is(sql, at, ") ]"); at++) {
        if (sql_is(sql, at, words))
            return at;
        if (sql_is(sql, at, "( ["))
            at = sql->tokens[at].partner;
    }
    return sql->count;
}

char *sql_slice(const Sql *sql, int from, int to)
{
    return from < to ? g_strndup(sql->text + sql->tokens[from].start, sql->tokens[to - 1].end - sql->tokens[from].start)
                     : g_strdup("");
}

char *sql_fold(const char *name)
{
    if (g_str_is_ascii(name))
        return g_ascii_strdown(name, -1);
    GString *folded = g_string_new(NULL);
    for (; *name; name = g_utf8_next_char(name))
        g_string_append_unichar(folded, g_unichar_tolower(g_utf8_get_char(name)));
    return g_string_free(folded, false);
}

static void add_quoted(GString *out, char quote, bool escapes, const char *text)
{
    g_string_append_c(out, quote);
    for (; *text; text++) {
        if (*text == quote || (escapes && *text == '\\'))
            g_string_append_c(out, *text);
        g_string_append_c(out, *text);
    }
    g_string_append_c(out, quote);
}

void sql_add_name(GString *out, EngineKind engine, const char *name)
{
    add_quoted(out, engine == ENGINE_POSTGRES ? '"' : '`', false, name);
}

void sql_add_text(GString *out, EngineKind engine, const char *text)
{
    add_quoted(out, '\'', engine == ENGINE_MYSQL, text);
}
