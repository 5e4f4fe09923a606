#include "remote/runner/sandbox/sight.h"
#include "base/fd.h"
#include "remote/runner/sandbox/landlock.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>

#define PATIENCE_SECONDS 300
#define FOLDERS 600
G_STATIC_ASSERT(FOLDERS > SURVEY_BULK_WATCH_LIMIT);

typedef struct {
    int ruleset;
    const char *root, *name;
} Trial;

static void *try_confined(void *data)
{
    const Trial *trial = data;
    g_assert_true(landlock_enter(trial->ruleset, NULL));
    unsigned count = 0;
    for (int folder = 1; folder <= FOLDERS; folder++) {
        g_autofree char *path = g_strdup_printf("%s/vendor/%d/%s", trial->root, folder, trial->name);
        auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
        count += fd >= 0;
    }
    return GUINT_TO_POINTER(count);
}

/* In how many of the folders a command could now read the file `name`. */
static unsigned count_readable(Sight *sight, Rules *rules, const char *root, const char *name)
{
    g_autoptr(View) view = view_open(rules, NULL);
    Deadline deadline = deadline_in(PATIENCE_SECONDS);
    gint64 version = 0;
    auto_fd int ruleset = sight_shared(sight, view, &deadline, &version, NULL);
    g_assert_cmpint(ruleset, >=, 0);
    return GPOINTER_TO_UINT(g_thread_join(g_thread_new("trial", try_confined, &(Trial){ ruleset, root, name })));
}

static void shell(const char *folder, const char *script)
{
    const char *argv[] = { "sh", "-ec", script, NULL };
    int status = -1;
    g_spawn_sync(folder, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status, NULL);
    g_assert_cmpint(status, ==, 0);
}

/* A survey opens the folder to list it, and no call is made meanwhile. */
static void await_scan(const char *folder)
{
    auto_fd int inotify = inotify_init1(IN_CLOEXEC);
    g_assert_cmpint(inotify_add_watch(inotify, folder, IN_OPEN), >=, 0);
    g_assert_cmpint(poll(&(struct pollfd){ inotify, POLLIN }, 1, PATIENCE_SECONDS * 1000), ==, 1);
}

static void count_eviction(void *count)
{
    g_atomic_int_inc((int *)count);
}

static void test_renewal(void)
{
    if (landlock_abi() == 0) {
        g_test_skip("cannot run here: the kernel has no Landlock");
        return;
    }
    g_autofree char *made = g_dir_make_tmp("jisr-sight-XXXXXX", NULL);
    g_autofree char *root = realpath(made, NULL);
    shell(root, "seq -f vendor/%g " G_STRINGIFY(
                    FOLDERS) " >list && xargs mkdir -p <list && sed s,$,/index.php, list | xargs touch");
    json_auto_t *hello = json_pack("{s:[s]}", "roots", root);
    Rules *rules = rules_new(hello, NULL, NULL);
    int evictions = 0;
    Sight *sight = sight_new(rules, region_settings(hello, (const char *const[]){ NULL }, 0),
                             (Eviction){ count_eviction, &evictions });

    g_assert_cmpuint(count_readable(sight, rules, root, "index.php"), ==, FOLDERS);
    shell(root, "sed s,$,/auth.json, list | xargs touch");
    await_scan(root);
    for (Deadline deadline = deadline_in(PATIENCE_SECONDS); count_readable(sight, rules, root, "auth.json") > 0;)
        g_assert_true(deadline_check(&deadline, NULL));
    g_assert_cmpuint(count_readable(sight, rules, root, "index.php"), ==, FOLDERS);
    for (Deadline deadline = deadline_in(PATIENCE_SECONDS); g_atomic_int_get(&evictions) == 0; g_usleep(1000))
        g_assert_true(deadline_check(&deadline, NULL));

    sight_free(sight);
    rules_free(rules);
    shell(root, "rm -rf \"$PWD\"");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sight/an unwatched tree is scanned again between commands", test_renewal);
    return g_test_run();
}
