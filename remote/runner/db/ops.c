#include "remote/runner/db/db.h"

const Op db_ops[] = {
    { "connect", op_connect },
    { "app_env", op_app_env },
    { 0 },
};
