/* The table of validators, which serves config_check, every change to a file, and the check before a reload.
 *
 * A validator judges either one file's content, alone, or a whole configuration as it lies on the disk. */
#pragma once
#include "base/clock.h"
#include "base/text.h"
#include "remote/runner/validate/nginx_config.h"

#define VALIDATE_BYTES_MAX ((size_t)16 << 20)

typedef enum {
    VERDICT_VALID,
    VERDICT_INVALID,
    VERDICT_UNCHECKED, /* the validator is missing, or cannot judge this */
    VERDICT_LATE,      /* it ran out of time */
} VerdictKind;

typedef struct {
    VerdictKind kind;
    char *message; /* quotes no hidden file; for a valid subject its warnings, or NULL */
} Verdict;

Verdict verdict_of(VerdictKind kind, const char *format, ...) G_GNUC_PRINTF(2, 3);
void verdict_clear(Verdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Verdict, verdict_clear)

/* What the checks of one call share. */
typedef struct {
    Runner *runner;
    const View *view;
    const Deadline *deadline;
    NginxConfig *nginx; /* what the host's needed when first asked */
} Scene;

void scene_clear(Scene *scene);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scene, scene_clear)

typedef struct {
    Scene *scene;
    const char *path; /* of the file, or of the configuration's main file */
    GBytes *content;  /* of a file that is judged alone */
    GBytes *model;    /* what that file held before, which shows its dialect; NULL if it is new or is not changing */
    bool hidden;
} Subject;

typedef struct {
    const char *kind; /* as config_check names it */
    Verdict (*check)(const Subject *subject);
    /* The paths that it serves, as fnmatch patterns in which * crosses folders. Without `paths`, `whole` decides. */
    const char *const *paths, *const *except;
    /* Whether a file of any other path is served too. Optional. */
    bool (*adopts)(const char *path);
    /* For a whole configuration: the main file of the one that `path` is part of, or NULL. */
    char *(*whole)(Scene *scene, const char *path);
    /* What config_check looks at if it is given no path: the last file that matches the first pattern with a match. */
    const char *const *usual;
} Validator;

/* Ends with an empty row. */
extern const Validator validators[];

bool validator_serves(const Validator *validator, const char *path);

/* Whether `path` matches one of the patterns, which may be NULL. */
bool path_matches(const char *path, const char *const *patterns);

/* The rows' functions. */
Verdict check_json(const Subject *subject);
Verdict check_yaml(const Subject *subject);
Verdict check_php(const Subject *subject);
Verdict check_php_ini(const Subject *subject);
Verdict check_php_fpm(const Subject *subject);
Verdict check_composer(const Subject *subject);
Verdict check_compose(const Subject *subject);
Verdict check_sshd(const Subject *subject);
Verdict check_sudoers(const Subject *subject);
Verdict check_unit(const Subject *subject);
Verdict check_nginx(const Subject *subject);
char *whole_of_php_fpm(Scene *scene, const char *path);
char *whole_of_sshd(Scene *scene, const char *path);
char *whole_of_drop_in(Scene *scene, const char *path);
char *whole_of_nginx(Scene *scene, const char *path);
bool is_linked_unit(const char *path);

#define COMPOSE_MISSING \
    "Docker Compose is not installed on this host. On Debian it comes with the package docker-compose."

/* The words that start Compose on this host, or NULL. */
const char *const *compose_program(Runner *runner);

/* The main file of the configuration that this host's nginx loads, or would if it were installed. */
const char *nginx_main(const Scene *scene);
