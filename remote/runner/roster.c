#include "remote/runner/roster.h"

#include "base/fd.h"

#include <fcntl.h>

#define ROSTER_BYTES_MAX ((size_t)16 << 20)

enum { FIELD_NAME, FIELD_ID = 2, FIELD_GROUP = 3, FIELD_MEMBERS = 3, FIELD_HOME = 5 };

bool roster_parse_id(const char *text, unsigned *ret_id)
{
    guint64 id = 0;
    bool parsed = text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, &id, NULL);
    if (parsed)
        *ret_id = id;
    return parsed;
}

static void entry_clear(void *entry)
{
    g_strfreev(((RosterEntry *)entry)->fields);
}

static void add_line(GArray *roster, const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, ":", -1);
    guint count = g_strv_length(fields);
    RosterEntry entry = { fields[FIELD_NAME] };
    if (*line == '#' || count <= FIELD_GROUP || !roster_parse_id(fields[FIELD_ID], &entry.id))
        return;
    entry.primary_group = fields[FIELD_GROUP];
    entry.members = fields[FIELD_MEMBERS];
    entry.home = count > FIELD_HOME ? fields[FIELD_HOME] : "/";
    entry.fields = g_steal_pointer(&fields);
    g_array_append_val(roster, entry);
}

GArray *roster_read(const char *file)
{
    GArray *roster = g_array_new(false, false, sizeof(RosterEntry));
    g_array_set_clear_func(roster, entry_clear);
    auto_fd int fd = open(file, O_RDONLY | O_CLOEXEC);
    g_autoptr(GBytes) text = fd < 0 ? NULL : fd_read_all(fd, ROSTER_BYTES_MAX);
    g_auto(GStrv) lines = g_strsplit_set((text ? g_bytes_get_data(text, NULL) : NULL) ?: "", "\n", -1);
    for (char **line = lines; *line; line++)
        add_line(roster, g_strchug(*line));
    return roster;
}

const RosterEntry *roster_by_name(const GArray *roster, const char *name)
{
    for (guint i = 0; i < roster->len; i++)
        if (g_str_equal(g_array_index(roster, RosterEntry, i).name, name))
            return &g_array_index(roster, RosterEntry, i);
    return NULL;
}

const RosterEntry *roster_by_id(const GArray *roster, unsigned id)
{
    for (guint i = 0; i < roster->len; i++)
        if (g_array_index(roster, RosterEntry, i).id == id)
            return &g_array_index(roster, RosterEntry, i);
    return NULL;
}

char *roster_label(const GArray *roster, unsigned id)
{
    const RosterEntry *entry = roster_by_id(roster, id);
    return entry ? g_strdup(entry->name) : g_strdup_printf("%u", id);
}
