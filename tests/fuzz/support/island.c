#include "tests/fuzz/support/island.h"

#include "gateway/net/fetch.h"

#include <ftw.h>
#include <seccomp.h>
#include <stdio.h>

#define NOWHERE JISR_ERROR_UNREACHABLE, "Nothing can be reached from here."

/* The Makefile's --wrap flags lead here. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
#define STAND_IN(name) __typeof__(name) no_##name __asm__("__wrap_" #name)
STAND_IN(remote_call);
STAND_IN(remote_stream_open);
STAND_IN(fetch_url);
STAND_IN(fetch_connect);

bool no_remote_call(Remote *remote, const char *op, RemoteEffect effect, const Message *request,
                    const Deadline *deadline, Message *ret_reply, GError **error)
{
    return fail(error, NOWHERE);
}

RemoteStream *no_remote_stream_open(Remote *remote, const char *op, const Message *request, const Deadline *deadline,
                                    int *ret_fd, GError **error)
{
    return fail_null(error, NOWHERE);
}

Fetched *no_fetch_url(const Fetch *fetch, const Deadline *deadline, GError **error)
{
    return fail_null(error, NOWHERE);
}

int no_fetch_connect(const Fetch *fetch, const Deadline *deadline, char **ret_address, GError **error)
{
    error_set(error, NOWHERE);
    return -1;
}
/* NOLINTEND(misc-unused-parameters) */

static void forbid_sockets(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    g_assert_cmpint(seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1), ==, 0);
    g_assert_cmpint(seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, SCMP_SYS(socket), 0), ==, 0);
    g_assert_cmpint(seccomp_load(filter), ==, 0);
    seccomp_release(filter);
}

static char *folder;

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int kind,
                        G_GNUC_UNUSED struct FTW *place)
{
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

Gateway *island_open(void)
{
    forbid_sockets();
    folder = g_dir_make_tmp("jisr-fuzz-XXXXXX", NULL);
    g_assert_nonnull(folder);
    g_assert_cmpint(atexit(remove_folder), ==, 0);

    /* The environment would outrank the settings below. */
    clearenv();
    g_setenv("HOME", folder, true);
    g_autofree char *file = g_build_filename(folder, ".env", NULL);
    g_autofree char *text = g_strdup_printf("JISR_STATE_DIR=%s\nJISR_APPROVAL=none\n"
                                            "MAIN_SSH_HOST=nowhere.invalid\nMAIN_ROOTS=/srv/site\n",
                                            folder);
    g_autoptr(GError) error = NULL;
    Settings *settings = settings_parse(file, text, &error);
    Gateway *gateway = settings ? gateway_open(settings, &error) : NULL;
    g_assert_no_error(error);
    return gateway;
}
