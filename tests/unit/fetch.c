/* Against a loopback server that takes one connection and plays one script. */
#include "gateway/net/fetch.h"
#include "base/fd.h"

#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

static char *const loopback[] = { "127.0.0.1", NULL };

typedef struct {
    int listener;
    char *url;
    const char *reply;
    char request[4096];
} Server;

static void server_open(Server *server, G_GNUC_UNUSED const void *data)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    server->listener = socket(AF_INET, SOCK_STREAM, 0);
    g_assert_no_errno(bind(server->listener, (struct sockaddr *)&address, sizeof address));
    g_assert_no_errno(listen(server->listener, 1));
    g_assert_no_errno(getsockname(server->listener, (struct sockaddr *)&address, &(socklen_t){ sizeof address }));
    server->url = g_strdup_printf("http://127.0.0.1:%d/a/b", ntohs(address.sin_port));
}

static void server_close(Server *server, G_GNUC_UNUSED const void *data)
{
    close(server->listener);
    g_free(server->url);
}

static void *play(void *data)
{
    Server *server = data;
    auto_fd int fd = accept(server->listener, NULL, NULL);
    g_assert_cmpint(poll(&(struct pollfd){ fd, POLLIN }, 1, -1), ==, 1);
    g_assert_true(fd_write_all(fd, server->reply, strlen(server->reply)));
    shutdown(fd, SHUT_WR);
    g_autoptr(GBytes) request = fd_read_all(fd, sizeof server->request);
    g_strlcpy(server->request, request ? g_bytes_get_data(request, NULL) : "", sizeof server->request);
    return NULL;
}

static bool always(G_GNUC_UNUSED void *data)
{
    return true;
}

static Fetched *exchange(Server *server, Fetch fetch, const char *reply, GError **error)
{
    server->reply = reply;
    GThread *thread = g_thread_new("server", play, server);
    fetch.url = server->url;
    fetch.networks = loopback;
    Deadline deadline = deadline_in(60);
    Fetched *fetched = fetch_url(&fetch, &deadline, error);
    g_thread_join(thread);
    return fetched;
}

static void test_post(Server *server, G_GNUC_UNUSED const void *data)
{
    g_autoptr(GBytes) body = g_bytes_new_static("notice", 6);
    Fetch fetch = { .headers = (const char *const[]){ "Title: Hello", NULL }, .body = body, .limit = 4 };
    g_autoptr(Fetched) fetched =
        exchange(server, fetch, "HTTP/1.1 302 Found\r\nLocation: ../c\r\nVary: a\r\nVARY: b\r\n\r\n123456", NULL);
    g_assert_true(
        g_regex_match_simple("^POST /a/b .*\r\nTitle: Hello\r\n.*\r\nnotice$", server->request, G_REGEX_DOTALL, 0));
    g_assert_cmpint(fetched->status, ==, 302);
    g_assert_cmpstr(field_text(fetched->headers, "vary"), ==, "a, b");
    g_assert_cmpstr(fetched->body->str, ==, "1234");
    g_assert_true(fetched->truncated);
    g_assert_true(g_str_has_prefix(fetched->location, "http://127.0.0.1:") &&
                  g_str_has_suffix(fetched->location, "/c"));
}

static void test_head(Server *server, G_GNUC_UNUSED const void *data)
{
    g_autoptr(Fetched) fetched =
        exchange(server, (Fetch){ .method = "HEAD" }, "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n", NULL);
    g_assert_cmpstr(field_text(fetched->headers, "content-length"), ==, "99");
    g_assert_false(fetched->truncated);
}

static void test_lost_reply(Server *server, G_GNUC_UNUSED const void *data)
{
    g_autoptr(GError) read = NULL;
    g_autoptr(GError) write = NULL;
    g_assert_null(exchange(server, (Fetch){ 0 }, "", &read));
    g_assert_null(exchange(server, (Fetch){ .method = "DELETE" }, "", &write));
    g_assert_error(read, JISR_ERROR, JISR_ERROR_UNREACHABLE);
    g_assert_error(write, JISR_ERROR, JISR_ERROR_OUTCOME_UNKNOWN);
}

static void assert_fails(const Fetch *fetch, const Deadline *deadline, JisrError code)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(fetch_url(fetch, deadline, &error));
    g_assert_error(error, JISR_ERROR, (int)code);
}

static void test_silence(Server *server, G_GNUC_UNUSED const void *data)
{
    Fetch fetch = { server->url, .networks = loopback };
    Deadline brief = deadline_in(0.05);
    assert_fails(&fetch, &brief, JISR_ERROR_TIMEOUT);
    Deadline cancelled = deadline_in(3600);
    cancelled.cancelled = always;
    assert_fails(&fetch, &cancelled, JISR_ERROR_TIMEOUT);
}

static void test_refusals_connect_nowhere(Server *server, G_GNUC_UNUSED const void *data)
{
    Deadline deadline = deadline_in(60);
    g_autofree char *gopher = g_strconcat("gopher", strchr(server->url, ':'), NULL);
    assert_fails(&(Fetch){ server->url }, &deadline, JISR_ERROR_REFUSED);
    assert_fails(&(Fetch){ gopher, .networks = loopback }, &deadline, JISR_ERROR_INVALID);
    assert_fails(&(Fetch){ server->url, "GET /other", .networks = loopback }, &deadline, JISR_ERROR_INVALID);
    assert_fails(
        &(Fetch){ server->url, .headers = (const char *const[]){ "A: b\r\nC: d", NULL }, .networks = loopback },
        &deadline, JISR_ERROR_INVALID);
    g_assert_cmpint(poll(&(struct pollfd){ server->listener, POLLIN }, 1, 0), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/fetch/post", Server, NULL, server_open, test_post, server_close);
    g_test_add("/fetch/head", Server, NULL, server_open, test_head, server_close);
    g_test_add("/fetch/lost-reply", Server, NULL, server_open, test_lost_reply, server_close);
    g_test_add("/fetch/silence", Server, NULL, server_open, test_silence, server_close);
    g_test_add("/fetch/refusals-connect-nowhere", Server, NULL, server_open, test_refusals_connect_nowhere,
               server_close);
    return g_test_run();
}
