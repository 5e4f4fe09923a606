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
    ASK_ALL_LINKS,   /* the LINK_ cells, but for the last two */
    /* About the table $2 in the schema $1, which is NULL for the default. */
    ASK_COLUMNS,   /* the COLUMN_ cells */
    ASK_INDEXES,   /* the INDEX_ cells, for each column of each index */
    ASK_LINKS,     /* the LINK_ cells, for each column of each foreign key from or to it */
    ASK_OBSTACLES, /* what keeps rows from being captured, and the events that it concerns */
    ASK_COUNT,
} Question;

enum {
    COLUMN_NAME,
    COLUMN_TYPE,
    COLUMN_NULLABLE,
    COLUMN_DEFAULT,
    COLUMN_EXTRA, /* "generated", "auto", "on update" or NULL */
    COLUMN_CHARSET,
};

enum {
    INDEX_NAME,
    INDEX_KIND,   /* "primary", "unique" or "index" */
    INDEX_COLUMN, /* or an expression */
    INDEX_PARTIAL,
};

enum {
    LINK_NAME,
    LINK_CHILD_SCHEMA,
    LINK_CHILD,
    LINK_CHILD_COLUMN,
    LINK_PARENT,
    LINK_PARENT_COLUMN,
    LINK_ON_DELETE,
    LINK_ON_UPDATE,
    LINK_TO_TABLE,   /* whether the table that was asked about is the parent */
    LINK_FROM_TABLE, /* and whether it is the child */
};

/* `first` and `second` are SQL. Returns the step's index. */
guint catalog_ask(Batch *batch, EngineKind engine, Question question, const char *first, const char *second);

/* The same about a set of names. */
guint catalog_ask_names(Batch *batch, EngineKind engine, Question question, json_t *names);

/* The same about one table, given its names as they are. */
guint catalog_ask_table(Batch *batch, EngineKind engine, Question question, const char *schema, const char *table);
