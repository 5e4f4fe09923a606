#include "remote/runner/read/stamp.h"

/* 2027-01-02T10:20:30Z, which is 12:20:30 in the zone of these tests. */
#define MOMENT 1798885230
#define DAY 86400

static void test_lines(void)
{
    static const struct {
        const char *line;
        gint64 time;
    } cases[] = {
        { "2027-01-02T10:20:30.123456Z 0 [Note] mysqld: ready", MOMENT },
        { "2027-01-02T11:20:30.5+01:00 web sshd[1]: Accepted", MOMENT },
        { "2027-01-02 10:20:30.123 UTC [77] LOG:  checkpoint", MOMENT },
        { "2027-01-02 12:20:30,123 fail2ban.filter [1]: INFO", MOMENT },
        { "2027-01-02  9:20:30 0 [Note] InnoDB", MOMENT - 3 * 3600 },
        { "[2027-01-02 12:20:30] production.ERROR: x", MOMENT },
        { "2027/01/02 12:20:30 [error] 7#7: open() failed", MOMENT },
        { "192.0.2.1 - - [02/Jan/2027:05:20:30 -0500] \"GET / HTTP/1.1\" 200", MOMENT },
        { "[02-Jan-2027 10:20:30 UTC] PHP Warning", MOMENT },
        { "[02-Jan-2027 12:20:30] NOTICE: fpm is running", MOMENT },
        { "[Sat Jan 02 12:20:30.123456 2027] [core:error]", MOMENT },
        { "512:M 02 Jan 2027 12:20:30.001 * Ready", MOMENT },
        { "Jan  2 12:20:30 web cron[1]: x", MOMENT },
        { "Dec 31 12:20:30 web cron[1]: last year", MOMENT - 2 * DAY },
        { "I, [2027-01-02T12:20:30.1 #1]  INFO -- : Started", MOMENT },
        { "INFO 2027-01-02 12:20:30,1 views", MOMENT },
        { "{\"log\":\"x\\n\",\"stream\":\"stdout\",\"time\":\"2027-01-02T10:20:30.1Z\"}", MOMENT },
        { "{\"level\":30,\"time\":1798885230123}", MOMENT },
        { "{\"level\":\"info\",\"ts\":1798885230.12}", MOMENT },
        { "time=\"2027-01-02T10:20:30Z\" level=info", MOMENT },
        { "type=LOGIN msg=audit(1798885230.123:45): pid=1", MOMENT },
        { "#3 where created_at > '2020-01-01 00:00:00'", NO_STAMP },
        { "2027-13-45 12:20:30 no such day", NO_STAMP },
        { "\xE9 plain", NO_STAMP },
        { "", NO_STAMP },
    };
    g_autoptr(GTimeZone) zone = g_time_zone_new_offset(7200);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (stamp_of_line(cases[i].line, strlen(cases[i].line), zone, MOMENT) != cases[i].time)
            g_test_fail_printf("Misread: %s", cases[i].line);
}

static void test_since(void)
{
    static const struct {
        const char *text;
        gint64 ago; /* -1 for a refusal */
    } cases[] = {
        { "90s", 90 },
        { "15m", 900 },
        { "-1h30m", 5400 },
        { " 2 Hours ago ", 7200 },
        { "1.5d", 129600 },
        { "Today", 44430 },
        { "yesterday", 44430 + DAY },
        { "12:20", 30 },
        { "2027-01-02", 44430 },
        { "2027-01-02 12:00", 1230 },
        { "2027-01-02T10:00:00Z", 1230 },
        { "@1798885200", 30 },
        { "15", -1 },
        { "3 months", -1 },
        { "01/02/2027", -1 },
        { "1e99d", -1 },
        { "soon", -1 },
    };
    g_autoptr(GTimeZone) zone = g_time_zone_new_offset(7200);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        gint64 time = MOMENT + 1;
        stamp_parse_since(cases[i].text, zone, MOMENT, &time, NULL);
        if (MOMENT - time != cases[i].ago)
            g_test_fail_printf("Misread: %s", cases[i].text);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/log-stamps/lines", test_lines);
    g_test_add_func("/log-stamps/since", test_since);
    return g_test_run();
}
