/* Which changes count as running. The job of one that does not is fenced off, and can never start. */
#include "gateway/tools/dispatch.h"
#include "gateway/tools/repeat.h"

static void test_a_dump_runs_with_its_write(void)
{
    Gateway gateway = { .dispatcher = dispatcher_new() };
    json_auto_t *args = json_object();
    char id[] = "chg_one";
    Call call = {
        .gateway = &gateway, .who = &(Principal){ 0 }, .tool = &(Tool){ .name = "write" }, .args = args, .change_id = id
    };
    json_t *result = NULL;
    Flight *flight = flight_begin(&call, &result, NULL);
    g_assert_true(dispatch_is_running(&gateway, "chg_one") && dispatch_is_running(&gateway, "chg_one-dump"));
    g_assert_false(dispatch_is_running(&gateway, "chg_two-dump"));
    flight_end(&call, flight, args, NULL);
    g_assert_false(dispatch_is_running(&gateway, "chg_one-dump"));
    dispatcher_free(gateway.dispatcher);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/flights/a-dump-runs-with-its-write", test_a_dump_runs_with_its_write);
    return g_test_run();
}
