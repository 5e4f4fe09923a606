/* subscriptions/listen. The lists change only when the owner edits the bundle, so the subscription is acknowledged
 * as empty and ended at once: some clients drop the server if the method is missing. */
#include "gateway/mcp/method.h"

json_t *mcp_listen(McpRequest *request)
{
    json_t *result = json_pack("{s:{s:O}}", "_meta", MCP_META("subscriptionId"), request->id);
    json_auto_t *acknowledgement =
        json_pack("{s:s, s:s, s:{s:O, s:{}}}", "jsonrpc", "2.0", "method", "notifications/subscriptions/acknowledged",
                  "params", "_meta", json_object_get(result, "_meta"), "notifications");
    if (request->peer->notify)
        request->peer->notify(request->peer->data, acknowledgement);
    return result;
}
