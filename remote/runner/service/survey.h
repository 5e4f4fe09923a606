/* What runs on the host: its units, nginx's sites, and PHP. */
#pragma once
#include "remote/runner/op.h"

/* "service_read": {action: list | status | nginx_sites | php, unit?} → the tool's result */
json_t *op_service_read(Request *request, GError **error);
