/* Processes of one name and account make one row, since forty busy PHP workers are one fact. */
#include "remote/runner/host/facts.h"
#include "remote/runner/roster.h"

#include <sys/stat.h>
#include <unistd.h>

#define SHOWN_EACH 5
/* Fields of /proc/PID/stat, counted from the one after the name. */
enum { STATE, USER_TICKS = 11, SYSTEM_TICKS, START_TIME = 19, RESIDENT_PAGES = 21, FIELDS };

typedef struct {
    char name[64];
    int pid;
    unsigned uid;
    gint64 ticks, pages, started;
    /* Of a whole row. */
    gint64 count, blocked, most_ticks;
} Process;

static Process *process_read(int pid)
{
    g_autofree char *text = facts_read("/proc/%d/stat", pid);
    g_autofree char *folder = g_strdup_printf("/proc/%d", pid);
    char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    struct stat status;
    if (!name || !name_end || name_end[1] != ' ' || stat(folder, &status) < 0)
        return NULL;
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", FIELDS + 1);
    if (g_strv_length(fields) <= FIELDS || fields[STATE][0] == 'Z')
        return NULL;
    Process *process = g_new(Process, 1);
    *process = (Process){
        .pid = pid,
        .uid = status.st_uid,
        .ticks = g_ascii_strtoll(fields[USER_TICKS], NULL, 10) + g_ascii_strtoll(fields[SYSTEM_TICKS], NULL, 10),
        .pages = g_ascii_strtoll(fields[RESIDENT_PAGES], NULL, 10),
        .started = g_ascii_strtoll(fields[START_TIME], NULL, 10),
        .blocked = fields[STATE][0] == 'D',
    };
    *name_end = '\0';
    g_strlcpy(process->name, name + 1, sizeof process->name);
    return process;
}

GHashTable *processes_sample(void)
{
    GHashTable *sample = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, g_free);
    g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        Process *process = g_ascii_isdigit(*name) ? process_read((int)g_ascii_strtoll(name, NULL, 10)) : NULL;
        if (process)
            g_hash_table_replace(sample, &process->pid, process);
    }
    return sample;
}

static gboolean is_named(void *pid G_GNUC_UNUSED, void *process, void *name)
{
    return g_str_equal(((Process *)process)->name, name);
}

bool processes_include(GHashTable *sample, const char *name)
{
    return g_hash_table_find(sample, is_named, (char *)name) != NULL;
}

static void add_to_group(GHashTable *groups, const Process *process, const Process *earlier)
{
    g_autofree char *key = g_strdup_printf("%u %s", process->uid, process->name);
    Process *group = g_hash_table_lookup(groups, key);
    if (!group) {
        group = g_new(Process, 1);
        *group = (Process){ .uid = process->uid, .most_ticks = -1 };
        g_strlcpy(group->name, process->name, sizeof group->name);
        g_hash_table_insert(groups, g_steal_pointer(&key), group);
    }
    gint64 ticks = process->ticks - (earlier && earlier->started == process->started ? earlier->ticks : 0);
    group->count++;
    group->ticks += ticks;
    group->pages += process->pages;
    group->blocked += process->blocked;
    if (ticks > group->most_ticks) {
        group->most_ticks = ticks;
        group->pid = process->pid;
    }
}

static int by_memory(const void *a, const void *b)
{
    const Process *first = a, *second = b;
    return (first->pages < second->pages) - (first->pages > second->pages);
}

static int by_work(const void *a, const void *b)
{
    const Process *first = a, *second = b;
    gint64 lead = first->ticks != second->ticks ? first->ticks - second->ticks : first->blocked - second->blocked;
    return (lead < 0) - (lead > 0);
}

static json_t *describe(const Process *group, const GArray *users, double seconds)
{
    json_t *row = json_object();
    field_set_text(row, "name", group->name);
    facts_set_user(row, users, group->uid);
    field_set_int(row, "count", group->count);
    field_set_int(row, "cpu_pct", (gint64)((double)group->ticks * 100 / (double)sysconf(_SC_CLK_TCK) / seconds));
    field_set_int(row, "memory_mb", group->pages * sysconf(_SC_PAGESIZE) >> 20);
    field_set_int(row, "pid", group->pid);
    if (group->blocked)
        field_set_int(row, "blocked", group->blocked);
    return row;
}

json_t *processes_top(GHashTable *before, GHashTable *after, double seconds)
{
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GList) all = g_hash_table_get_values(after);
    for (const GList *item = all; item; item = item->next)
        add_to_group(groups, item->data, g_hash_table_lookup(before, &((Process *)item->data)->pid));

    json_t *rows = json_array();
    g_autoptr(GArray) users = roster_read(ROSTER_USERS);
    g_autoptr(GList) rest = g_list_sort(g_hash_table_get_values(groups), by_work);
    for (int i = 0; i < SHOWN_EACH && rest && by_work(rest->data, &(Process){ 0 }) < 0; i++) {
        json_array_append_new(rows, describe(rest->data, users, seconds));
        rest = g_list_delete_link(rest, rest);
    }
    rest = g_list_sort(rest, by_memory);
    for (int i = 0; i < SHOWN_EACH && rest; i++) {
        json_array_append_new(rows, describe(rest->data, users, seconds));
        rest = g_list_delete_link(rest, rest);
    }
    return rows;
}
