/* The handle: which folders make up the bundle, and the catalog that was last read from them. */
#include "chain/bundle.h"

#include "chain/bundle/brief.h"

#include <unistd.h>

struct Bundle {
    GStrv folders;
    GMutex lock;
    Catalog *catalog; /* NULL until it is needed */
};

Bundle *bundle_load(const char *const *folders, GError **error)
{
    g_autofree char *stages = g_build_filename(folders[0], STAGES_FILE, NULL);
    if (access(stages, R_OK) < 0)
        return fail_errno_null(error, "Jisr's bundle is incomplete, so install Jisr again. Cannot read %s", stages);

    Bundle *bundle = g_new0(Bundle, 1);
    bundle->folders = g_strdupv((char **)folders);
    g_mutex_init(&bundle->lock);
    return bundle;
}

void bundle_free(Bundle *bundle)
{
    if (!bundle)
        return;
    g_clear_pointer(&bundle->catalog, catalog_unref);
    g_mutex_clear(&bundle->lock);
    g_strfreev(bundle->folders);
    g_free(bundle);
}

Catalog *bundle_catalog(const Bundle *bundle)
{
    Bundle *cache = (Bundle *)bundle;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    if (!cache->catalog)
        cache->catalog = catalog_load((const char *const *)bundle->folders);
    return catalog_ref(cache->catalog);
}

void bundle_reload(Bundle *bundle)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bundle->lock);
    g_clear_pointer(&bundle->catalog, catalog_unref);
}

char *bundle_brief(const Bundle *bundle, Stage stage, const char *task)
{
    if (stage >= STAGE_DONE)
        return g_strdup("");
    g_autoptr(Catalog) catalog = bundle_catalog(bundle);
    return brief_compose(catalog, stage, task ?: "");
}
