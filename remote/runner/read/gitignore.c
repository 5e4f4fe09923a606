#include "remote/runner/read/gitignore.h"

#include "base/fd.h"
#include "remote/runner/access/patterns.h"
#include "remote/runner/access/place.h"

#include <fcntl.h>

#define GITIGNORE_LIMIT ((size_t)1 << 20)

struct Gitignore {
    Gitignore *above;
    Patterns *patterns;
    size_t skip; /* the length of its folder's path and a slash */
};

Gitignore *gitignore_push(Gitignore *above, const char *path, int fd)
{
    struct stat status;
    if (fstatat(fd, GITIGNORE, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
        return above;
    auto_fd int file = openat(fd, GITIGNORE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    g_autoptr(GBytes) content = fd_read_all(file, GITIGNORE_LIMIT);
    if (!content)
        return above;
    Gitignore *chain = g_new(Gitignore, 1);
    *chain = (Gitignore){ above, patterns_new(PATTERNS_EXACT_CASE), path[1] ? strlen(path) + 1 : 1 };
    patterns_add_lines(chain->patterns, g_bytes_get_data(content, NULL));
    return chain;
}

void gitignore_pop(void *chain)
{
    patterns_free(((Gitignore *)chain)->patterns);
    g_free(chain);
}

Gitignore *gitignore_above(const View *view, const char *path)
{
    const char *root = view_root_of(view, path);
    if (!root || g_str_equal(root, path))
        return NULL;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(Place) place = place_find(view, path, 0, NULL);
    Gitignore *above = gitignore_above(view, folder);
    return place ? gitignore_push(above, folder, place->folder) : above;
}

void gitignore_free(Gitignore *chain)
{
    while (chain) {
        Gitignore *above = chain->above;
        gitignore_pop(chain);
        chain = above;
    }
}

bool gitignore_ignores(const Gitignore *chain, const char *path, bool is_folder)
{
    Match match = MATCH_NONE;
    for (; chain && match == MATCH_NONE; chain = chain->above)
        match = patterns_match(chain->patterns, path + chain->skip, is_folder);
    return match == MATCH_LISTED;
}
