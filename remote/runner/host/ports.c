#include "remote/runner/host/facts.h"
#include "remote/runner/host/sockets.h"
#include "remote/runner/roster.h"

/* systemd also holds each socket that it opened for a service, so it is the owner only if no other is found. */
static void claim_sockets(const char *pid, json_t *unowned, const Deadline *deadline)
{
    g_autofree char *folder = g_strdup_printf("/proc/%s/fd", pid);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && deadline_check(deadline, NULL) && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *link = g_file_read_link(path, NULL);
        json_t *row = link ? json_object_get(unowned, link) : NULL;
        if (!row)
            continue;
        g_autofree char *process = facts_read("/proc/%s/comm", pid);
        field_set_text(row, "process", g_strchomp(process));
        field_set_int(row, "pid", g_ascii_strtoll(pid, NULL, 10));
        if (!g_str_equal(pid, "1"))
            json_object_del(unowned, link);
    }
}

static int by_port(const void *a, const void *b)
{
    return (int)(field_int(*(json_t *const *)a, "port", 0) - field_int(*(json_t *const *)b, "port", 0));
}

/* One row for a port's IPv4 and IPv6 sockets, and for those that workers share. */
static json_t *merge(const json_t *sockets)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    FOR_JSON(row, sockets)
        g_ptr_array_add(sorted, row);
    g_ptr_array_sort(sorted, by_port);
    json_t *rows = json_array(), *last = NULL;
    for (guint i = 0; i < sorted->len; i++) {
        json_t *row = sorted->pdata[i];
        if (!last || by_port(&last, &row) || g_strcmp0(field_text(last, "process"), field_text(row, "process"))) {
            json_array_append(rows, last = row);
            continue;
        }
        g_auto(GStrv) known = g_strsplit(field_text(last, "address"), " ", -1);
        if (!g_strv_contains((const char *const *)known, field_text(row, "address")))
            field_set_format(last, "address", "%s %s", field_text(last, "address"), field_text(row, "address"));
    }
    return rows;
}

json_t *ports_listening(const Deadline *deadline)
{
    json_auto_t *sockets = json_array();
    json_auto_t *unowned = sockets_listening(0);
    g_autoptr(GArray) users = roster_read(ROSTER_USERS);
    const char *link;
    json_t *row;
    json_object_foreach(unowned, link, row) {
        facts_set_user(row, users, (unsigned)field_int(row, "uid", 0));
        json_object_del(row, "uid");
        json_array_append(sockets, row);
    }
    g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
    for (const char *name; listing && json_object_size(unowned) && (name = g_dir_read_name(listing));)
        if (g_ascii_isdigit(*name))
            claim_sockets(name, unowned, deadline);
    return merge(sockets);
}
