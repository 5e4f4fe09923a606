/* What each engine's catalog is asked, in one shape for all three. */
#pragma once
#include "remote/db/session.h"

typedef enum {
    /* About the names in $1. */
    ASK_NAMED_COLUMNS, /* the cells that hidden.h names, up to the place */
    ASK_VIEWS,         /* the first three of those, and the definition; the engine's own views are left out */
    ASK_FUNCTIONS,     /* name, of those that may have effects */
    ASK_LOADED,        /* the same for loadable functions; the account may not be allowed to ask */
    /* About the database. */
    ASK_SERVER,      /* version, whether the account is an admin */
    ASK_TABLES,      /* name, kind, estimated rows, bytes */
    ASK_ALL_COLUMNS, /* table, column, whether it is in the primary key */
    ASK_ALL_LINKS,   /* as ASK_LINKS */
    /* About the table $2 in the schema $1, which is NULL for the default. */
    ASK_COLUMNS, /* name, type, nullable, default, extra ("generated", "auto", "on update"), character set */
    ASK_INDEXES, /* name, "primary" or "unique" or "index", column or expression, whether partial */
    ASK_LINKS,   /* name, child's schema, child, column, parent, its column, on delete, on update, whether the table is
                    the parent, and the child */
    ASK_OBSTACLES, /* what keeps rows from being captured, and the events that it concerns */
    ASK_COUNT,
} Question;

/* `first` and `second` are SQL. Returns the step's index. */
guint catalog_ask(Batch *batch, EngineKind engine, Question question, const char *first, const char *second);

/* The same about a set of names. */
guint catalog_ask_names(Batch *batch, EngineKind engine, Question question, json_t *names);

/* The same about one table, given its names as they are. */
guint catalog_ask_table(Batch *batch, EngineKind engine, Question question, const char *schema, const char *table);
