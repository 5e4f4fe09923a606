/* The actions that show what files hold. Git is first asked which paths and blobs are involved, and then for the
 * content of only those that may be shown. */
#include "base/text.h"
#include "remote/runner/git/actions.h"

#define DIFF_FILES_MAX 1000
#define PAGE_BYTES 30000
#define LINE_BYTES 2000
#define BLAME_ID_LENGTH 8
#define SUBMODULE_MODE "160000"

#define DIFF "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short", "--ignore-submodules=dirty"

/* Sets `key` to the lines of `text` that the request asks for. */
static void add_page(const Repo *repo, json_t *reply, const char *key, const GString *text)
{
    gint64 offset = field_int(repo->request->args, "offset", 0);
    gint64 limit = field_int(repo->request->args, "limit", G_MAXINT32);
    g_autoptr(GString) page = g_string_new(NULL);
    const char *line = text->str, *end = text->str + text->len;
    for (gint64 number = 0; line < end; number++) {
        size_t length = (const char *)(memchr(line, '\n', end - line) ?: end) - line;
        if (number - offset >= limit || page->len > PAGE_BYTES) {
            field_set_int(reply, "next_offset", number);
            break;
        }
        if (number >= offset) {
            size_t kept = text_boundary(line, length, LINE_BYTES);
            /* Part of a word might be part of a secret, which masking would no longer know. */
            while (kept < length && kept > 0 && !strchr(" ,;", line[kept]))
                kept--;
            g_string_append(g_string_append_len(page, line, (gssize)kept), kept < length ? "…\n" : "\n");
        }
        line += MIN(length + 1, (size_t)(end - line));
    }
    json_object_set_new(reply, key, json_from_bytes(page->str, page->len));
}

GString *diff_list(const Repo *repo, const char *const *revisions, GError **error)
{
    Git git = { WORDS(DIFF, "--raw", "-z", "--no-abbrev", "--no-renames"), revisions, (const char *const *)repo->paths,
                .compares_only = true };
    return repo_run(repo, &git, error);
}

/* Naming a file that has become a folder would also name what is in it. */
static bool holds_any(const char *path, const GPtrArray *others)
{
    for (guint i = 0; i < others->len; i++)
        if (g_str_has_prefix(others->pdata[i], path) && ((const char *)others->pdata[i])[strlen(path)] == '/')
            return true;
    return false;
}

/* To print where a submodule's work tree stands, git would have to open that one's .git too. */
static bool note_submodule(const Delta *delta, json_t *reply)
{
    if (!strstr(delta->head, " " SUBMODULE_MODE " "))
        return false;
    if (!json_object_get(reply, "submodules"))
        json_object_set_new(reply, "submodules", json_array());
    json_add_text(json_object_get(reply, "submodules"), delta->path);
    return true;
}

static GPtrArray *choose_files(const Repo *repo, Past *past, const GString *raw, bool work_tree, json_t *reply)
{
    g_autoptr(GArray) deltas = deltas_parse(raw);
    g_autoptr(GPtrArray) withheld = g_ptr_array_new();
    g_autoptr(GPtrArray) visible = g_ptr_array_new();
    for (guint i = 0; i < deltas->len; i++) {
        const Delta *delta = &g_array_index(deltas, Delta, i);
        if (past_withholds(past, repo, delta->path, delta->head))
            g_ptr_array_add(withheld, (char *)delta->path);
        else if (!work_tree || !note_submodule(delta, reply))
            g_ptr_array_add(visible, (char *)delta->path);
    }
    if (withheld->len)
        field_set_int(reply, "hidden", withheld->len);
    GPtrArray *chosen = g_ptr_array_new_null_terminated(1, NULL, true);
    for (guint i = 0; i < visible->len; i++)
        if (chosen->len < DIFF_FILES_MAX && g_utf8_validate(visible->pdata[i], -1, NULL) &&
            !holds_any(visible->pdata[i], withheld))
            g_ptr_array_add(chosen, visible->pdata[i]);
        else
            reply_count(reply, "files_omitted");
    return chosen;
}

static bool add_diff(const Repo *repo, const char *from, const char *to, json_t *reply, GError **error)
{
    g_autoptr(Past) past = past_open(repo, WORDS(from, to), error);
    g_autoptr(GString) raw = past ? diff_list(repo, WORDS(from, to), error) : NULL;
    if (!raw)
        return false;
    g_autoptr(GPtrArray) files = choose_files(repo, past, raw, !to, reply);
    Git git = { WORDS(DIFF, "--find-renames", "--stat=120", "--stat-count=100", "--patch"), WORDS(from, to),
                (const char *const *)files->pdata };
    g_autoptr(GString) patch = files->len ? repo_run(repo, &git, error) : g_string_new(NULL);
    if (patch)
        add_page(repo, reply, "diff", patch);
    return patch != NULL;
}

/* The commit that `ref` names, or else the empty tree: what comes before the first commit. */
static char *commit_or_nothing(const Repo *repo, const char *ref, GError **error)
{
    g_autofree char *id = repo_ask(repo, WORDS("rev-parse", "--quiet", "--verify", ref), error);
    return id && !*id ? repo_ask(repo, WORDS("hash-object", "-t", "tree", "--stdin"), error) : g_steal_pointer(&id);
}

static bool diff_range(const Repo *repo, const char *ref, const char *dots, json_t *reply, GError **error)
{
    bool since_fork = dots[2] == '.';
    g_autofree char *left = dots == ref ? g_strdup("HEAD") : g_strndup(ref, dots - ref);
    const char *right = dots + strlen("..") + since_fork;
    g_autofree char *from = repo_commit(repo, left, error);
    g_autofree char *to = from ? repo_commit(repo, *right ? right : "HEAD", error) : NULL;
    g_autofree char *fork = to && since_fork ? repo_ask(repo, WORDS("merge-base", from, to), error) : NULL;
    if (fork && !*fork)
        return fail(error, JISR_ERROR_NOT_FOUND, "Those commits have no ancestor in common. Compare them with A..B.");
    return to && (fork || !since_fork) && add_diff(repo, fork ?: from, to, reply, error);
}

bool git_diff(const Repo *repo, json_t *reply, GError **error)
{
    const char *ref = repo_arg(repo, "ref");
    const char *dots = ref ? strstr(ref, "..") : NULL;
    if (dots)
        return diff_range(repo, ref, dots, reply, error);
    g_autofree char *from = ref ? repo_commit(repo, ref, error) : commit_or_nothing(repo, "HEAD", error);
    return from && add_diff(repo, from, NULL, reply, error);
}

static bool refuse_hidden(const char *path, GError **error)
{
    return fail(error, JISR_ERROR_HIDDEN,
                "%s is hidden, or in this repository's history it shares its name or content with a hidden file. The "
                "action \"log\" still tells when it changed. Only the owner can lift the rule, in this host's SHOW "
                "setting.",
                path);
}

/* The id of the file's blob in that commit, if it may be shown. */
static char *visible_blob(const Repo *repo, const char *commit, const char *path, GError **error)
{
    if (repo_hides(repo, path)) {
        refuse_hidden(path, error);
        return NULL;
    }
    g_autoptr(Past) past = past_open(repo, WORDS(commit), error);
    g_autoptr(GString) entry =
        past ? repo_run(repo, &(Git){ WORDS("ls-tree"), WORDS(commit), WORDS(path) }, error) : NULL;
    if (!entry)
        return NULL;
    g_auto(GStrv) words = g_strsplit_set(entry->str, " \t", 4);
    if (g_strv_length(words) < 4 || !g_str_equal(words[1], "blob") || g_str_equal(path, "."))
        return fail_null(error, JISR_ERROR_NOT_FOUND, "Commit %.12s has no file %s. Paths start at the top, %s.",
                         commit, path, repo->top);
    return past_withholds(past, repo, path, words[2]) && !refuse_hidden(path, error) ? NULL : g_strdup(words[2]);
}

static bool show_file(const Repo *repo, const char *commit, const char *given, json_t *reply, GError **error)
{
    g_autofree char *path = repo_path(repo, given, error);
    g_autofree char *blob = path ? visible_blob(repo, commit, path, error) : NULL;
    g_autoptr(GString) content = blob ? repo_run(repo, &(Git){ WORDS("cat-file", "blob", blob) }, error) : NULL;
    if (!content)
        return false;
    field_set_text(reply, "path", path);
    field_set_int(reply, "size", (gint64)content->len);
    if (strlen(content->str) < content->len) {
        field_set_flag(reply, "binary", true);
    } else {
        field_set_int(reply, "start_line", field_int(repo->request->args, "offset", 0) + 1);
        add_page(repo, reply, "content", content);
    }
    return true;
}

/* A date between braces may hold colons of its own. */
static const char *path_separator(const char *ref)
{
    for (bool braced = false; *ref; ref++) {
        braced = *ref == '{' || (braced && *ref != '}');
        if (*ref == ':' && !braced)
            return ref;
    }
    return NULL;
}

bool git_show(const Repo *repo, json_t *reply, GError **error)
{
    const char *ref = repo_arg(repo, "ref") ?: "HEAD";
    const char *colon = path_separator(ref);
    g_autofree char *name = colon ? g_strndup(ref, colon - ref) : g_strdup(ref);
    g_autofree char *commit = repo_commit(repo, name, error);
    if (!commit || colon)
        return commit && show_file(repo, commit, colon + 1, reply, error);

    g_autofree char *text =
        repo_ask(repo, WORDS("log", "-1", "--no-color", "--no-patch", COMMIT_FORMAT("%B"), commit, "--"), error);
    g_autofree char *first_parent = g_strconcat(commit, "^", NULL);
    g_autofree char *from = text ? commit_or_nothing(repo, first_parent, error) : NULL;
    if (!from)
        return false;
    json_object_update_new(reply, commit_describe(text));
    return add_diff(repo, from, commit, reply, error);
}

/* From git's porcelain form, which describes each commit once. */
static GString *annotate(const GString *porcelain)
{
    GString *out = g_string_new(NULL);
    g_autoptr(GHashTable) labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) lines = g_strsplit_set(porcelain->str, "\n", -1);
    const char *header = NULL, *author = "";
    for (char **line = lines; *line; line++) {
        header = header ?: *line;
        g_autofree char *id = g_strndup(header, strcspn(header, " "));
        if (g_str_has_prefix(*line, "author ")) {
            author = *line + strlen("author ");
        } else if (g_str_has_prefix(*line, "author-time ")) {
            g_autofree char *time = clock_format(g_ascii_strtoll(strchr(*line, ' '), NULL, 10) * 1000);
            g_hash_table_insert(labels, g_strdup(id),
                                g_strdup_printf("%.*s %.10s %s", BLAME_ID_LENGTH, id, time, author));
        } else if (**line == '\t') {
            g_string_append_printf(out, "%s| %s\n", (char *)g_hash_table_lookup(labels, id) ?: "", *line + 1);
            header = NULL;
        }
    }
    return out;
}

bool git_blame(const Repo *repo, json_t *reply, GError **error)
{
    if (g_strv_length(repo->paths) != 1)
        return fail(error, JISR_ERROR_INVALID, "blame needs exactly one file in `paths`.");
    const char *ref = repo_arg(repo, "ref");
    g_autofree char *commit = repo_commit(repo, ref ?: "HEAD", error);
    g_autofree char *blob = commit ? visible_blob(repo, commit, repo->paths[0], error) : NULL;
    Git git = { WORDS("blame", "--porcelain", "--no-textconv", "--no-ignore-revs-file"), ref ? WORDS(commit) : NULL,
                (const char *const *)repo->paths };
    g_autoptr(GString) porcelain = blob ? repo_run(repo, &git, error) : NULL;
    if (!porcelain)
        return false;
    if (strlen(porcelain->str) < porcelain->len)
        return fail(error, JISR_ERROR_INVALID, "%s is not text. The action \"log\" tells who changed it.",
                    repo->paths[0]);
    g_autoptr(GString) text = annotate(porcelain);
    field_set_int(reply, "start_line", field_int(repo->request->args, "offset", 0) + 1);
    add_page(repo, reply, "content", text);
    return true;
}
