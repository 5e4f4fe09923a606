#include "base/asset.h"

#include <glib.h>

const Asset *asset_find(const char *path)
{
    for (const Asset *asset = assets; asset->path; asset++)
        if (g_str_equal(asset->path, path))
            return asset;
    return NULL;
}
