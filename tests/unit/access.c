#include "base/fd.h"
#include "remote/runner/access/place.h"
#include "remote/runner/access/walk.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* A release layout under DIR/site, beside things that are not the site's. */
static const char site[] =
    "mkdir -p outside/deep site/store site/shared/storage/private site/shared/storage/framework/sessions && "
    "echo x >outside/file && cd site && echo x | tee shared/live.conf shared/storage/private/a shared/storage/b "
    "shared/storage/framework/sessions/s shared/.env store/object >/dev/null && "
    "for r in releases/1 releases/2; do mkdir -p $r/config $r/.git $r/bootstrap/cache && (cd $r && "
    "touch index.php .env.example config/app.php config/secrets.yml .git/HEAD bootstrap/cache/config.php "
    "WP-CONFIG.PHP tls.pem public.pem id_rsa id_rsa.pub && ln -s ../../shared/live.conf .env && "
    "ln -s ../../shared/storage storage && ln -s ../../shared/.env innocent && ln -s ../../../outside out && "
    "ln -s nowhere dangling && ln -s ../../../outside/new dangling-out && ln -s loop loop && mkfifo pipe); done && "
    "ln -s releases/1 current && printf '/storage/private/\\n' >.jisrignore";

typedef struct {
    char *dir;
    Rules *rules;
} Site;

static void shell(const Site *fixture, const char *script)
{
    const char *argv[] = { "sh", "-ec", script, NULL };
    int status = -1;
    g_spawn_sync(fixture->dir, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status, NULL);
    g_assert_cmpint(status, ==, 0);
}

static void set_up(Site *fixture, G_GNUC_UNUSED const void *data)
{
    g_autofree char *made = g_dir_make_tmp("jisr-access-XXXXXX", NULL);
    fixture->dir = realpath(made, NULL);
    shell(fixture, site);
    g_autofree char *root = g_build_filename(fixture->dir, "site", NULL);
    g_autofree char *store = g_build_filename(root, "store", NULL);
    json_auto_t *hello = json_pack("{s:[s], s:s, s:[ss], s:[ss]}", "roots", root, "cwd", "current", "hide",
                                   "config/secrets.yml", "table:index.php", "show", "public.pem", "object");
    fixture->rules = rules_new(hello, store, NULL);
}

static void tear_down(Site *fixture, G_GNUC_UNUSED const void *data)
{
    rules_free(fixture->rules);
    shell(fixture, "rm -rf \"$PWD\"");
    free(fixture->dir);
}

/* Asserts the error's word, or the place's path from the site's folder. */
static void expect_with(const Site *fixture, const Permit *permit, const char *path, PlaceFlags flags,
                        const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(View) view = view_open(fixture->rules, &error);
    g_autoptr(Place) place = !view    ? NULL
                             : permit ? place_find_writable(view, permit, path, flags, &error)
                                      : place_find(view, path, flags, &error);
    const char *got = place ? place->path : error_word(error);
    if (g_str_has_prefix(got, fixture->dir))
        got += strlen(fixture->dir) + 1;
    if (!g_str_equal(got, expected))
        g_test_fail_printf("%s gave %s, not %s", path, got, expected);
}

static void expect(const Site *fixture, const char *path, const char *expected)
{
    expect_with(fixture, NULL, path, 0, expected);
}

static void test_paths(Site *fixture, G_GNUC_UNUSED const void *data)
{
    static const struct {
        const char *path, *expected;
        PlaceFlags flags;
    } cases[] = {
        { "index.php", "site/releases/1/index.php" },
        { ".", "site/releases/1" },
        { "config/../config//./app.php", "site/releases/1/config/app.php" },
        { "config/..", "site/releases/1" },
        { "storage/../storage/b", "site/shared/storage/b" },
        { "/../../etc/passwd", "/etc/passwd" },
        { "", "invalid" },
        { "loop", "invalid" },
        { "missing", "not_found" },
        { "index.php/x", "not_found", PLACE_MISSING_FOLDERS },
        { "dangling", "not_found" },
        { "dangling", "site/releases/1/nowhere", PLACE_MISSING },
        { "dangling", "site/releases/1/dangling", PLACE_KEEP_LINK },
        { "a/b/c", "not_found", PLACE_MISSING },
        { "a/b/c", "site/releases/1/a/b/c", PLACE_MISSING_FOLDERS },
        { "a/../out/new", "not_found", PLACE_MISSING_FOLDERS },

        { "/", "outside_roots" },
        { "/dev/null", "outside_roots" },
        { "../../../outside/file", "outside_roots" },
        { "../../../outside/missing", "outside_roots" },
        { "../../../outside/deep/../../site/current", "outside_roots" },
        { "../../../outside/none/../../site/current", "outside_roots" },
        { "../../../site-two/file", "outside_roots" },
        { "out/file", "outside_roots" },
        { "dangling-out", "outside_roots", PLACE_MISSING },

        { ".env", "hidden" },
        { ".env.missing", "hidden" },
        { ".env", "site/shared/live.conf", PLACE_HIDDEN },
        { ".env.example", "site/releases/1/.env.example" },
        { "../../shared/live.conf", "hidden" },
        { "innocent", "hidden" },
        { ".git/HEAD", "hidden" },
        { ".git/../index.php", "hidden" },
        { "WP-CONFIG.PHP", "hidden" },
        { "bootstrap/cache/config.php", "hidden" },
        { "storage/framework/sessions/s", "hidden" },
        { "tls.pem", "hidden" },
        { "public.pem", "site/releases/1/public.pem" },
        { "id_rsa", "hidden" },
        { "id_rsa.pub", "site/releases/1/id_rsa.pub" },
        { "config/secrets.yml", "hidden" },
        { "../2/config/secrets.yml", "hidden" },
        { "storage/private/a", "hidden" },
        { "../../shared/storage/private/a", "hidden" },
        { "../../store/object", "hidden", PLACE_HIDDEN },
        { "../../.jisrignore", "hidden", PLACE_HIDDEN },
        { ".JISRIGNORE", "hidden", PLACE_HIDDEN | PLACE_MISSING },

        { "/etc/shadow", "hidden" },
        { "/proc/self/environ", "hidden" },
        { "/proc/self/fd/0", "hidden" },
        { "/proc/self/root/etc/passwd", "hidden" },
        { "/proc/thread-self/cwd", "hidden" },
        { "/proc/self/exe", "hidden", PLACE_HIDDEN },
        { "/proc/meminfo", "/proc/meminfo" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_with(fixture, NULL, cases[i].path, cases[i].flags, cases[i].expected);
}

static void test_scope(Site *fixture, G_GNUC_UNUSED const void *data)
{
    json_auto_t *scope = json_pack("[s, o]", "shell", json_sprintf("path:%s/site/releases/1/config", fixture->dir));
    const Permit chain = { .chain_id = "chain", .scope = scope };
    expect_with(fixture, &chain, "config/app.php", 0, "site/releases/1/config/app.php");
    expect_with(fixture, &chain, "config2", PLACE_MISSING, "out_of_scope");
    expect_with(fixture, &chain, "config/../index.php", 0, "out_of_scope");
    expect_with(fixture, &chain, "/etc/passwd", 0, "outside_roots");
    expect_with(fixture, &(Permit){ 0 }, "index.php", 0, "site/releases/1/index.php");
    expect_with(fixture, &(Permit){ 0 }, "/etc/passwd", 0, "outside_roots");
}

static void test_changes_count_at_once(Site *fixture, G_GNUC_UNUSED const void *data)
{
    expect(fixture, "index.php", "site/releases/1/index.php");
    shell(fixture, "ln -sfn releases/2 site/current");
    expect(fixture, "index.php", "site/releases/2/index.php");
    shell(fixture, "echo index.php >site/.jisrignore");
    expect(fixture, "index.php", "hidden");
    shell(fixture, "echo '!.env*' >site/.jisrignore");
    expect(fixture, "index.php", "site/releases/2/index.php");
    expect(fixture, ".env", "hidden");
    shell(fixture, "ln -s config/app.php site/current/.env.local");
    expect(fixture, "config/app.php", "hidden");
}

static void test_unreadable_list_refuses(Site *fixture, G_GNUC_UNUSED const void *data)
{
    static const char *const makers[] = { "mkdir", "mkfifo", "ln -s nowhere", "truncate -s 2M",
                                          "printf '\\377\\376a\\000' >" };
    for (size_t i = 0; i < G_N_ELEMENTS(makers); i++) {
        g_autofree char *script = g_strdup_printf("rm -r site/.jisrignore; %s site/.jisrignore", makers[i]);
        shell(fixture, script);
        expect(fixture, "index.php", "refused");
    }
    shell(fixture, "rm site/.jisrignore");
    expect(fixture, "index.php", "site/releases/1/index.php");
    shell(fixture, "mkdir -p site/store/v1/copies");
    expect(fixture, "index.php", "refused");
}

static void test_hard_links(Site *fixture, G_GNUC_UNUSED const void *data)
{
    shell(fixture, "cd site/current; ln index.php twin.php");
    expect(fixture, "twin.php", "site/releases/1/twin.php");
    shell(fixture, "cd site/current; ln tls.pem notes.txt; ln .git/HEAD head.txt");
    expect(fixture, "notes.txt", "hidden");
    expect(fixture, "head.txt", "hidden");
    expect(fixture, "twin.php", "site/releases/1/twin.php");
}

static void test_opens_only_what_was_found(Site *fixture, G_GNUC_UNUSED const void *data)
{
    g_autoptr(View) view = view_open(fixture->rules, NULL);
    g_autoptr(Place) pipe = place_find(view, "pipe", 0, NULL);
    g_autoptr(Place) file = place_find(view, "index.php", 0, NULL);
    g_autoptr(GError) error = NULL;
    g_assert_cmpint(place_open(pipe, O_RDONLY, &error), ==, -1);
    g_assert_error(error, JISR_ERROR, JISR_ERROR_INVALID);
    g_clear_error(&error);
    shell(fixture, "ln -sf tls.pem site/current/index.php");
    g_assert_cmpint(place_open(file, O_RDONLY, &error), ==, -1);
    g_assert_error(error, JISR_ERROR, JISR_ERROR_CONFLICT);
}

typedef struct {
    int folder;
    atomic_bool done;
} Swapper;

static void *swap(void *data)
{
    Swapper *swapper = data;
    while (!swapper->done) {
        renameat2(swapper->folder, "box", swapper->folder, "box-link", RENAME_EXCHANGE);
        renameat2(swapper->folder, "file", swapper->folder, "file-link", RENAME_EXCHANGE);
    }
    return NULL;
}

static void test_swapped_links_lead_nowhere(Site *fixture, G_GNUC_UNUSED const void *data)
{
    shell(fixture, "cd site/current; mkdir box; echo ok | tee box/file >file; ln -s out box-link; "
                   "ln -s ../../shared/.env file-link");
    g_autoptr(View) view = view_open(fixture->rules, NULL);
    auto_fd int folder = open(view_cwd(view), O_PATH | O_CLOEXEC);
    Swapper swapper = { folder };
    GThread *thread = g_thread_new("swap", swap, &swapper);
    for (int round = 0, reads = 0, refusals = 0; round < 20000 || !reads || !refusals; round++) {
        g_autoptr(Place) place = place_find(view, round % 2 ? "box/file" : "file", 0, NULL);
        auto_fd int fd = place ? place_open(place, O_RDONLY, NULL) : -1;
        g_autoptr(GBytes) content = fd < 0 ? NULL : fd_read_all(fd, 100);
        *(content ? &reads : &refusals) += 1;
        if (content)
            g_assert_cmpstr(g_bytes_get_data(content, NULL), ==, "ok\n");
    }
    swapper.done = true;
    g_thread_join(thread);
}

typedef struct {
    const View *view;
    atomic_uint count;
    GString *last;
} Tally;

static WalkStep tally(const WalkEntry *entry, void *data)
{
    Tally *state = data;
    g_assert_cmpint(entry->hidden, ==, view_hides(state->view, entry->path, entry->status));
    if (state->last) {
        g_assert_cmpint(walk_compare(state->last->str, entry->relative), <, 0);
        g_string_assign(state->last, entry->relative);
    }
    state->count++;
    return WALK_ON;
}

static void test_walk(Site *fixture, G_GNUC_UNUSED const void *data)
{
    shell(fixture, "cd site; mkdir many many.d; (cd many; seq 500 | xargs touch)");
    g_autoptr(View) view = view_open(fixture->rules, NULL);
    g_autoptr(GString) last = g_string_new(NULL);
    Tally states[] = { { view, .last = last }, { view }, { view } };
    const WalkFlags flags[] = { WALK_HIDDEN | WALK_SORTED, WALK_HIDDEN | WALK_THREADS, WALK_THREADS };
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        Walk walk = { .view = view, .flags = flags[i] | WALK_STATUS, .data = &states[i], .visit = tally };
        g_assert_true(walk_tree(&walk, view_roots(view)[0], -1, NULL));
    }
    g_assert_cmpuint(states[0].count, ==, 565);
    g_assert_cmpuint(states[1].count, ==, 565);
    g_assert_cmpuint(states[2].count, ==, 565 - 25);

    Deadline past = deadline_in(-1);
    g_autoptr(GError) error = NULL;
    g_assert_false(walk_tree(&(Walk){ .deadline = &past, .visit = tally }, view_cwd(view), -1, &error));
    g_assert_error(error, JISR_ERROR, JISR_ERROR_TIMEOUT);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/access/paths", Site, NULL, set_up, test_paths, tear_down);
    g_test_add("/access/scope", Site, NULL, set_up, test_scope, tear_down);
    g_test_add("/access/changes-count-at-once", Site, NULL, set_up, test_changes_count_at_once, tear_down);
    g_test_add("/access/unreadable-list-refuses", Site, NULL, set_up, test_unreadable_list_refuses, tear_down);
    g_test_add("/access/hard-links", Site, NULL, set_up, test_hard_links, tear_down);
    g_test_add("/access/opens-only-what-was-found", Site, NULL, set_up, test_opens_only_what_was_found, tear_down);
    g_test_add("/access/swapped-links-lead-nowhere", Site, NULL, set_up, test_swapped_links_lead_nowhere, tear_down);
    g_test_add("/access/walk", Site, NULL, set_up, test_walk, tear_down);
    return g_test_run();
}
