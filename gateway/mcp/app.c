#include "gateway/mcp/app.h"

#include "base/asset.h"
#include "gateway/tools/listing.h"

static const char *part(const char *name)
{
    g_autofree char *path = g_strconcat("gateway/mcp/assets/", name, NULL);
    return asset_find(path)->data;
}

/* The page is whole in itself and declares no `csp`, so a host lets it reach no network. */
json_t *app_contents(void)
{
    json_t *page = json_sprintf("%s<style>%s</style><script type=\"module\">%s</script>", part("chain.html"),
                                part("chain.css"), part("chain.js"));
    return json_pack("{s:[{s:s, s:s, s:o, s:{s:{s:b}}}]}", "contents", "uri", CHAIN_VIEW_URI, "mimeType",
                     "text/html;profile=mcp-app", "text", page, "_meta", "ui", "prefersBorder", true);
}
