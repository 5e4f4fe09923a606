#include "gateway/tools/host/problems.h"

#include "base/clock.h"
#include "gateway/tools/host/probes.h"

#define FULL_PCT 90
#define MEMORY_LOW_PCT 10
#define LOAD_PER_CORE 2
#define CERTIFICATE_DAYS 14
#define CLOCK_SKEW_S 60
#define SENTENCE_LIMIT 400
#define PROBLEMS_MAX 30

G_GNUC_PRINTF(2, 3) static void say(json_t *problems, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *whole = g_strdup_vprintf(format, args);
    va_end(args);
    /* Between words, so that no secret is cut into a part that masking would miss. */
    if (strlen(g_strdelimit(whole, "\r\n", ' ')) > SENTENCE_LIMIT)
        *((char *)memrchr(whole, ' ', SENTENCE_LIMIT) ?: whole) = '\0';
    if (json_array_size(problems) < PROBLEMS_MAX)
        json_array_append_new(problems, json_from_bytes(whole, strlen(whole)));
}

static const json_t *part(const json_t *found, const char *probe, const char *key)
{
    return json_object_get(json_object_get(found, probe), key);
}

bool host_is_silent(const json_t *found)
{
    return part(found, "facts", "error") && part(found, "sandbox", "error");
}

static void judge_sites(json_t *problems, const json_t *found)
{
    FOR_JSON(site, json_object_get(found, "sites")) {
        const char *url = field_text(site, "url");
        int status = (int)field_int(site, "status", 0);
        int days = (int)field_int(site, "certificate_days", CERTIFICATE_DAYS);
        if (field_text(site, "certificate_problem"))
            say(problems, "The certificate of %s does not verify: %s", url, field_text(site, "certificate_problem"));
        else if (field_text(site, "error"))
            say(problems, "%s is down. %s", url, field_text(site, "error"));
        else if (days < CERTIFICATE_DAYS)
            say(problems, "The certificate of %s expires in %d days.", url, days);
        if (status >= 400 && status != 401)
            say(problems, "%s answers %d.", url, status);
    }
}

static void judge_disks(json_t *problems, const json_t *found)
{
    FOR_JSON(disk, part(found, "facts", "disks")) {
        const char *mount = field_text_or(disk, "mount", "?");
        if (field_flag(disk, "stuck"))
            say(problems, "The mount %s does not answer. Whatever touches it will hang.", mount);
        if (field_flag(disk, "read_only") && g_str_equal(mount, "/"))
            say(problems, "/ is mounted read-only.");
        if (field_flag(disk, "read_only"))
            continue;
        if (field_int(disk, "used_pct", 0) >= FULL_PCT)
            say(problems, "%s is %d%% full.", mount, (int)field_int(disk, "used_pct", 0));
        if (field_int(disk, "inodes_pct", 0) >= FULL_PCT)
            say(problems, "%s has used %d%% of its inodes.", mount, (int)field_int(disk, "inodes_pct", 0));
    }
}

/* A probe whose subject is missing, or beyond this account, has found nothing wrong. */
static void judge_probes(json_t *problems, const json_t *found)
{
    const struct {
        const char *name, *subject;
        const char *const *excuses;
    } probes[] = {
        { "database", "The database", WORDS("unsupported") },
        { "project", "The working folder", WORDS(NULL) },
        { "facts", "The system's figures", WORDS(NULL) },
        { "units", "systemd", WORDS("unsupported", "refused") },
        { "containers", "Docker", WORDS("unsupported", "refused") },
        /* Frameworks ship with Redis settings that most sites never use. */
        { "redis", "Redis", WORDS("unsupported", "unreachable") },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
        const json_t *probe = json_object_get(found, probes[i].name);
        if (field_is(probe, "code", "timeout"))
            say(problems, "%s did not answer in time.", probes[i].subject);
        else if (field_text(probe, "code") && !g_strv_contains(probes[i].excuses, field_text(probe, "code")))
            say(problems, "%s: %s", probes[i].subject, field_text(probe, "error"));
    }
}

static void judge_services(json_t *problems, const json_t *found)
{
    FOR_JSON(unit, part(found, "units", "units"))
        if (field_is(unit, "state", "failed") || field_is(unit, "sub_state", "auto-restart"))
            say(problems, "The unit %s %s.", field_text_or(unit, "unit", "?"),
                field_is(unit, "state", "failed") ? "has failed" : "keeps restarting");
    FOR_JSON(container, part(found, "containers", "containers")) {
        const char *status = field_text_or(container, "status", "");
        bool crashed = field_is(container, "state", "exited") && !strstr(status, "(0)") && !strstr(status, "(143)") &&
                       !strstr(status, "weeks ago") && !strstr(status, "months ago") && !strstr(status, "years ago");
        if (crashed || field_is(container, "state", "restarting") || field_is(container, "state", "dead") ||
            strstr(status, "(unhealthy)"))
            say(problems, "The container %s: %s.", field_text_or(container, "container", "?"), status);
    }
    if (field_is(json_object_get(found, "facts"), "nginx", "stopped"))
        say(problems, "nginx is installed but does not run.");
    if (json_is_false(part(found, "nginx", "ok")))
        say(problems, "nginx's configuration is invalid: %s",
            field_text_or(json_object_get(found, "nginx"), "output", ""));
}

static void judge_system(json_t *problems, const json_t *found)
{
    const json_t *facts = json_object_get(found, "facts"), *memory = json_object_get(facts, "memory_mb");
    int total = (int)field_int(memory, "total", 0), available = (int)field_int(memory, "available", total);
    if ((double)available * 100 < (double)total * MEMORY_LOW_PCT)
        say(problems, "Only %d of %d MB of memory are available.", available, total);
    double load = g_ascii_strtod(field_text_or(facts, "load", "0"), NULL);
    if (load > (double)field_int(facts, "cores", 1) * LOAD_PER_CORE)
        say(problems, "The load is %.1f, on %d cores.", load, (int)field_int(facts, "cores", 1));
    double skew = ABS((double)field_int(facts, "now", clock_now()) - (double)clock_now()) / 1000;
    if (skew > CLOCK_SKEW_S)
        say(problems, "The host's clock is %.0f s away from the gateway's.", skew);
    if (json_is_false(part(found, "sandbox", "available")))
        say(problems, "The sandbox does not work, so commands and git are refused. %s",
            field_text_or(json_object_get(found, "sandbox"), "reason", ""));
}

json_t *problems_of(const json_t *found)
{
    json_t *problems = json_array();
    bool silent = host_is_silent(found);
    if (silent)
        say(problems, "The host does not answer. %s", json_string_value(part(found, "facts", "error")));
    judge_sites(problems, found);
    if (silent)
        return problems;
    judge_disks(problems, found);
    judge_probes(problems, found);
    judge_services(problems, found);
    judge_system(problems, found);
    return problems;
}
