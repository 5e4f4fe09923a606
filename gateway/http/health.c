#include "gateway/http/endpoints.h"

bool serve_health(Request *request, GError **error)
{
    json_auto_t *health = db_row(request->gateway->db, error, "SELECT 'ok' AS status FROM facts LIMIT 1");
    return health && reply_json(request, MHD_HTTP_OK, health);
}
