#include "remote/runner/read/stamp.h"

/* Far enough for an access log's address and user, or the first fields of a JSON line. */
#define STAMP_REACH 400
#define DAY 86400

#define MONTH "(?<mon>Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
#define CLOCK "(?<H>\\d\\d?):(?<M>\\d\\d)(?::(?<S>\\d\\d)(?:[.,]\\d+)?)?"
#define ZONE "(?: ?(?<zone>Z\\b|UTC|GMT|[+-]\\d\\d(?::?\\d\\d)?\\b|[A-Z][a-z]+/[A-Za-z_/-]+))?"
#define KEY "(?i:\\b(?:ts|t|time|timestamp|datetime|date|time_local|time_iso8601)\"?[:=] ?\"?)"

/* A stamp opens the line, or follows a bracket, a level or a key. A date that a message merely quotes does not. */
/* clang-format off */
static const char stamp_syntax[] =
    "(?:^(?:<\\d+>\\d? ?|\\d+:[A-Z] |[A-Z]+:? +|# Time: )?|\\[|" KEY ")(?:"
    "(?<Y>\\d{4})[-/](?<m>\\d\\d)[-/](?<d>\\d\\d)(?:T| +| - )" CLOCK ZONE          /* ISO 8601, nginx, databases */
    "|(?<d>\\d\\d?)[-/ ]" MONTH "[-/ ](?<Y>\\d{4})[: ]" CLOCK ZONE                 /* access logs, PHP, Redis */
    "|(?:[A-Z][a-z]{2} )?" MONTH " +(?<d>\\d\\d?) " CLOCK "(?: (?<Y>20\\d\\d)\\b)?" /* syslog, Apache's errors */
    ")|(?:^|audit\\(|" KEY ")(?<epoch>[12]\\d{9})(?:\\d{3}){0,3}\\b";
/* clang-format on */

static GRegex *stamp_regex(void)
{
    static GRegex *regex;
    static gsize made;
    if (g_once_init_enter(&made)) {
        regex = g_regex_new(stamp_syntax, G_REGEX_RAW | G_REGEX_DUPNAMES | G_REGEX_OPTIMIZE, 0, NULL);
        g_once_init_leave(&made, 1);
    }
    return regex;
}

static gint64 number(const GMatchInfo *match, const char *name)
{
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static gint64 time_in_year(const GMatchInfo *match, GTimeZone *zone, int year)
{
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    g_autofree char *name = g_match_info_fetch_named(match, "mon");
    gint64 month = name && *name ? (strstr(months, name) - months) / 3 + 1 : number(match, "m");
    g_autoptr(GDateTime) time = g_date_time_new(zone, year, month, number(match, "d"), number(match, "H"),
                                                number(match, "M"), MIN(number(match, "S"), 59));
    return time ? g_date_time_to_unix(time) : NO_STAMP;
}

gint64 stamp_of_line(const char *line, size_t size, GTimeZone *zone, gint64 written)
{
    g_autofree char *start = g_strndup(line, MIN(size, STAMP_REACH));
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(stamp_regex(), start, 0, &match))
        return NO_STAMP;
    if (number(match, "epoch"))
        return number(match, "epoch");
    g_autofree char *name = g_match_info_fetch_named(match, "zone");
    g_autoptr(GTimeZone) named =
        name && *name ? g_time_zone_new_identifier(g_str_equal(name, "GMT") ? "Z" : name) : NULL;
    if (number(match, "Y"))
        return time_in_year(match, named ?: zone, number(match, "Y"));

    g_autoptr(GDateTime) latest = g_date_time_new_from_unix_utc(written + DAY);
    int year = latest ? g_date_time_get_year(latest) : 1970;
    gint64 time = time_in_year(match, zone, year);
    return time != NO_STAMP && time <= written + DAY ? time : time_in_year(match, zone, year - 1);
}

/* The seconds in "90s", "-1h30m" or "2 days ago", or -1. */
static gint64 parse_span(const char *text)
{
    static const struct {
        const char *names;
        gint64 seconds;
    } units[] = {
        { " s sec secs second seconds ", 1 }, { " m min mins minute minutes ", 60 },
        { " h hr hrs hour hours ", 3600 },    { " d day days ", DAY },
        { " w week weeks ", 7 * DAY },
    };
    gint64 total = -1;
    for (text += text[0] == '-'; g_ascii_isdigit(*text); text += strspn(text, " ")) {
        char *end = NULL;
        double count = g_ascii_strtod(text, &end);
        end += strspn(end, " ");
        size_t length = strspn(end, G_CSET_a_2_z);
        g_autofree char *word = g_strdup_printf(" %.*s ", (int)length, end);
        size_t unit = 0;
        while (unit < G_N_ELEMENTS(units) && !strstr(units[unit].names, word))
            unit++;
        if (unit == G_N_ELEMENTS(units) || count > G_MAXINT32)
            return -1;
        total = MAX(total, 0) + (gint64)(count * units[unit].seconds);
        text = end + length;
    }
    return !*text || g_str_equal(text, "ago") ? total : -1;
}

/* Spells the short forms out as a stamp. */
static char *spell_out(const char *text, const char *lower, GTimeZone *zone, gint64 now)
{
    bool yesterday = g_str_equal(lower, "yesterday");
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(now - (yesterday ? DAY : 0));
    g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, zone);
    g_autofree char *day = g_strdup_printf("%04d-%02d-%02d", g_date_time_get_year(local), g_date_time_get_month(local),
                                           g_date_time_get_day_of_month(local));
    if (yesterday || g_str_equal(lower, "today"))
        return g_strconcat(day, " 00:00", NULL);
    if (g_regex_match_simple("^\\d\\d?:\\d\\d", text, 0, 0))
        return g_strconcat(day, " ", text, NULL);
    return g_strconcat(text + (text[0] == '@'),
                       g_regex_match_simple("^\\d{4}-\\d\\d-\\d\\d$", text, 0, 0) ? " 00:00" : "", NULL);
}

bool stamp_parse_since(const char *text, GTimeZone *zone, gint64 now, gint64 *ret_time, GError **error)
{
    g_autofree char *given = g_strstrip(g_strdup(text));
    g_autofree char *lower = g_ascii_strdown(given, -1);
    gint64 span = parse_span(lower);
    g_autofree char *stamp = spell_out(given, lower, zone, now);
    gint64 time = span >= 0 ? now - span : stamp_of_line(stamp, strlen(stamp), zone, now);
    if (time == NO_STAMP)
        return fail(error, JISR_ERROR_INVALID,
                    "`since` is not a time. Give one like \"15m\", \"2h\", \"3d\", \"today\", \"14:30\", "
                    "\"2027-01-02\" or \"2027-01-02T14:30:00Z\".");
    *ret_time = time;
    return true;
}
