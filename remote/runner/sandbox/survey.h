/* Where hidden files lie. Landlock can only allow, and a right on a folder reaches all beneath it, so a folder with a
 * hidden file anywhere below is "mixed": its entries must be allowed one by one. A survey finds those folders with one
 * scan, and keeps up through inotify. Not safe from several threads. */
#pragma once
#include "base/clock.h"
#include "remote/runner/access/patterns.h"
#include "remote/runner/access/rules.h"

/* If more folders than this need a watch, or the kernel grants fewer, each call scans again. */
#define SURVEY_WATCH_LIMIT 20000
/* How many folders inside dependency and protected trees are watched. The others are only scanned, now and then. */
#define SURVEY_BULK_WATCH_LIMIT 500

#define SURVEY_LIFE G_TIME_SPAN_MINUTE

typedef struct Survey Survey;

/* Scans the physical paths `tops`. `bulk`, which is borrowed, names the trees that are not worth watching; with NULL
 * nothing is watched. What lies under one of the paths `others` is left to another survey.
 * If any folder is not watched, the survey is trusted for `life`, or for a hundred times as long as the scan took. */
Survey *survey_new(const View *view, const char *const *tops, const char *const *others, const Patterns *bulk,
                   gint64 life, const Deadline *deadline, GError **error);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* The monotonic time to start on the next survey, if this one is not to expire first. G_MAXINT64 for never. */
gint64 survey_due(const Survey *survey);

bool survey_is_mixed(const Survey *survey, const char *folder);
/* Whether the folder could not be listed, though it can be entered. It may hold anything, so it counts as hidden. */
bool survey_is_opaque(const Survey *survey, const char *folder);

typedef enum {
    SURVEY_CURRENT,
    SURVEY_NARROWED, /* something that was allowed no longer is, so the ruleset must be made again */
    SURVEY_STALE,    /* it has lost track, and must be replaced */
} SurveyNews;

/* Takes in what has happened since the last time. Appends to `arrivals` the paths of new entries in mixed folders. */
SurveyNews survey_update(Survey *survey, const View *view, const Deadline *deadline, GPtrArray *arrivals);
