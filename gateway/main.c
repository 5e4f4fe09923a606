#include "base/text.h"
#include "gateway/cli/cli.h"

#include <jansson.h>
#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>

#define KEPT_BUFFER_BYTES (2 << 20)

/* Plain text on stderr, which suits both a terminal and the journal. A message may quote a model or a host. */
static void log_line(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level, const char *message,
                     G_GNUC_UNUSED void *data)
{
    g_autofree char *visible = text_make_visible(message);
    g_printerr("jisr: %s\n", visible);
}

static void print_out(const char *text)
{
    fputs(text, stdout);
    fflush(stdout);
}

static void print_error(const char *text)
{
    fputs(text, stderr);
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    umask(077);
    signal(SIGPIPE, SIG_IGN);
    json_object_seed(0);
    /* Each arena keeps the most that it ever held, and by default there are eight for each core. A large reply's
     * buffers are kept for the next one, since faulting their pages in again took longer than filling them. */
    mallopt(M_ARENA_MAX, (int)g_get_num_processors());
    mallopt(M_MMAP_THRESHOLD, KEPT_BUFFER_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * KEPT_BUFFER_BYTES);
    /* GLib would recode our UTF-8 for the locale, which is ASCII under systemd. */
    g_set_print_handler(print_out);
    g_set_printerr_handler(print_error);
    g_log_set_handler(NULL, G_LOG_LEVEL_MESSAGE, log_line, NULL);
    return cli_run(argv + 1);
}
