/* Calls and streams from end to end on the host "local". The runner is this very program, with the ops below. */
#include "remote/remote.h"
#include "base/fd.h"
#include "remote/runner/serve.h"
#include "remote/wire/wire.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define CROWD 256
#define PATIENT_SECONDS 60

/* A way onto the link behind the request loop's back. */
static int link_out = -1;

static json_t *op_echo(Request *request, GError **error G_GNUC_UNUSED)
{
    request->reply_body = request->body ? g_bytes_ref(request->body) : NULL;
    return json_pack("{s:i, s:f, s:s?, s:s?}", "pid", getpid(), "seconds", deadline_seconds_left(&request->deadline),
                     "change_id", request->permit ? request->permit->change_id : NULL, "secret", g_getenv("SECRET"));
}

static json_t *op_gather(Request *request, GError **error)
{
    static atomic_int present;
    present++;
    while (present < CROWD && deadline_check(&request->deadline, error))
        g_usleep(10000);
    return present < CROWD ? NULL : json_object();
}

static void append_mark(const Request *request, const char *mark)
{
    auto_fd int fd = open(field_text(request->args, "marks"), O_WRONLY | O_CREAT | O_APPEND, 0600);
    fd_write_all(fd, mark, strlen(mark));
}

static json_t *op_die(Request *request, GError **error G_GNUC_UNUSED)
{
    append_mark(request, "x");
    raise(SIGKILL);
    return NULL;
}

static json_t *op_hang(Request *request, GError **error)
{
    append_mark(request, "started ");
    while (!deadline_cancelled(&request->deadline))
        g_usleep(1000);
    append_mark(request, "cancelled");
    return fail_null(error, JISR_ERROR_TIMEOUT, "Cancelled.");
}

/* Spoils the link, so that the gateway drops it, and then sees whether it may go on. */
static json_t *op_outlive(Request *request, GError **error G_GNUC_UNUSED)
{
    fd_write_all(link_out, "these bytes are no frame", 24);
    while (fcntl(STDOUT_FILENO, F_GETFD) >= 0)
        g_usleep(1000);
    append_mark(request, deadline_cancelled(&request->deadline) ? "cancelled" : "finished");
    return json_object();
}

/* Puts a message of the test's choice on the link, and never answers. */
static json_t *op_forge(Request *request, GError **error)
{
    g_autoptr(Wire) wire = wire_new();
    wire_send(wire, field_int(request->args, "id", 0), &(Parcel){ request->body });
    size_t size = 0;
    const guint8 *bytes = wire_output(wire, &size);
    fd_write_all(link_out, bytes, size);
    while (deadline_check(&request->deadline, error))
        g_usleep(1000);
    return NULL;
}

static json_t *op_cat(Request *request, GError **error)
{
    auto_fd int near = -1, far = -1;
    if (!socket_pair(&near, &far) ||
        !g_spawn_async_with_fds(NULL, (char *[]){ "/bin/cat", NULL }, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, NULL,
                                far, far, -1, error))
        return NULL;
    request_attach(request, g_steal_fd(&near));
    return json_object();
}

static json_t *op_refuse(Request *request G_GNUC_UNUSED, GError **error)
{
    return fail_null(error, JISR_ERROR_NOT_FOUND, "No such thing.");
}

static const Op *find(const char *name)
{
    static const Op ops[] = {
        { "echo", op_echo },     { "write", op_echo, true },
        { "gather", op_gather }, { "die", op_die },
        { "hang", op_hang },     { "outlive", op_outlive },
        { "cat", op_cat },       { "refuse", op_refuse },
        { "forge", op_forge },   { "outlive-write", op_outlive, true },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ops); i++)
        if (g_str_equal(ops[i].name, name))
            return &ops[i];
    return NULL;
}

static int be_the_runner(const char *marker)
{
    dprintf(STDOUT_FILENO, "\n%s ready %s\n", marker, JISR_VERSION);
    link_out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return !runner_serve(carrier_from_fds(STDIN_FILENO, STDOUT_FILENO, -1), find, NULL);
}

typedef struct {
    RemoteConfig config;
    Remote *remote;
    char *marks;
    json_t *args;
    Deadline deadline;
} Fixture;

static void set_up(Fixture *f, const void *data G_GNUC_UNUSED)
{
    f->config = (RemoteConfig){ "main", "local", .runner = g_file_read_link("/proc/self/exe", NULL) };
    json_auto_t *hello = json_pack("{s:s, s:s, s:s}", "host", "main", "gateway_id", "g", "store", "/nonexistent");
    f->remote = remote_new(&f->config, "/", hello);
    close(g_file_open_tmp("jisr-marks-XXXXXX", &f->marks, NULL));
    f->args = json_pack("{s:s, s:{s:s, s:[]}}", "marks", f->marks, "permit", "change_id", "c1", "scope");
    f->deadline = deadline_in(PATIENT_SECONDS);
}

static void tear_down(Fixture *f, const void *data G_GNUC_UNUSED)
{
    remote_free(f->remote);
    g_unlink(f->marks);
    g_free(f->marks);
    g_free(f->config.runner);
    json_decref(f->args);
}

static Message call(Fixture *f, const char *op, GBytes *body)
{
    Message reply = { 0 };
    g_autoptr(GError) error = NULL;
    remote_call(f->remote, op, REMOTE_READ, &(Message){ f->args, body }, &f->deadline, &reply, &error);
    g_assert_no_error(error);
    return reply;
}

static void assert_fails(Fixture *f, const char *op, RemoteEffect effect, GBytes *body, JisrError code,
                         const char *text)
{
    g_autoptr(GError) error = NULL;
    g_assert_false(
        remote_call(f->remote, op, effect, &(Message){ f->args, body }, &f->deadline, &(Message){ 0 }, &error));
    g_assert_error(error, JISR_ERROR, (int)code);
    if (!strstr(error->message, text))
        g_assert_cmpstr(error->message, ==, text);
}

static bool marked(const Fixture *f, const char *expected)
{
    g_autofree char *marks = NULL;
    return g_file_get_contents(f->marks, &marks, NULL, NULL) && g_str_equal(marks, expected);
}

static void await_marks(const Fixture *f, const char *expected)
{
    for (Deadline deadline = deadline_in(PATIENT_SECONDS); !marked(f, expected); g_usleep(1000))
        g_assert_true(deadline_check(&deadline, NULL));
}

static GBytes *noise(size_t size)
{
    guint32 *words = g_malloc(size);
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = i * 2654435761U;
    return g_bytes_new_take(words, size);
}

static void test_round_trip(Fixture *f, const void *data G_GNUC_UNUSED)
{
    g_autoptr(GBytes) body = noise(5 << 20);
    g_auto(Message) reply = call(f, "echo", body);
    g_assert_true(g_bytes_equal(body, reply.body));
    g_assert_cmpfloat(json_real_value(json_object_get(reply.head, "seconds")), <, PATIENT_SECONDS);
    g_assert_cmpfloat(json_real_value(json_object_get(reply.head, "seconds")), >, 1);
    g_assert_null(field_text(reply.head, "secret"));

    json_auto_t *status = remote_status(f->remote);
    g_assert_cmpstr(field_text(status, "state"), ==, "connected");
    g_assert_cmpint(field_int(json_object_get(status, "runner"), "pid", 0), ==, field_int(reply.head, "pid", -1));
    assert_fails(f, "refuse", REMOTE_WRITE, NULL, JISR_ERROR_NOT_FOUND, "No such thing.");
    assert_fails(f, "unheard-of", REMOTE_READ, NULL, JISR_ERROR_UNSUPPORTED, "unheard-of");
}

static void test_write_needs_a_permit(Fixture *f, const void *data G_GNUC_UNUSED)
{
    g_auto(Message) reply = call(f, "write", NULL);
    g_assert_cmpstr(field_text(reply.head, "change_id"), ==, "c1");
    field_set_int(json_object_get(f->args, "permit"), "chain_id", 7);
    assert_fails(f, "write", REMOTE_WRITE, NULL, JISR_ERROR_NO_CHAIN, "permit");
    json_object_del(f->args, "permit");
    assert_fails(f, "write", REMOTE_WRITE, NULL, JISR_ERROR_NO_CHAIN, "permit");
}

static void *join_crowd(void *f)
{
    g_auto(Message) reply = call(f, "gather", NULL);
    return NULL;
}

static void test_crowd_runs_at_once(Fixture *f, const void *data G_GNUC_UNUSED)
{
    GThread *threads[CROWD];
    for (size_t i = 0; i < CROWD; i++)
        threads[i] = g_thread_new("caller", join_crowd, f);
    for (size_t i = 0; i < CROWD; i++)
        g_thread_join(threads[i]);
}

static void test_read_is_retried(Fixture *f, const void *data G_GNUC_UNUSED)
{
    assert_fails(f, "die", REMOTE_READ, NULL, JISR_ERROR_UNREACHABLE, "was lost");
    g_assert_true(marked(f, "xxx"));
}

static void test_write_is_not_retried(Fixture *f, const void *data G_GNUC_UNUSED)
{
    assert_fails(f, "die", REMOTE_WRITE, NULL, JISR_ERROR_OUTCOME_UNKNOWN, "not sent again");
    g_assert_true(marked(f, "x"));
}

static bool has_started(void *f)
{
    return marked(f, "started ") || marked(f, "started cancelled");
}

static void test_cancel_reaches_the_op(Fixture *f, const void *data G_GNUC_UNUSED)
{
    f->deadline = (Deadline){ f->deadline.at, has_started, f };
    assert_fails(f, "hang", REMOTE_READ, NULL, JISR_ERROR_TIMEOUT, "cancelled");
    await_marks(f, "started cancelled");
}

static void test_abandoned_write_has_an_unknown_outcome(Fixture *f, const void *data G_GNUC_UNUSED)
{
    f->deadline = (Deadline){ f->deadline.at, has_started, f };
    assert_fails(f, "hang", REMOTE_WRITE, NULL, JISR_ERROR_OUTCOME_UNKNOWN, "before the answer came");
}

/* The server never says a word, and the link would wait an hour for it. Freeing the link must not wait either. */
static void test_deadline_covers_connecting(Fixture *f, const void *data G_GNUC_UNUSED)
{
    auto_fd int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    g_assert_no_errno(bind(server, (struct sockaddr *)&address, sizeof address));
    g_assert_no_errno(getsockname(server, (struct sockaddr *)&address, &(socklen_t){ sizeof address }));
    g_assert_no_errno(listen(server, 1));

    const RemoteConfig silent = { "silent", "127.0.0.1", ntohs(address.sin_port), .ssh_timeout = 3600 };
    Fixture other = { .remote = remote_new(&silent, "/", f->args), .args = f->args, .deadline = deadline_in(0.3) };
    assert_fails(&other, "write", REMOTE_WRITE, NULL, JISR_ERROR_TIMEOUT, "");
    remote_free(other.remote);
}

static void test_link_end_cancels_a_read(Fixture *f, const void *data G_GNUC_UNUSED)
{
    assert_fails(f, "outlive", REMOTE_READ, NULL, JISR_ERROR_FAILED, "not a frame");
    await_marks(f, "cancelled");
}

static void test_link_end_lets_a_write_finish(Fixture *f, const void *data G_GNUC_UNUSED)
{
    assert_fails(f, "outlive-write", REMOTE_WRITE, NULL, JISR_ERROR_OUTCOME_UNKNOWN, "broke the protocol");
    await_marks(f, "finished");
}

static void test_forged_replies_drop_the_link(Fixture *f, const void *data G_GNUC_UNUSED)
{
    /* Each connection spends an id on its hello, and one on the request. */
    static const struct {
        gint64 id;
        const char *head;
        const char *complaint;
    } cases[] = {
        { 2, "{\"result\"", "Malformed JSON" },
        { 4, "[]", "not an object" },
        { 6, "{\"result\":7}", "neither a result nor an error" },
        { 1000, "{\"result\":{}}", "never made" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GBytes) head = g_bytes_new_static(cases[i].head, strlen(cases[i].head));
        field_set_int(f->args, "id", cases[i].id);
        assert_fails(f, "forge", REMOTE_READ, head, JISR_ERROR_FAILED, cases[i].complaint);
    }
    g_auto(Message) reply = call(f, "echo", NULL);
}

static RemoteStream *open_stream(Fixture *f, const char *op, int *ret_fd)
{
    g_autoptr(GError) error = NULL;
    RemoteStream *stream = remote_stream_open(f->remote, op, &(Message){ f->args }, &f->deadline, ret_fd, &error);
    g_assert_no_error(error);
    return stream;
}

/* Nothing is read until the stream has stopped taking bytes, and a call must get through meanwhile. */
static void test_stream_is_exact_and_holds_back(Fixture *f, const void *data G_GNUC_UNUSED)
{
    auto_fd int fd = -1;
    g_autoptr(RemoteStream) stream = open_stream(f, "cat", &fd);
    g_autoptr(GBytes) sent = noise(16 << 20);
    size_t size = 0, done = 0;
    const char *bytes = g_bytes_get_data(sent, &size);
    while (done < size && poll(&(struct pollfd){ fd, POLLOUT }, 1, 200) > 0) {
        ssize_t count = send(fd, bytes + done, size - done, MSG_DONTWAIT);
        done += MAX(count, 0);
    }
    g_assert_cmpuint(done, <, size / 2);
    g_auto(Message) reply = call(f, "echo", NULL);

    shutdown(fd, SHUT_WR);
    g_autoptr(GBytes) received = fd_read_all(fd, size);
    g_assert_cmpmem(g_bytes_get_data(received, NULL), g_bytes_get_size(received), bytes, done);
    g_assert_true(remote_stream_check(stream, NULL));
}

static void assert_stream_ends(RemoteStream *stream, int fd, JisrError code)
{
    g_assert_cmpint(read(fd, &(char){ 0 }, 1), ==, 0);
    g_autoptr(GError) error = NULL;
    g_assert_false(remote_stream_check(stream, &error));
    g_assert_error(error, JISR_ERROR, (int)code);
}

static void test_stream_says_why_it_ended(Fixture *f, const void *data G_GNUC_UNUSED)
{
    auto_fd int refused_fd = -1, cut_fd = -1;
    g_autoptr(RemoteStream) refused = open_stream(f, "refuse", &refused_fd);
    assert_stream_ends(refused, refused_fd, JISR_ERROR_NOT_FOUND);

    g_autoptr(RemoteStream) cut = open_stream(f, "cat", &cut_fd);
    assert_fails(f, "die", REMOTE_WRITE, NULL, JISR_ERROR_OUTCOME_UNKNOWN, "was lost");
    assert_stream_ends(cut, cut_fd, JISR_ERROR_UNREACHABLE);
}

int main(int argc, char **argv)
{
    if (argc == 3 && g_str_equal(argv[1], "serve"))
        return be_the_runner(argv[2]);
    /* A runner starts its own program again with other verbs. Running the tests then would multiply without end. */
    if (argc > 1 && argv[1][0] != '-')
        return 2;

    static const struct {
        const char *path;
        void (*run)(Fixture *f, const void *data);
    } tests[] = {
        { "/remote/round-trip", test_round_trip },
        { "/remote/write-needs-a-permit", test_write_needs_a_permit },
        { "/remote/crowd-runs-at-once", test_crowd_runs_at_once },
        { "/remote/read-is-retried", test_read_is_retried },
        { "/remote/write-is-not-retried", test_write_is_not_retried },
        { "/remote/cancel-reaches-the-op", test_cancel_reaches_the_op },
        { "/remote/abandoned-write-has-an-unknown-outcome", test_abandoned_write_has_an_unknown_outcome },
        { "/remote/deadline-covers-connecting", test_deadline_covers_connecting },
        { "/remote/link-end-cancels-a-read", test_link_end_cancels_a_read },
        { "/remote/link-end-lets-a-write-finish", test_link_end_lets_a_write_finish },
        { "/remote/forged-replies-drop-the-link", test_forged_replies_drop_the_link },
        { "/remote/stream-is-exact-and-holds-back", test_stream_is_exact_and_holds_back },
        { "/remote/stream-says-why-it-ended", test_stream_says_why_it_ended },
    };
    g_setenv("SECRET", "of the gateway", true);
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        g_test_add(tests[i].path, Fixture, NULL, set_up, tests[i].run, tear_down);
    return g_test_run();
}
