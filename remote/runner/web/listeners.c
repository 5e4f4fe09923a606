/* Asks the kernel who holds a port. A URL in a job's output proves nothing, since any command can print one. */
#include "base/fd.h"
#include "remote/runner/host/sockets.h"
#include "remote/runner/job/folder.h"
#include "remote/runner/process/tree.h"
#include "remote/runner/web/web.h"

#include <stdlib.h>
#include <sys/stat.h>

static void add_control(GHashTable *controls, const Runner *runner, const char *job_id)
{
    g_autofree char *path = job_folder_path(runner, job_id);
    auto_fd int folder = path ? job_folder_open(path) : -1;
    auto_fd int control = folder < 0 ? -1 : job_folder_control(folder);
    struct stat status;
    if (control >= 0 && fstat(control, &status) == 0)
        g_hash_table_add(controls, file_identity(&status));
}

/* A job's keeper is the one process that has its FIFO open for reading, which shows in the mode of the link. */
static bool is_keepers(GHashTable *controls, const char *link)
{
    struct stat status;
    if (lstat(link, &status) < 0 || !(status.st_mode & S_IRUSR) || stat(link, &status) < 0)
        return false;
    g_autofree char *identity = file_identity(&status);
    return g_hash_table_contains(controls, identity);
}

typedef struct {
    const json_t *sockets;
    GHashTable *controls;
    json_t *keepers; /* process ids */
    json_t *holders; /* of {"pid", "address"} */
} Search;

static void search_process(const Search *search, pid_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *link = g_build_filename(folder, name, NULL);
        g_autofree char *target = g_file_read_link(link, NULL) ?: g_strdup("");
        const char *address = field_text(json_object_get(search->sockets, target), "address");
        if (address)
            json_array_append_new(search->holders, json_pack("{s:i, s:s}", "pid", pid, "address", address));
        else if (g_str_has_suffix(target, "/control") && is_keepers(search->controls, link))
            json_array_append_new(search->keepers, json_integer(pid));
    }
}

json_t *op_web_listeners(Request *request, G_GNUC_UNUSED GError **error)
{
    json_auto_t *sockets = sockets_listening((unsigned)field_int(request->args, "port", -1));
    g_autoptr(GHashTable) controls = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_JSON(job, json_object_get(request->args, "jobs"))
        add_control(controls, request->runner, field_text_or(job, "job_id", ""));

    json_auto_t *keepers = json_array();
    json_auto_t *holders = json_array();
    g_autoptr(GDir) processes = json_object_size(sockets) ? g_dir_open("/proc", 0, NULL) : NULL;
    for (const char *name; processes && (name = g_dir_read_name(processes));)
        if (g_ascii_isdigit(*name))
            search_process(&(Search){ sockets, controls, keepers, holders }, (pid_t)strtol(name, NULL, 10));

    json_t *addresses = json_array();
    FOR_JSON(holder, holders)
        FOR_JSON(keeper, keepers)
            if (tree_of_holds((pid_t)json_integer_value(keeper), (pid_t)field_int(holder, "pid", 0)))
                json_add_once(addresses, field_text(holder, "address"));
    return json_pack("{s:o}", "addresses", addresses);
}
