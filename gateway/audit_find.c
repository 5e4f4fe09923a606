/* Searches the audit log in short statements, between which tool calls have the database. */
#include "base/clock.h"
#include "gateway/audit.h"

/* As in the trigger that fills audit_spans. */
#define SPAN 512
/* Spans looked through by one statement. */
#define STRIDE 64
#define PAGE_DEFAULT 50
#define SEARCH_SECONDS 0.035
#define TURN_SECONDS 0.001
#define PAUSE_MICROSECONDS 20

#define FILTERS(query)                                                                                               \
    field_text(query, "kind"), field_text(query, "tool"), field_text(query, "outcome"), field_text(query, "client"), \
        field_text(query, "chain_id"), field_text(query, "path")

typedef struct {
    Db *db;
    const json_t *query;
    json_t *entries;
    gint64 limit;
    gint64 before; /* all from here on has been searched */
    Deadline deadline, turn;
} Search;

static bool goes_on(const Search *search)
{
    return (gint64)json_array_size(search->entries) < search->limit && deadline_seconds_left(&search->deadline) > 0;
}

/* The connection's lock is not fair: without a pause, a search would take it again before a waiting call woke up. */
static void give_way(Search *search)
{
    if (deadline_seconds_left(&search->turn) > 0)
        return;
    g_usleep(PAUSE_MICROSECONDS);
    search->turn = deadline_in(TURN_SECONDS);
}

/* Takes the matches among the entries after `floor`, up to `last`. */
static bool read_span(Search *search, gint64 floor, gint64 last, GError **error)
{
    give_way(search);
    gint64 room = search->limit - (gint64)json_array_size(search->entries);
    json_auto_t *rows = db_rows(search->db, error,
                                "SELECT * FROM audit WHERE (?1 IS NULL OR kind = ?1) AND (?2 IS NULL OR name = ?2)"
                                " AND (?3 IS NULL OR outcome = ?3) AND (?4 IS NULL OR client = ?4)"
                                " AND (?5 IS NULL OR chain_id = ?5) AND (?6 IS NULL OR contains(path, ?6))"
                                " AND seq > ?7 AND seq <= ?8 ORDER BY seq DESC LIMIT ?9",
                                FILTERS(search->query), floor, MIN(last, search->before - 1), room);
    json_array_extend(search->entries, rows);
    search->before = field_int(json_array_get(rows, room - 1), "seq", floor + 1);
    return rows != NULL;
}

static bool read_stride(Search *search, GError **error)
{
    give_way(search);
    gint64 top = (search->before + SPAN - 2) / SPAN * SPAN;
    gint64 floor = top - (gint64)STRIDE * SPAN;
    json_auto_t *spans = db_rows(search->db, error,
                                 "SELECT last FROM audit_spans WHERE (?1 IS NULL OR contains(kinds, ?1))"
                                 " AND (?2 IS NULL OR contains(names, ?2)) AND (?3 IS NULL OR contains(outcomes, ?3))"
                                 " AND (?4 IS NULL OR contains(clients, ?4)) AND (?5 IS NULL OR contains(chains, ?5))"
                                 " AND (?6 IS NULL OR contains(paths, ?6)) AND last > ?7 AND "
                                 "last <= ?8 ORDER BY last DESC",
                                 FILTERS(search->query), floor, top);
    FOR_JSON(span, spans) {
        gint64 last = field_int(span, "last", 0);
        if (!read_span(search, last - SPAN, last, error))
            return false;
        if (!goes_on(search))
            return true;
    }
    search->before = floor + 1;
    return spans != NULL;
}

static void set_time(json_t *object, const char *key, const json_t *row)
{
    g_autofree char *time = clock_format(field_int(row, "at", 0));
    field_set_text(object, key, time);
}

json_t *audit_find(Db *db, const json_t *query, GError **error)
{
    json_auto_t *extent = db_row(db, error,
                                 "SELECT (SELECT min(seq) FROM audit) AS first, (SELECT max(seq) FROM audit) AS last,"
                                 " (SELECT max(last) FROM audit_spans) AS spanned");
    json_auto_t *page = json_pack("{s:[]}", "entries");
    gint64 first = field_int(extent, "first", 1), last = field_int(extent, "last", 0);
    gint64 spanned = field_int(extent, "spanned", 0);
    Search search = {
        .db = db,
        .query = query,
        .entries = json_object_get(page, "entries"),
        .limit = field_int(query, "limit", PAGE_DEFAULT),
        .before = MIN(field_int(query, "before", G_MAXINT64), last + 1),
        .deadline = deadline_in(SEARCH_SECONDS),
        .turn = deadline_in(TURN_SECONDS),
    };
    if (!extent ||
        !(search.before > spanned + 1 ? read_span(&search, spanned, last, error) : read_stride(&search, error)))
        return NULL;
    while (search.before > first && goes_on(&search))
        if (!read_stride(&search, error))
            return NULL;

    FOR_JSON(entry, search.entries)
        set_time(entry, "time", entry);
    if (search.before > first)
        field_set_int(page, "before", search.before);
    if (search.before > first && (gint64)json_array_size(search.entries) < search.limit) {
        json_auto_t *reached = db_row(db, NULL, "SELECT at FROM audit WHERE seq >= ? LIMIT 1", search.before);
        set_time(page, "searched_to", reached);
    }
    return g_steal_pointer(&page);
}

bool audit_export_page(const json_t *page, json_t *query, GString *out)
{
    FOR_JSON(entry, json_object_get(page, "entries")) {
        json_encode_to(out, entry);
        g_string_append_c(out, '\n');
    }
    field_copy(query, page, "before", NULL);
    return json_object_get(page, "before") != NULL;
}
