#include "remote/runner/db/db.h"

const Op db_ops[] = {
    { "connect", op_connect },     { "app_env", op_app_env },
    { "sqlite", op_sqlite },       { "rows_save", op_rows_save, .writes = true },
    { "rows_load", op_rows_load }, { 0 },
};
