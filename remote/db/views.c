#include "remote/db/views.h"

#include "remote/db/catalog.h"

#define VIEWS_MAX 100
#define VIEW_DEPTH_MAX 20

/* The cell of ASK_VIEWS that follows those which it shares with a column's row. */
enum { VIEW_DEFINITION = NAMED_USUAL + 1 };

typedef struct {
    const json_t *row;
    Sql *query;    /* NULL if it cannot be read */
    bool renames;  /* a list of names stands before the query */
    bool hidden;   /* as a whole */
    json_t *marks; /* the set of its columns that are hidden */
} View;

static void view_clear(void *data)
{
    View *view = data;
    g_clear_pointer(&view->query, sql_free);
    json_decref(view->marks);
}

/* SQLite keeps the whole CREATE statement. */
static View view_read(EngineKind engine, const json_t *row)
{
    View view = { row, sql_lex(engine, cell(row, VIEW_DEFINITION), NULL), .marks = json_object() };
    if (view.query && sql_is(view.query, 0, "create")) {
        g_autoptr(Sql) whole = view.query;
        int as = sql_find(whole, 0, "as");
        g_autofree char *text = sql_slice(whole, as + 1, whole->count);
        view.renames = sql_is(whole, as - 1, ")");
        view.query = sql_lex(engine, text, NULL);
    }
    if (view.query && !sql_is(view.query, 0, "select with values table ("))
        g_clear_pointer(&view.query, sql_free);
    return view;
}

static bool tells_of(const json_t *row, const char *schema, const char *table)
{
    return g_str_equal(cell(row, NAMED_SCHEMA), schema) && g_str_equal(cell(row, NAMED_TABLE), table);
}

/* MySQL's catalog leaves out the tables on which the account has no rights. Its definitions name each one's schema.
 * Every account sees information_schema, whose names are spelled in either case. */
static bool reads_unseen(const Sql *query, const json_t *columns)
{
    for (int at = 0; query->engine == ENGINE_MYSQL && at < query->count; at++) {
        bool seen = !sql_names_table(query, at) || !sql_is(query, at - 1, ".") ||
                    g_str_equal(sql_token(query, at - 2)->folded, "information_schema");
        for (size_t i = 0; !seen && i < json_array_size(columns); i++)
            seen = tells_of(json_array_get(columns, i), sql_token(query, at - 2)->text, query->tokens[at].text);
        if (!seen)
            return true;
    }
    return false;
}

static bool selects_star(const Sql *query)
{
    for (int at = sql_find(query, 0, "*"); at < query->count; at = sql_find(query, at + 1, "*"))
        if (sql_is(query, at + 1, ", from"))
            return true;
    return false;
}

/* A masked item of a select list ends with its name or its alias. */
static bool masks_item(const Sql *query, gint64 place, const json_t *masked)
{
    int end = sql_find(query, 0, "select");
    while (place-- > 0)
        end = sql_find(query, end + 1, ", from");
    return json_object_get(masked, sql_token(query, end - 1)->folded);
}

static void add_mark(json_t *columns, const View *view, const char *column, json_t *mark)
{
    json_array_append_new(columns, json_pack("[s, s, s, s, n, o]", cell(view->row, NAMED_SCHEMA),
                                             cell(view->row, NAMED_TABLE), cell(view->row, NAMED_USUAL), column, mark));
}

static const char *obstacle_of(const View *view, const json_t *columns, const json_t *masked)
{
    if (!*cell(view->row, VIEW_DEFINITION))
        return "this account needs the SHOW VIEW privilege to see whether it shows hidden data";
    if (!view->query)
        return "its definition is too large or too unusual to tell whether it shows hidden data";
    if (!masked)
        return "it reads a hidden table, or uses a hidden column in an expression, a condition or a subquery";
    if (reads_unseen(view->query, columns))
        return "it reads a table that this account may not see, and so may show hidden data";
    if (json_object_size(masked) && view->renames && selects_star(view->query))
        return "it renames all the columns of a table that has hidden ones";
    return NULL;
}

static void view_judge(View *view, json_t *columns, const Hiding *hiding)
{
    json_auto_t *masked = view->query ? judge_hidden(view->query, columns, hiding, NULL) : NULL;
    const char *obstacle = obstacle_of(view, columns, masked);
    view->hidden = obstacle != NULL;
    if (obstacle)
        add_mark(columns, view, "", json_string(obstacle));
    if (obstacle || !json_object_size(masked))
        return;
    bool by_name = selects_star(view->query);
    FOR_JSON(row, columns) {
        const char *column = cell(row, NAMED_COLUMN);
        if (!tells_of(row, cell(view->row, NAMED_SCHEMA), cell(view->row, NAMED_TABLE)) ||
            json_object_get(view->marks, column))
            continue;
        gint64 place = g_ascii_strtoll(cell(row, NAMED_PLACE), NULL, 10);
        if (by_name ? hidden_is_masked(masked, column)
                    : masks_item(view->query, MIN(place, view->query->count), masked)) {
            field_set_flag(view->marks, column, true);
            add_mark(columns, view, column, json_true());
        }
    }
}

/* A mark on one view can bear on another, so this goes on until none is added. */
static bool mark_views(GArray *views, json_t *columns, const Hiding *hiding, const Deadline *deadline, GError **error)
{
    for (size_t known = G_MAXSIZE; known != json_array_size(columns);) {
        known = json_array_size(columns);
        for (guint i = 0; i < views->len; i++) {
            View *view = &g_array_index(views, View, i);
            if (!deadline_check(deadline, error))
                return false;
            if (!view->hidden)
                view_judge(view, columns, hiding);
        }
    }
    return true;
}

/* Adds to `names` those that the views read, and notes them in `sources` for the next time. */
static GArray *read_views(EngineKind engine, const json_t *rows, json_t *names, json_t *sources)
{
    GArray *views = g_array_new(false, false, sizeof(View));
    g_array_set_clear_func(views, view_clear);
    json_auto_t *found = json_object();
    FOR_JSON(row, rows) {
        View view = view_read(engine, row);
        g_array_append_val(views, view);
        g_autofree char *name = sql_fold(cell(row, NAMED_TABLE));
        json_t *read = view.query ? sql_names(view.query, sql_names_table) : json_object();
        json_object_update(read, json_object_get(found, name));
        json_object_update(names, read);
        json_object_set_new(found, name, read);
    }
    json_object_update(sources, found);
    return views;
}

static void recall_sources(json_t *names, const json_t *sources)
{
    for (size_t known = 0; json_object_size(sources) && known != json_object_size(names);) {
        known = json_object_size(names);
        json_auto_t *earlier = json_copy(names);
        const char *name;
        json_t *unused;
        json_object_foreach(earlier, name, unused) {
            g_autofree char *folded = sql_fold(name);
            json_object_update(names, json_object_get(sources, folded));
        }
    }
}

/* The answers are the batch's last two. */
static bool ask(Session *session, Batch *batch, json_t *names, const Deadline *deadline, GError **error)
{
    EngineKind engine = session->endpoint->engine;
    recall_sources(names, session->view_sources);
    guint columns = catalog_ask_names(batch, engine, ASK_NAMED_COLUMNS, names),
          views = catalog_ask_names(batch, engine, ASK_VIEWS, names);
    batch_step(batch, views)->caps.rows = VIEWS_MAX;
    /* A definition that is cut here is one that the lexer refuses. */
    batch_step(batch, views)->caps.cell = 2 * SQL_BYTES_MAX;
    if (!session_run(session, batch, deadline, error))
        return false;
    return (!batch_truncated(batch, columns) && !batch_truncated(batch, views)) ||
           fail(error, JISR_ERROR_TOO_LARGE,
                "The statement reads too many tables, or more than %d views, to check for hidden data. Name fewer.",
                VIEWS_MAX);
}

json_t *views_survey(Session *session, Batch *batch, const Sql *sql, const Hiding *hiding, const Deadline *deadline,
                     GError **error)
{
    json_auto_t *names = sql_names(sql, sql_names_table);
    auto_batch further = batch_new();
    for (int depth = 0; depth <= VIEW_DEPTH_MAX; depth++, batch = g_array_set_size(further, 0)) {
        if (!ask(session, batch, names, deadline, error)) {
            json_object_clear(session->view_sources);
            return NULL;
        }
        size_t asked = json_object_size(names);
        json_t *columns = batch_rows(batch, batch->len - 2);
        g_autoptr(GArray) views =
            read_views(sql->engine, batch_rows(batch, batch->len - 1), names, session->view_sources);
        if (json_object_size(names) == asked)
            return mark_views(views, columns, hiding, deadline, error) ? json_incref(columns) ?: json_array() : NULL;
    }
    return fail_null(
        error, JISR_ERROR_TOO_LARGE,
        "The statement reads views more than %d deep, too deep to check for hidden data. Query their tables.",
        VIEW_DEPTH_MAX);
}
