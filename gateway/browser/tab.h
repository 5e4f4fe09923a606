/* One page in a browser of its own. Every step ends by the Reach's deadline. */
#pragma once
#include "gateway/browser/watch.h"

/* In CSS pixels. */
#define TAB_PICTURE_MOST_HEIGHT 3900

typedef struct {
    const char *name;
    int width, height, scale;
    bool mobile;
    const char *platform; /* as the User-Agent gives it */
} Viewport;

typedef struct {
    const Viewport *viewport;
    Proxy *proxy;
    Chromium *chromium;
    DevTools devtools;
    Watch watch;
} Tab;

/* Both arguments are borrowed. */
Tab *tab_open(const Reach *reach, const Viewport *viewport, GError **error);
void tab_free(Tab *tab);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tab, tab_free)

/* These three return when the page has settled, or has been given long enough. */
bool tab_go(Tab *tab, const char *url, GError **error);
/* `target` is a CSS selector, or else the element's text, label, name or placeholder. */
bool tab_click(Tab *tab, const char *target, GError **error);
/* Replaces what the field holds, or chooses from a list. A final line feed presses Enter. */
bool tab_type(Tab *tab, const char *target, const char *text, GError **error);

/* As the browser has it, which no script can forge. */
char *tab_url(Tab *tab, GError **error);

/* {"title", "text", "aside": what else is in view, in fields and frames, "width", "height"} */
json_t *tab_read(Tab *tab, GError **error);

/* A JPEG in base64: of what is in view or, if `height` is not 0, of that much of the page from its top. */
char *tab_picture(Tab *tab, gint64 width, gint64 height, GError **error);
