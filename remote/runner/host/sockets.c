#include "remote/runner/host/sockets.h"

#include <arpa/inet.h>
#include <stdio.h>

#define SOCKETS_MAX 2000
#define LISTENING "0A"
/* Columns of /proc/net/tcp. */
enum { LOCAL = 1, STATE = 3, UID = 7, INODE = 9, COLUMNS };

/* The kernel prints an address as 32-bit words in the machine's own byte order. */
static json_t *describe(char **columns)
{
    const char *hex = columns[LOCAL];
    size_t digits = strcspn(hex, ":");
    guint32 words[4] = { 0 };
    for (size_t i = 0; i < MIN(digits / 8, G_N_ELEMENTS(words)); i++) {
        g_autofree char *word = g_strndup(hex + i * 8, 8);
        words[i] = (guint32)g_ascii_strtoull(word, NULL, 16);
    }
    char address[INET6_ADDRSTRLEN] = "";
    inet_ntop(digits == 8 ? AF_INET : AF_INET6, words, address, sizeof address);
    json_t *row = json_object();
    field_set_int(row, "port", g_ascii_strtoll(hex + digits + (hex[digits] != '\0'), NULL, 16));
    field_set_text(row, "address", address);
    field_set_int(row, "uid", g_ascii_strtoll(columns[UID], NULL, 10));
    return row;
}

/* Listeners come first, so the connections of a busy server need not be read. */
static void read_table(const char *path, json_t *sockets, unsigned port)
{
    FILE *table = fopen(path, "re");
    if (!table)
        return;
    char line[512];
    for (bool heading = true; json_object_size(sockets) < SOCKETS_MAX && fgets(line, sizeof line, table);
         heading = false) {
        char *columns[COLUMNS], *rest = NULL;
        for (int i = 0; i < COLUMNS; i++)
            columns[i] = strtok_r(i ? NULL : line, " ", &rest);
        if (heading)
            continue;
        if (!columns[INODE] || !g_str_equal(columns[STATE], LISTENING))
            break;
        json_auto_t *row = describe(columns);
        g_autofree char *link = g_strdup_printf("socket:[%s]", columns[INODE]);
        if (!port || field_int(row, "port", 0) == port)
            json_object_set(sockets, link, row);
    }
    (void)fclose(table);
}

json_t *sockets_listening(unsigned port)
{
    json_t *sockets = json_object();
    read_table("/proc/net/tcp", sockets, port);
    read_table("/proc/net/tcp6", sockets, port);
    return sockets;
}
