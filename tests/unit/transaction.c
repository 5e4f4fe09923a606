/* The parts of the store and the engine that other kinds of change build on: checks, fences, snapshots and payloads. */
#include "base/text.h"
#include "remote/runner/store/blob.h"
#include "remote/runner/store/retention.h"
#include "remote/runner/write/history.h"
#include "remote/runner/write/undo.h"

#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    char *dir, *site, *file;
    Runner *runner;
    Permit permit;
    Request request;
} Fixture;

static char *shell(const Fixture *fixture, const char *script)
{
    const char *argv[] = { "sh", "-ec", script, NULL };
    char *output = NULL;
    int status = -1;
    g_spawn_sync(fixture->dir, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL, &status, NULL);
    g_assert_cmpint(status, ==, 0);
    return output;
}

static void assert_prints(const Fixture *fixture, const char *script, const char *expected)
{
    g_autofree char *output = shell(fixture, script);
    g_assert_cmpstr(output, ==, expected);
}

static void set_up(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_autofree char *made = g_dir_make_tmp("jisr-transaction-XXXXXX", NULL);
    fixture->dir = realpath(made, NULL);
    fixture->site = g_build_filename(fixture->dir, "site", NULL);
    fixture->file = g_build_filename(fixture->site, "file", NULL);
    assert_prints(fixture, "mkdir site; echo old >site/file", "");
    /* Not runner_new, which starts this very program again to keep commands. */
    Runner *runner = fixture->runner = g_new0(Runner, 1);
    runner->hello = json_pack("{s:s, s:[s]}", "gateway_id", "one", "roots", fixture->site);
    runner->store_path = g_build_filename(fixture->dir, "store", NULL);
    runner->rules = rules_new(runner->hello, runner->store_path, NULL);
    runner->store = store_new(runner);
    fixture->permit.change_id = "chg_1";
    fixture->request = (Request){ .runner = fixture->runner, .permit = &fixture->permit, .deadline = deadline_in(60) };
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_bytes_unref(fixture->request.reply_body);
    store_free(fixture->runner->store);
    rules_free(fixture->runner->rules);
    json_decref(fixture->runner->hello);
    g_free(fixture->runner->store_path);
    g_free(fixture->runner);
    assert_prints(fixture, "chmod -R u+w .; rm -r \"$PWD\"", "");
    free(fixture->dir);
    g_free(fixture->site);
    g_free(fixture->file);
}

static bool write_new(Fixture *fixture, Check planned, Check installed, GError **error)
{
    g_clear_pointer(&fixture->request.reply_body, g_bytes_unref);
    g_autoptr(Transaction) transaction = transaction_begin(&fixture->request, error);
    if (!transaction)
        return false;
    g_autoptr(Place) place = transaction_place(transaction, "file", 0, NULL);
    g_autoptr(GBytes) content = g_bytes_new_static("new\n", 4);
    entry_set_content(transaction_file(transaction, place, NULL), content);
    transaction->planned = planned;
    transaction->installed = installed;
    json_auto_t *reply = transaction_commit(transaction, error);
    return reply != NULL;
}

static void assert_settles(Fixture *fixture, const char *state)
{
    json_auto_t *args = json_pack("{s:s}", "change_id", fixture->permit.change_id);
    Request request = { .runner = fixture->runner, .args = args, .deadline = deadline_in(60) };
    json_auto_t *reply = history_settle(&request, NULL);
    g_assert_cmpstr(field_text(reply, "state"), ==, state);
}

static bool reject(const Record *record, void *expected, GError **error)
{
    g_autofree char *content = NULL;
    g_file_get_contents(((Entry *)record->entries->pdata[0])->path, &content, NULL, NULL);
    g_assert_cmpstr(content, ==, expected);
    return fail(error, JISR_ERROR_CHECK_FAILED, "It is not valid.");
}

static void test_checks(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    for (int installed = 0; installed < 2; installed++) {
        g_autoptr(GError) error = NULL;
        Check checks[2] = { 0 };
        checks[installed] = (Check){ reject, installed ? "new\n" : "old\n" };
        g_assert_false(write_new(fixture, checks[0], checks[1], &error));
        g_assert_true(error_is(error, JISR_ERROR_CHECK_FAILED));
        assert_prints(fixture, "cat site/*; ls -A site", "old\nfile\n");
    }
    assert_settles(fixture, "none");
}

static bool interfere(G_GNUC_UNUSED const Record *record, void *fixture, G_GNUC_UNUSED GError **error)
{
    assert_prints(fixture, "echo odd >site/file", "");
    return true;
}

static void test_last_moment(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_autoptr(GError) error = NULL;
    g_assert_false(write_new(fixture, (Check){ interfere, fixture }, (Check){ 0 }, &error));
    g_assert_true(error_is(error, JISR_ERROR_CONFLICT));
    assert_prints(fixture, "cat site/*; ls -A site", "odd\nfile\n");
}

static bool die(G_GNUC_UNUSED const Record *record, G_GNUC_UNUSED void *data, G_GNUC_UNUSED GError **error)
{
    _exit(EXIT_SUCCESS);
}

/* The files have other names, and so are written in place. */
static void crash_in_place(Fixture *fixture)
{
    Transaction *transaction = transaction_begin(&fixture->request, NULL);
    for (const char *const *name = WORDS("a", "b", "c"); *name; name++)
        entry_set_content(transaction_file(transaction, transaction_place(transaction, *name, 0, NULL), NULL),
                          g_bytes_new_static("new\n", 4));
    transaction->installed = (Check){ die };
    transaction_commit(transaction, NULL);
    _exit(EXIT_FAILURE);
}

static void test_repairs(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    assert_prints(fixture, "for f in a b c; do echo old >site/$f; ln site/$f $f; done", "");
    pid_t pid = fork();
    if (pid == 0)
        crash_in_place(fixture);
    int status = -1;
    waitpid(pid, &status, 0);
    g_assert_cmpint(status, ==, 0);
    assert_prints(fixture, "cat a b c; echo first >a; echo last >c", "new\nnew\nnew\n");
    assert_settles(fixture, "none");
    assert_prints(fixture, "cat a b c", "first\nold\nold\n");
    assert_prints(fixture, "cd store/v1; cat blobs/$(grep -Eo -m1 '[0-9a-f]{64}' journals/one/chg_1-displaced | sed q)",
                  "last\n");
}

static void test_fence(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    assert_settles(fixture, "none");
    g_autoptr(GError) error = NULL;
    g_assert_false(write_new(fixture, (Check){ 0 }, (Check){ 0 }, &error));
    g_assert_true(error_is(error, JISR_ERROR_CONFLICT));
    g_autoptr(StoreWork) work = store_open(fixture->runner->store, &fixture->request.deadline, NULL);
    g_autoptr(Record) record = record_new(&fixture->permit);
    g_assert_false(record_add(work, record, NULL));
    assert_prints(fixture, "cat site/file", "old\n");
}

static void test_payload(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_autoptr(StoreWork) work = store_open(fixture->runner->store, &fixture->request.deadline, NULL);
    g_autoptr(GBytes) rows = g_bytes_new_static("rows", 4);
    g_autoptr(GBytes) stray = g_bytes_new_static("stray", 5);
    Digest named = digest_of_text("rows"), unnamed = digest_of_text("stray");
    g_autoptr(Record) record = record_new(&fixture->permit);
    field_set_text(record->facts, "payload", named.hex);
    g_assert_true(blob_save_bytes(work, rows, &named, NULL) && blob_save_bytes(work, stray, &unnamed, NULL) &&
                  record_add(work, record, NULL));
    retention_sweep(work);
    g_autoptr(GBytes) read_back = blob_read(work, &named, 100, NULL);
    g_assert_true(g_bytes_equal(read_back, rows));
    g_assert_false(blob_keep(work, &unnamed));
    assert_settles(fixture, "applied");
}

/* Records what a command does to the site, with more entries than are staged or flushed at a time. */
static void snapshot(Fixture *fixture, const char *command)
{
    g_autoptr(View) view = view_open(fixture->runner->rules, NULL);
    g_autoptr(StoreWork) work = store_open(fixture->runner->store, &fixture->request.deadline, NULL);
    g_autoptr(Record) record = record_new(&fixture->permit);
    field_set_flag(record->facts, "pending", true);
    g_assert_true(entries_add_tree(record->entries, work, view, fixture->site, STATE_SAVED, NULL) &&
                  record_add(work, record, NULL));
    assert_settles(fixture, "pending");
    assert_prints(fixture, command, "");

    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < record->entries->len; i++) {
        Entry *entry = record->entries->pdata[i];
        g_hash_table_add(known, entry->path);
        g_assert_true(state_read(NULL, entry->path, STATE_HASHED, &entry->after, NULL));
    }
    g_autoptr(GPtrArray) now = entries_new();
    g_assert_true(entries_add_tree(now, work, view, fixture->site, STATE_HASHED, NULL));
    for (guint i = 0; i < now->len; i++) {
        const Entry *entry = now->pdata[i];
        if (!g_hash_table_contains(known, entry->path))
            g_ptr_array_add(record->entries, entry_new(entry->path, NULL, &entry->after));
    }
    json_object_del(record->facts, "pending");
    g_assert_true(record_replace(work, record, NULL));
}

static void test_snapshot(Fixture *fixture, G_GNUC_UNUSED const void *data)
{
    static const char listing[] = "cd site; find . -printf '%p %M %l\\n' -type f -exec cksum {} + | sort";
    assert_prints(fixture,
                  "cd site; mkdir many folder sealed; for i in $(seq 200); do echo $i >many/$i; done; echo x >folder/x;"
                  "echo y >sealed/y; chmod 555 sealed; ln -s file link; echo a >a; echo b >b; truncate -s 8M sparse",
                  "");
    g_autofree char *before = shell(fixture, listing);
    snapshot(fixture, "cd site; chmod 755 sealed; rm -r many folder sealed link file sparse; ln -s .. folder;"
                      "mkdir file link; echo z >file/z; ln -f a b; chmod 600 a");

    fixture->permit.change_id = "chg_2";
    g_autoptr(GError) error = NULL;
    g_autoptr(Transaction) transaction = transaction_begin(&fixture->request, NULL);
    json_auto_t *changes = json_pack("[s]", "chg_1");
    json_auto_t *reply = undo_plan(transaction, changes, NULL, &error) ? transaction_commit(transaction, &error) : NULL;
    g_assert_no_error(error);
    g_assert_nonnull(reply);
    assert_prints(fixture, listing, before);
    assert_prints(fixture, "test $(du -sk . | cut -f1) -lt 4000", "");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/transaction/a failed check leaves the old bytes", Fixture, NULL, set_up, test_checks, tear_down);
    g_test_add("/transaction/a rival's write is not overwritten", Fixture, NULL, set_up, test_last_moment, tear_down);
    g_test_add("/transaction/a rollback loses no repair made since the crash", Fixture, NULL, set_up, test_repairs,
               tear_down);
    g_test_add("/transaction/a settled id cannot be used", Fixture, NULL, set_up, test_fence, tear_down);
    g_test_add("/transaction/a record keeps its payload", Fixture, NULL, set_up, test_payload, tear_down);
    g_test_add("/transaction/a snapshot is undone", Fixture, NULL, set_up, test_snapshot, tear_down);
    return g_test_run();
}
