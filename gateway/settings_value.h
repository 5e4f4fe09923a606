/* The kinds of value that a setting can have, and the reading of a table of settings into a struct. */
#pragma once
#include "gateway/settings_source.h"

typedef enum {
    SETTING_TEXT,
    SETTING_NUMBER,      /* gint64, from `least` to `most` */
    SETTING_CHOICE,      /* an enum: the index in `choices` */
    SETTING_SWITCH,      /* bool */
    SETTING_NAME,        /* of a host */
    SETTING_LOCAL_PATH,  /* on the gateway; made absolute */
    SETTING_TARGET_PATH, /* absolute, on the target */
    SETTING_HOME_PATH,   /* the same, or starting with "~/" */
    SETTING_URL,         /* http or https, kept as given */
    SETTING_BASE_URL,    /* the same with no query, normalised, and with no final slash */
    SETTING_ADDRESS,     /* an IP address */
    SETTING_NETWORK,     /* the same, with an optional /length */
    SETTING_WEB_HOST,    /* "*", a network, or a name, "*.name" or an address with an optional port; "none" is empty */
    SETTING_FINGERPRINT,
} SettingKind;

typedef struct {
    const char *key; /* after the prefix */
    size_t offset;
    SettingKind kind;
    const char *fallback;
    bool list; /* a GStrv of that kind, comma-separated */
    gint64 least, most;
    const char *const *choices;
} Setting;

/* `table` ends with an empty row. `values` must be cleared even after a failure. */
bool settings_read(SettingsSource *source, const char *prefix, const Setting *table, void *values, GError **error);
void settings_clear(const Setting *table, void *values);

/* "scheme://host[:port]" of a URL that was read as a setting. */
char *url_origin(const char *url);
