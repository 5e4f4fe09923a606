/* db_query. */
#include "base/mask.h"
#include "gateway/tools/db/work.h"

#define ROWS_DEFAULT 200
#define ROWS_MAX 10000
#define SECONDS_DEFAULT 30
#define SECONDS_MAX 45
#define CELL_BYTES_MAX 16000
/* The budget grows with `max_rows`, up to this. */
#define RESULT_BYTES_MAX (1 << 20)
#define TIME_ADVICE " Narrow the query, or raise timeout_s, to at most " G_STRINGIFY(SECONDS_MAX) "."

static void mask_columns(json_t *result, const json_t *masked)
{
    FOR_JSON(column, json_object_get(result, "columns")) {
        if (!hidden_is_masked(masked, field_text_or(column, "name", "")))
            continue;
        field_set_text(result, "masked", MASK_MARKER " stands for the value of a hidden column.");
        FOR_JSON(row, json_object_get(result, "rows"))
            if (*cell(row, column_index))
                json_array_set_new(row, column_index, json_string(MASK_MARKER));
    }
}

static json_t *db_query(Call *call, GError **error)
{
    double seconds = (double)MIN(arg_int(call, "timeout_s", SECONDS_DEFAULT), SECONDS_MAX);
    g_autoptr(DbWork) work = db_work_begin(call, ACCESS_READ, seconds, arg_text(call, "sql"), judge_read, error);
    if (!work)
        return NULL;
    gint64 rows = arg_int(call, "max_rows", ROWS_DEFAULT);
    call->budget = CLAMP(rows * CALL_BUDGET / ROWS_DEFAULT, CALL_BUDGET, RESULT_BYTES_MAX);
    auto_batch batch = batch_new();
    batch_add(batch, "%s", work->sql->text);
    batch_step(batch, 0)->caps = (Caps){ rows, (gint64)call->budget * 9 / 10, CELL_BYTES_MAX };
    g_autoptr(GError) problem = NULL;
    if (!db_work_finish(work, batch, &problem))
        return fail_null(error, problem->code, "%s%s", problem->message,
                         error_is(problem, JISR_ERROR_TIMEOUT) ? TIME_ADVICE : "");

    const json_t *fetched = batch_step(batch, 0)->result;
    json_t *result = json_object();
    field_copy(result, fetched, "columns", "rows", NULL);
    field_set_flag(result, "truncated", field_flag(fetched, "truncated"));
    mask_columns(result, work->masked);
    if (field_flag(result, "truncated"))
        field_set_format(
            result, "more",
            "Only the first %zu rows are shown. Raise max_rows, name fewer columns, or page with ORDER BY and OFFSET.",
            json_array_size(batch_rows(batch, 0)));
    return result;
}

const Tool tool_db_query = {
    .name = "db_query",
    .title = "Query the database",
    .summary =
        "Run one read-only SQL statement on the application's MySQL, PostgreSQL or SQLite. Values are exact text.",
    .effect = EFFECT_READ,
    .flags = TOOL_HOST | TOOL_SLOW,
    .params = PARAMS(
        { "sql", PARAM_TEXT, REQUIRED, "SELECT, WITH, VALUES, TABLE, SHOW, DESCRIBE, EXPLAIN or a reading PRAGMA." },
        { "max_rows", PARAM_INT, OPTIONAL, "200 by default.", .least = 1, .most = ROWS_MAX },
        { "timeout_s", PARAM_INT, OPTIONAL, "30 by default; more than 45 counts as 45.", .least = 1, .most = 3600 }),
    .run = db_query,
};
