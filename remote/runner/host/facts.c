#include "remote/runner/host/facts.h"

#include "base/fd.h"
#include "remote/runner/access/rules.h"
#include "remote/runner/process/command.h"
#include "remote/runner/roster.h"
#include "remote/runner/setup/setup.h"

#include <fcntl.h>
#include <time.h>

#define FILE_LIMIT ((size_t)1 << 20)
/* Processor time is counted in hundredths of a second, so this tells use to the nearest 5%. */
#define SAMPLE_MS 200
#define OWNERS_SECONDS 1

char *facts_read(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *path = g_strdup_vprintf(format, args);
    va_end(args);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GBytes) content = fd >= 0 ? fd_read_all(fd, FILE_LIMIT) : NULL;
    return g_strdup(content && g_bytes_get_size(content) ? g_bytes_get_data(content, NULL) : "");
}

void facts_set_user(json_t *row, const GArray *users, unsigned uid)
{
    g_autofree char *label = roster_label(users, uid);
    field_set_text(row, "user", label);
}

static json_t *memory(void)
{
    static const char *const wanted[][2] = {
        { "total", "MemTotal:" },
        { "available", "MemAvailable:" },
        { "swap_total", "SwapTotal:" },
        { "swap_free", "SwapFree:" },
    };
    g_autofree char *text = facts_read("/proc/meminfo");
    json_t *sizes = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        const char *line = strstr(text, wanted[i][1]);
        if (line)
            field_set_int(sizes, wanted[i][0], g_ascii_strtoll(line + strlen(wanted[i][1]), NULL, 10) / 1024);
    }
    return sizes;
}

static void add_time(json_t *facts)
{
    g_autofree char *link = g_file_read_link("/etc/localtime", NULL);
    const char *zone = link ? strstr(link, "zoneinfo/") : NULL;
    struct tm local = { 0 };
    localtime_r(&(time_t){ time(NULL) }, &local);
    field_set_int(facts, "now", clock_now());
    field_set_text(facts, "zone", zone ? zone + strlen("zoneinfo/") : local.tm_zone);
    field_set_int(facts, "utc_offset", local.tm_gmtoff);
}

static void add_system(json_t *facts)
{
    g_autofree char *os = g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME);
    g_autofree char *uptime = facts_read("/proc/uptime");
    g_autofree char *averages = facts_read("/proc/loadavg");
    char *end = averages;
    for (int i = 0; i < 3; i++)
        g_ascii_strtod(end, &end);
    *end = '\0';
    field_set_text(facts, "os", os);
    field_set_int(facts, "uptime_s", g_ascii_strtoll(uptime, NULL, 10));
    field_set_int(facts, "cores", g_get_num_processors());
    field_set_text(facts, "load", averages);
    json_object_set_new(facts, "memory_mb", memory());
    field_set_flag(facts, "reboot_required", g_file_test("/run/reboot-required", G_FILE_TEST_EXISTS));
}

static json_t *host_facts(Request *request, GError **error G_GNUC_UNUSED)
{
    json_t *facts = json_object();
    gint64 started = g_get_monotonic_time();
    g_autoptr(GHashTable) before = processes_sample();
    Disks *disks = disks_start();
    add_system(facts);
    Deadline patience = deadline_from(&request->deadline, OWNERS_SECONDS);
    json_object_set_new(facts, "ports", ports_listening(&patience));
    json_object_set_new(facts, "disks", disks_finish(disks));

    g_usleep(MAX(started + SAMPLE_MS * G_TIME_SPAN_MILLISECOND - g_get_monotonic_time(), 0));
    double seconds = (double)(g_get_monotonic_time() - started) / G_USEC_PER_SEC;
    g_autoptr(GHashTable) after = processes_sample();
    json_object_set_new(facts, "processes", processes_top(before, after, seconds));
    g_autofree char *nginx = command_find(request->runner, "nginx");
    field_set_text(facts, "nginx", processes_include(after, "nginx") ? "running" : nginx ? "stopped" : NULL);
    add_time(facts);
    return facts;
}

static json_t *host_project(Request *request, GError **error)
{
    g_autoptr(View) view = view_open(request->runner->rules, error);
    if (!view)
        return NULL;
    if (!g_file_test(view_cwd(view), G_FILE_TEST_IS_DIR))
        return fail_null(error, JISR_ERROR_FAILED, "The working folder %s is missing.", view_cwd(view));
    g_autofree char *git = g_build_filename(view_cwd(view), ".git", NULL);
    json_t *project = json_object();
    field_set_text(project, "cwd", view_cwd(view));
    field_set_text(project, "kind", project_kind(view_cwd(view)));
    field_set_flag(project, "git", g_file_test(git, G_FILE_TEST_EXISTS));
    return project;
}

const Op host_ops[] = {
    { "host_facts", host_facts },
    { "host_project", host_project },
    { 0 },
};
