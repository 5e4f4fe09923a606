/* A tool is one row: it yields the listing, the argument checks, the gate and the reference page. */
#pragma once
#include "base/json.h"
#include "base/text.h"

typedef struct Call Call;

typedef enum {
    PARAM_TEXT,
    PARAM_INT,
    PARAM_FLAG,
    PARAM_TEXTS,
    PARAM_INTS,
    PARAM_OBJECTS, /* each with `fields` */
} ParamType;

typedef enum { OPTIONAL, REQUIRED } ParamNeed;

typedef struct Param {
    const char *name;
    ParamType type;
    ParamNeed need;
    /* For the reference page and for refusals. The listing has no room for it. */
    const char *about;
    const char *const *choices;
    /* The range of a number; 0 and 0 mean any that is not negative. */
    gint64 least, most;
    const struct Param *fields;
    /* Never recorded or shown. */
    bool secret;
    /* For an optional text: "" is a value, and not a way of leaving it out. */
    bool may_be_empty;
} Param;

#define PARAMS(...) ((const Param[]){ __VA_ARGS__ __VA_OPT__(, ){ 0 } })
#define CHOICES(...) WORDS(__VA_ARGS__)

typedef enum {
    EFFECT_READ,
    /* Changes the gateway's own records, and touches a host only through other tools. */
    EFFECT_CHAIN,
    /* Changes a host. Gated, and takes `chain_id` and `again` without declaring them. */
    EFFECT_WRITE,
} Effect;

typedef enum {
    /* Works on a host, and takes `host` without declaring it. */
    TOOL_HOST = 1 << 0,
    /* Can reach beyond the owner's hosts. */
    TOOL_OPEN_WORLD = 1 << 1,
    /* Honours call->dry_run, so its exact effect can be shown to the owner first. */
    TOOL_PREVIEWS = 1 << 2,
    /* Often takes seconds, so progress is worth a stream. */
    TOOL_SLOW = 1 << 3,
    /* A host with MCP Apps shows the chain's view beside each call. */
    TOOL_VIEW = 1 << 4,
} ToolFlags;

typedef struct Tool {
    const char *name;
    const char *title;
    /* All that the model is told. The 40 tools share 24 KB, so 150 bytes is the average to keep. */
    const char *summary;
    Effect effect;
    ToolFlags flags;
    /* A declared `chain_id` is resolved to call->chain, and must be live, unless `any_chain`. */
    const Param *params;
    bool any_chain;

    /* The scope entries that each call needs, or a function that calls call_needs for those that its arguments
     * imply. Paths are not among them: the runner holds those to the permit, on the descriptor that it then uses. */
    const char *const *scope;
    bool (*needs)(Call *call, GError **error);
    /* True if this write only takes back the chain's own work, which it may do at any stage. */
    bool (*takes_back)(Call *call);
    /* The kind under which a write enters the ledger. `needs` may choose another in call->change_kind. */
    const char *change_kind;

    /* For a read that one list argument turns into a write: that argument, and the row that then serves the call. */
    const char *writes_with;
    const struct Tool *as_write;

    /* Returns one object, from which both forms of the result are made. */
    json_t *(*run)(Call *call, GError **error);
} Tool;

/* In listing order; ends with NULL. */
extern const Tool *const tools[];

const Tool *tool_find(const char *name);
