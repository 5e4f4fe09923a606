/* The parts of the file system that a read-only command may read, each with the survey of its hidden files. */
#pragma once
#include "remote/runner/sandbox/survey.h"

typedef enum {
    REGION_SITE,   /* the roots and the other folders where secrets come and go; watched */
    REGION_SYSTEM, /* programs and the system's records; only scanned */
    REGION_COUNT,
} RegionKind;

typedef struct {
    GStrv programs; /* the owner's additions to PATH, which may be read with the libraries beside them */
    Patterns *bulk; /* the trees that are not worth watching */
    gint64 life;    /* as for survey_new */
} RegionSettings;

RegionSettings region_settings(const json_t *hello, const char *const *programs, gint64 life);
void region_settings_clear(RegionSettings *settings);

typedef struct {
    GPtrArray *tops; /* physical, and none beneath another */
    Survey *survey;
} Region;

/* Scans. `settings` must outlive it. */
Region *region_new(RegionKind kind, const RegionSettings *settings, const View *view, const Deadline *deadline,
                   GError **error);
void region_free(Region *region);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Region, region_free)
