/* MCP messages through the real dispatcher and every tool, on a gateway that can reach nothing. Each answer is well
 * formed, and a read-only grant changes nothing. The input is the messages of one client, in which $CHAIN is its
 * newest chain; each run is rolled back. */
#include "gateway/mcp/mcp.h"

#include "gateway/tools/listing.h"
#include "gateway/tools/tool.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/island.h"

/* Tools that wait are cancelled after this long. */
#define PATIENCE (20 * G_TIME_SPAN_MILLISECOND)

static bool is_late(void *end)
{
    return g_get_monotonic_time() > *(gint64 *)end;
}

static void check_tool_result(const json_t *request, const json_t *result, bool read_only)
{
    const Tool *tool = tool_find(field_text(json_object_get(request, "params"), "name"));
    g_assert_nonnull(tool);
    const char *text = field_text(json_array_get(json_object_get(result, "content"), 0), "text");
    g_assert_nonnull(text);
    bool failed = field_flag(result, "isError");
    g_assert_cmpint(json_is_object(json_object_get(result, "structuredContent")), ==, !failed);
    g_assert_true(!read_only || tool->effect == EFFECT_READ || (failed && g_str_has_prefix(text, "denied: ")));
}

/* `request` is NULL within a batch. */
static void check_answer(const json_t *request, const json_t *answer, bool read_only)
{
    const json_t *result = json_object_get(answer, "result"), *failure = json_object_get(answer, "error");
    g_assert_true(field_is(answer, "jsonrpc", "2.0") && json_object_get(answer, "id"));
    g_assert_true(result ? json_is_object(result) && !failure
                         : field_int(failure, "code", 0) < 0 && field_text(failure, "message"));
    if (!result || !request)
        return;
    g_assert_true(json_equal(json_object_get(answer, "id"), json_object_get(request, "id")));
    if (field_is(request, "method", "tools/call"))
        check_tool_result(request, result, read_only);
}

static void exchange(Gateway *gateway, const Principal *who, const char *text)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *message = json_decode_bounded(text, strlen(text), &error);
    const json_t *params = json_object_get(message, "params");
    const char *version = field_text(json_object_get(params, "_meta"), "io.modelcontextprotocol/protocolVersion");
    McpHeaders headers = { version, field_text(message, "method"),
                           field_text(params, "name") ?: field_text(params, "uri") };
    gint64 end = g_get_monotonic_time() + PATIENCE;
    McpPeer peer = { gateway, who, &headers, .cancelled = is_late, .data = &end };
    unsigned status = 400;
    json_auto_t *answer = message ? mcp_answer(&peer, message, &status) : mcp_parse_error(error);
    g_assert_cmpint(status == 202, ==, !answer);
    if (!answer)
        return;
    g_autofree char *sent = json_encode(answer);
    json_auto_t *received = json_decode(sent, strlen(sent), NULL);
    g_assert_nonnull(received);
    if (!json_is_array(received))
        check_answer(message, received, who->read_only);
    FOR_JSON(item, received)
        check_answer(NULL, item, who->read_only);
}

static json_t *newest_chain(Db *db)
{
    json_t *row = db_row(db, NULL, "SELECT * FROM chains ORDER BY rowid DESC LIMIT 1");
    g_assert_nonnull(row);
    return row;
}

void fuzz_one(Input input)
{
    static Gateway *gateway;
    if (!gateway) {
        gateway = island_open();
        chains_halt(gateway->chains);
    }
    Principal who = { "grant", "fuzzer", .read_only = take_byte(&input) == 'r' };
    g_autoptr(DbTransaction) undone = db_begin(gateway->db, DB_UNSYNCED, NULL);
    while (input.size) {
        json_auto_t *chain = newest_chain(gateway->db);
        g_assert_true(!who.read_only || json_is_null(chain));
        g_autofree char *text = replaced(take_text(&input), "$CHAIN", field_text_or(chain, "id", "none"));
        exchange(gateway, &who, text);
    }
    json_auto_t *applied = db_row(gateway->db, NULL, "SELECT 1 FROM changes WHERE state != 'pending'");
    g_assert_true(json_is_null(applied));
}
