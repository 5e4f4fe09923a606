/* The actions that show names and messages, and no file's content. */
#include "remote/runner/git/actions.h"

#define ROWS_DEFAULT 200
#define COMMITS_DEFAULT 20

/* Which of a run of rows the request asks for. */
typedef struct {
    gint64 offset, limit, seen;
} Page;

static Page page_of(const Repo *repo, gint64 limit)
{
    return (Page){ field_int(repo->request->args, "offset", 0), field_int(repo->request->args, "limit", limit) };
}

static bool page_takes(Page *page, json_t *reply)
{
    gint64 at = page->seen++ - page->offset;
    if (at == page->limit)
        field_set_int(reply, "next_offset", page->offset + at);
    return at >= 0 && at < page->limit;
}

static json_t *add_list(json_t *reply, const char *key)
{
    json_t *list = json_array();
    json_object_set_new(reply, key, list);
    return list;
}

static json_t *row_of(const char *text, const char *const *keys)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", (int)g_strv_length((char **)keys));
    json_t *row = json_object();
    for (size_t i = 0; lines[i]; i++)
        if (*g_strstrip(lines[i]))
            field_set_text(row, keys[i], lines[i]);
    return row;
}

json_t *commit_describe(const char *text)
{
    return row_of(text, WORDS("commit", "date", "author", "refs", "message"));
}

GString *status_run(const Repo *repo, GError **error)
{
    Git git = {
        WORDS("status", "--porcelain=v2", "-z", "--branch", "--no-renames", "--ignore-submodules=dirty",
              repo->paths[0] ? "-uall" : "-unormal"),
        .paths = (const char *const *)repo->paths,
        .compares_only = true,
    };
    return repo_run(repo, &git, error);
}

bool status_parse(const char *field, Difference *ret_difference)
{
    /* How many words come before the path, by the kind of row. */
    unsigned words = field[0] == '?' ? 1 : field[0] == '1' ? 8 : field[0] == 'u' ? 10 : 0;
    const char *space = words ? field : NULL;
    for (unsigned i = 0; space && i < words; i++)
        space = strchr(space + 1, ' ');
    if (space)
        *ret_difference = field[0] == '?' ? (Difference){ space + 1, '.', '.', .untracked = true }
                                          : (Difference){ space + 1, field[2], field[3], .conflict = field[0] == 'u' };
    return space != NULL;
}

static const char *word_for(char letter)
{
    return letter == 'A' ? "added" : letter == 'D' ? "deleted" : letter == '.' ? NULL : "modified";
}

static json_t *describe_difference(const Difference *difference)
{
    json_t *row = json_object();
    field_set_text(row, "path", difference->path);
    field_set_text(row, "staged", difference->conflict ? NULL : word_for(difference->staged));
    field_set_text(row, "unstaged",
                   difference->untracked  ? "untracked"
                   : difference->conflict ? "conflict"
                                          : word_for(difference->unstaged));
    return row;
}

/* The words of a heading, such as "#", "branch.ab", "+1", "-2". */
static void add_heading(json_t *reply, char **words)
{
    static const char *const keys[][2] = {
        { "branch.oid", "commit" },
        { "branch.head", "branch" },
        { "branch.upstream", "upstream" },
    };
    guint count = g_strv_length(words);
    for (size_t i = 0; i < G_N_ELEMENTS(keys) && count == 3; i++)
        if (g_str_equal(words[1], keys[i][0]) && !g_str_equal(words[2], "(initial)"))
            field_set_text(reply, keys[i][1], words[2]);
    if (count == 4 && g_str_equal(words[1], "branch.ab")) {
        field_set_int(reply, "ahead", g_ascii_strtoll(words[2], NULL, 10));
        field_set_int(reply, "behind", -g_ascii_strtoll(words[3], NULL, 10));
    }
}

static bool hides_difference(const Repo *repo, const Difference *difference)
{
    g_autofree char *path =
        g_strndup(difference->path, strlen(difference->path) - g_str_has_suffix(difference->path, "/"));
    return repo_hides(repo, path);
}

bool git_status(const Repo *repo, json_t *reply, GError **error)
{
    g_autoptr(GString) status = status_run(repo, error);
    if (!status)
        return false;
    json_t *rows = json_array();
    Page page = page_of(repo, ROWS_DEFAULT);
    FOR_FIELD(field, status) {
        Difference difference;
        if (!status_parse(field, &difference)) {
            g_auto(GStrv) words = g_strsplit(field, " ", -1);
            add_heading(reply, words);
        } else if (hides_difference(repo, &difference)) {
            reply_count(reply, "hidden");
        } else if (page_takes(&page, reply)) {
            json_array_append_new(rows, describe_difference(&difference));
        }
    }
    field_set_text(reply, "unfinished", repo_unfinished(repo));
    json_object_set_new(reply, "changes", rows);
    field_set_flag(reply, "clean", page.seen == 0 && !field_flag(reply, "hidden"));
    return true;
}

bool git_log(const Repo *repo, json_t *reply, GError **error)
{
    const char *ref = repo_arg(repo, "ref");
    if (ref && *ref == '-')
        return fail(error, JISR_ERROR_INVALID, "`ref` takes a branch, a tag, a commit or A..B, and no option.");
    Page page = page_of(repo, COMMITS_DEFAULT);
    g_autofree char *count = g_strdup_printf("--max-count=%" G_GINT64_FORMAT, page.offset + page.limit + 1);
    Git git = { WORDS("log", "-z", "--no-color", "--no-patch", "--no-notes", COMMIT_FORMAT("%s"), count, ref),
                .paths = (const char *const *)repo->paths };
    g_autoptr(GString) log = repo_run(repo, &git, error);
    if (!log)
        return false;
    json_t *rows = add_list(reply, "commits");
    FOR_FIELD(field, log)
        if (page_takes(&page, reply))
            json_array_append_new(rows, commit_describe(field));
    return true;
}

static bool add_remotes(const Repo *repo, json_t *reply, GError **error)
{
    Git git = { WORDS("config", "-z", "--get-regexp", "^remote\\..*\\.url$"), .may_say_no = true };
    g_autoptr(GString) settings = repo_run(repo, &git, error);
    if (!settings)
        return false;
    json_t *rows = add_list(reply, "remotes");
    FOR_FIELD(setting, settings) {
        g_auto(GStrv) parts = g_strsplit(setting + strlen("remote."), ".url\n", 2);
        const char *url = parts[0] && parts[1] ? parts[1] : "";
        /* A token may stand in place of the user's name, or in the query. */
        const char *scheme_end = strstr(url, "://"), *at = strrchr(url, '@');
        const char *rest = scheme_end && at > scheme_end ? at + 1 : url;
        json_t *row = json_object();
        field_set_text(row, "name", parts[0]);
        field_set_format(row, "url", "%.*s%.*s", rest == url ? 0 : (int)(scheme_end + strlen("://") - url), url,
                         (int)strcspn(rest, "?"), rest);
        json_array_append_new(rows, row);
    }
    return true;
}

bool git_branch(const Repo *repo, json_t *reply, GError **error)
{
    const char *format = "--format=%(refname:short)%0a%(objectname:short)%0a%(creatordate:iso-strict)%0a"
                         "%(upstream:short) %(upstream:track)%0a%(HEAD)%0a%(subject)%00";
    Git git = { WORDS("for-each-ref", "--sort=-creatordate", "--sort=-HEAD", format, "refs/heads", "refs/remotes") };
    g_autoptr(GString) refs = repo_run(repo, &git, error);
    if (!refs)
        return false;
    json_t *rows = add_list(reply, "branches");
    Page page = page_of(repo, ROWS_DEFAULT);
    FOR_FIELD(field, refs) {
        const char *text = field + (*field == '\n');
        if (!*text || !page_takes(&page, reply))
            continue;
        json_t *row = row_of(text, WORDS("name", "commit", "date", "upstream", "current", "message"));
        if (field_text(row, "current"))
            field_set_flag(row, "current", true);
        json_array_append_new(rows, row);
    }
    return add_remotes(repo, reply, error);
}
