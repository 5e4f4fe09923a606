#include "gateway/browser/devtools.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define MESSAGE_MOST_BYTES (64 << 20)
#define READ_BYTES (64 << 10)

void devtools_clear(DevTools *devtools)
{
    g_free(devtools->session);
    if (devtools->unread)
        g_string_free(devtools->unread, true);
}

/* Interception is set on the browser, so that it covers workers and new windows too. */
static bool is_for_browser(const char *method)
{
    return g_str_has_prefix(method, "Browser.") || g_str_has_prefix(method, "Target.") ||
           g_str_has_prefix(method, "Fetch.");
}

bool devtools_send(DevTools *devtools, const char *method, json_t *params, GError **error)
{
    json_auto_t *command = json_pack("{s:I, s:s, s:o*, s:s*}", "id", (json_int_t)++devtools->last_id, "method", method,
                                     "params", params, "sessionId", is_for_browser(method) ? NULL : devtools->session);
    g_autofree char *text = json_encode(command);
    int fd = devtools->chromium->commands;
    for (size_t done = 0, size = strlen(text) + 1; done < size;) {
        ssize_t count = write(fd, text + done, size - done);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return chromium_explain_end(devtools->chromium, error);
        if (count < 0 && !deadline_poll(devtools->deadline, fd, POLLOUT, error))
            return false;
        done += MAX(count, 0);
    }
    return true;
}

static bool is_surrogate(const char *at, const char *second_digits)
{
    return g_ascii_strncasecmp(at, "\\ud", 3) == 0 && at[3] && strchr(second_digits, g_ascii_tolower(at[3])) && at[4] &&
           at[5];
}

/* JavaScript's strings may hold NUL and half a surrogate pair, for which jansson would refuse the whole message. */
static void mend_escapes(char *text)
{
    for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (is_surrogate(at, "89ab") && is_surrogate(at + 6, "cdef"))
            at += 6;
        else if (is_surrogate(at, "89abcdef") || g_str_has_prefix(at, "\\u0000"))
            memcpy(at + 2, (char[]){ 'f', 'f', 'f', 'd' }, 4);
    }
}

/* Sets `ret_message` to NULL if `until` comes first. */
static bool receive(DevTools *devtools, const Deadline *until, json_t **ret_message, GError **error)
{
    GString *unread = devtools->unread = devtools->unread ?: g_string_new(NULL);
    *ret_message = NULL;
    while (!memchr(unread->str + devtools->searched, '\0', unread->len - devtools->searched)) {
        devtools->searched = unread->len;
        if (unread->len > MESSAGE_MOST_BYTES)
            return fail(error, JISR_ERROR_TOO_LARGE, "The page made the browser send more than %d MiB at once.",
                        MESSAGE_MOST_BYTES >> 20);
        if (!deadline_check(until, NULL) || !deadline_poll(until, devtools->chromium->replies, POLLIN, NULL))
            return deadline_check(devtools->deadline, error);
        char bytes[READ_BYTES];
        ssize_t count = read(devtools->chromium->replies, bytes, sizeof bytes);
        if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
            return chromium_explain_end(devtools->chromium, error);
        g_string_append_len(unread, bytes, MAX(count, 0));
    }
    size_t size = strlen(unread->str);
    mend_escapes(unread->str);
    *ret_message = json_loadb(unread->str, size, 0, NULL) ?: json_object();
    g_string_erase(unread, 0, (gssize)size + 1);
    devtools->searched = 0;
    if (field_text(*ret_message, "method"))
        devtools->on_event(devtools->data, field_text(*ret_message, "method"), json_object_get(*ret_message, "params"));
    return true;
}

json_t *devtools_call(DevTools *devtools, const char *method, json_t *params, GError **error)
{
    if (!devtools_send(devtools, method, params, error))
        return NULL;
    for (gint64 id = devtools->last_id;;) {
        json_auto_t *message = NULL;
        if (!receive(devtools, devtools->deadline, &message, error))
            return NULL;
        if (field_int(message, "id", 0) == id)
            return json_incref(json_object_get(message, "result"))
                       ?: fail_null(error, JISR_ERROR_CONFLICT, "The browser refused %s: %s.", method,
                                    field_text_or(json_object_get(message, "error"), "message", "no reason"));
    }
}

bool devtools_listen(DevTools *devtools, double seconds, GError **error)
{
    Deadline until = deadline_within(devtools->deadline, seconds);
    for (;;) {
        json_auto_t *message = NULL;
        if (!receive(devtools, &until, &message, error))
            return false;
        if (!message)
            return true;
    }
}
