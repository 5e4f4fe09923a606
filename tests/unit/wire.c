/* The frames and the streams of a link, with the two ends joined in memory. */
#include "remote/wire/relay.h"

#include <fcntl.h>

#define SEED 20270102

typedef struct {
    Wire *sender;
    Wire *receiver;
    GByteArray *between;
    GArray *order;      /* the ids of the messages that arrived */
    GHashTable *bodies; /* by id */
    Relay *relay;       /* gets the other frames */
} Pair;

static Pair pair_new(void)
{
    return (Pair){ wire_new(), wire_new(), g_byte_array_new(), g_array_new(false, false, sizeof(guint64)),
                   g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref) };
}

static void pair_clear(Pair *pair)
{
    g_clear_pointer(&pair->relay, relay_free);
    wire_free(pair->sender);
    wire_free(pair->receiver);
    g_byte_array_unref(pair->between);
    g_array_unref(pair->order);
    g_hash_table_unref(pair->bodies);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pair, pair_clear)

static bool collect(WireEvent *event, void *data, GError **error)
{
    Pair *pair = data;
    if (event->type != FRAME_MESSAGE)
        return !pair->relay || relay_receive(pair->relay, event, error);
    g_array_append_val(pair->order, event->id);
    g_hash_table_insert(pair->bodies, GSIZE_TO_POINTER(event->id), g_steal_pointer(&event->parcel.body));
    return true;
}

/* Moves at most `limit` bytes, and returns how many. */
static size_t move(Pair *pair, size_t limit)
{
    size_t size = 0;
    const guint8 *bytes = wire_output(pair->sender, &size);
    size = MIN(size, limit);
    g_byte_array_append(pair->between, bytes, size);
    wire_transmitted(pair->sender, size);
    g_autoptr(GError) error = NULL;
    wire_receive(pair->receiver, pair->between, collect, pair, &error);
    g_assert_no_error(error);
    return size;
}

static void move_all(Pair *pair)
{
    while (move(pair, G_MAXSIZE))
        continue;
}

static GBytes *pattern(size_t size, guint64 id)
{
    guint8 *bytes = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = i % 251 + id;
    return g_bytes_new_take(bytes, size);
}

static void send_body(Pair *pair, guint64 id, GBytes *body)
{
    json_auto_t *head = json_object();
    g_auto(Parcel) parcel = { 0 };
    g_assert_true(parcel_pack(head, body, &parcel, NULL));
    wire_send(pair->sender, id, &parcel);
}

static void send_pattern(Pair *pair, guint64 id, size_t size)
{
    g_autoptr(GBytes) body = pattern(size, id);
    send_body(pair, id, body);
}

static void test_messages_survive_any_cutting(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_auto(Pair) pair = pair_new();
    size_t sizes[80] = { 0 };
    for (size_t id = 1; id < G_N_ELEMENTS(sizes); id++) {
        sizes[id] = id < 30 ? FRAME_PAYLOAD_LIMIT - 20 + id : (size_t)g_rand_int_range(random, 0, 1 << (id % 19));
        send_pattern(&pair, id, sizes[id]);
        move(&pair, g_rand_int_range(random, 1, 40000));
    }
    while (move(&pair, g_rand_int_range(random, 1, 5000)))
        continue;
    g_assert_cmpuint(pair.order->len, ==, G_N_ELEMENTS(sizes) - 1);
    for (size_t id = 1; id < G_N_ELEMENTS(sizes); id++) {
        g_autoptr(GBytes) expected = pattern(sizes[id], id);
        g_assert_true(g_bytes_equal(expected, g_hash_table_lookup(pair.bodies, GSIZE_TO_POINTER(id))));
    }
}

static void test_absent_body_is_not_empty_body(void)
{
    g_auto(Pair) pair = pair_new();
    send_body(&pair, 1, NULL);
    send_pattern(&pair, 2, 0);
    move_all(&pair);
    g_assert_null(g_hash_table_lookup(pair.bodies, GSIZE_TO_POINTER(1)));
    g_assert_nonnull(g_hash_table_lookup(pair.bodies, GSIZE_TO_POINTER(2)));
}

static void test_small_overtakes_big(void)
{
    g_auto(Pair) pair = pair_new();
    send_pattern(&pair, 1, 8 << 20);
    move(&pair, 1000);
    send_pattern(&pair, 2, 4096);
    size_t moved = 0;
    while (!pair.order->len)
        moved += move(&pair, 1000);
    g_assert_cmpuint(g_array_index(pair.order, guint64, 0), ==, 2);
    g_assert_cmpuint(moved, <, 4 * FRAME_PAYLOAD_LIMIT);
}

static void test_largest_messages_queue_under_the_limit(void)
{
    g_auto(Pair) pair = pair_new();
    g_autoptr(GBytes) body = g_bytes_new_take(g_malloc0(MESSAGE_BODY_LIMIT), MESSAGE_BODY_LIMIT);
    send_body(&pair, 1, body);
    send_body(&pair, 2, body);
    move_all(&pair);
    g_assert_cmpuint(pair.order->len, ==, 2);

    json_auto_t *head = json_object();
    g_autoptr(GBytes) larger = g_bytes_new_take(g_malloc0(MESSAGE_BODY_LIMIT + 1), MESSAGE_BODY_LIMIT + 1);
    g_autoptr(GError) error = NULL;
    g_assert_false(parcel_pack(head, larger, &(Parcel){ 0 }, &error));
    g_assert_error(error, JISR_ERROR, JISR_ERROR_TOO_LARGE);
}

static void test_withdrawn_message_never_arrives(void)
{
    g_auto(Pair) pair = pair_new();
    send_pattern(&pair, 1, 1 << 20);
    send_pattern(&pair, 2, 10);
    move(&pair, 50000);
    g_assert_true(wire_withdraw(pair.sender, 1));
    g_assert_false(wire_withdraw(pair.sender, 2));
    move_all(&pair);
    g_assert_cmpuint(pair.order->len, ==, 1);
    g_assert_cmpuint(g_array_index(pair.order, guint64, 0), ==, 2);
}

static GError *feed(Pair *pair)
{
    size_t size = 0;
    const guint8 *bytes = wire_output(pair->sender, &size);
    g_byte_array_append(pair->between, bytes, size);
    GError *error = NULL;
    wire_receive(pair->receiver, pair->between, collect, pair, &error);
    return error;
}

static void test_broken_frames_are_refused(void)
{
    static const struct {
        FrameType type;
        guint32 head_size, body_size;
        size_t size;
        guint64 count;
        const char *complaint;
    } cases[] = {
        { 0, 0, 0, 8, 1, "not a frame" },
        { FRAME_PONG + 1, 0, 0, 8, 1, "not a frame" },
        { FRAME_DATA, 0, 0, FRAME_PAYLOAD_LIMIT + 1, 1, "not a frame" },
        { FRAME_MORE, 0, 0, 8, 1, "never began" },
        { FRAME_WITHDRAW, 0, 0, 0, 1, "never began" },
        { FRAME_MESSAGE, 0, 0, 7, 1, "malformed" },
        { FRAME_MESSAGE, 2, 0, 11, 1, "longer than it said" },
        { FRAME_MESSAGE, 100, 0, 9, 1, "cut before" },
        { FRAME_MESSAGE, MESSAGE_HEAD_LIMIT + 1, 0, 8, 1, "larger than the limit" },
        { FRAME_MESSAGE, 2, MESSAGE_BODY_LIMIT + 1, 8, 1, "larger than the limit" },
        { FRAME_MESSAGE, 2, MESSAGE_BODY_LIMIT, FRAME_PAYLOAD_LIMIT, 2, "unfinished" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(Pair) pair = pair_new();
        g_autofree guint32 *payload = g_malloc0(2 * FRAME_PAYLOAD_LIMIT);
        payload[0] = GUINT32_TO_BE(cases[i].head_size);
        payload[1] = GUINT32_TO_BE(cases[i].body_size);
        for (guint64 id = 1; id <= cases[i].count; id++)
            wire_send_frame(pair.sender, cases[i].type, id, payload, cases[i].size);
        g_autoptr(GError) error = feed(&pair);
        g_assert_nonnull(error);
        g_assert_nonnull(strstr(error->message, cases[i].complaint));
    }
}

/* Under the sanitizers, this also shows that no damage makes the parser touch what it should not. */
static void test_damage_ends_in_messages_or_an_error(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    int refused = 0;
    for (int round = 0; round < 2000; round++) {
        g_auto(Pair) pair = pair_new();
        for (guint64 id = 1; id <= 4; id++)
            send_pattern(&pair, id, g_rand_int_range(random, 0, 30));
        size_t size = 0;
        guint8 *bytes = (guint8 *)wire_output(pair.sender, &size);
        bytes[g_rand_int_range(random, 0, size)] = g_rand_int(random);
        g_autoptr(GError) error = feed(&pair);
        refused += error != NULL;
        g_assert_cmpuint(pair.order->len, <=, 4);
    }
    g_assert_cmpint(refused, >, 200);
}

static void test_stream_stops_at_its_credit(void)
{
    g_auto(Pair) pair = pair_new();
    pair.relay = relay_new(pair.receiver, 1);
    Relay *source = relay_new(pair.sender, 1);
    relay_attach(source, open("/dev/zero", O_RDONLY | O_CLOEXEC));
    size_t moved = 0;
    while (relay_watch(source).events & POLLIN) {
        g_assert_true(relay_pump(source, POLLIN));
        moved += move(&pair, G_MAXSIZE) - FRAME_HEADER_SIZE;
    }
    g_assert_cmpuint(moved, ==, RELAY_WINDOW);
    relay_free(source);

    wire_send_frame(pair.sender, FRAME_DATA, 1, "x", 1);
    g_autoptr(GError) error = feed(&pair);
    g_assert_error(error, JISR_ERROR, JISR_ERROR_INVALID);
}

static void test_unearned_credit_is_refused(void)
{
    g_auto(Pair) pair = pair_new();
    pair.relay = relay_new(pair.receiver, 1);
    wire_send_frame(pair.sender, FRAME_CREDIT, 1, "\0\0\0\1", 4);
    g_autoptr(GError) error = feed(&pair);
    g_assert_error(error, JISR_ERROR, JISR_ERROR_INVALID);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/wire/messages-survive-any-cutting", test_messages_survive_any_cutting);
    g_test_add_func("/wire/absent-body-is-not-empty-body", test_absent_body_is_not_empty_body);
    g_test_add_func("/wire/small-overtakes-big", test_small_overtakes_big);
    g_test_add_func("/wire/largest-messages-queue-under-the-limit", test_largest_messages_queue_under_the_limit);
    g_test_add_func("/wire/withdrawn-message-never-arrives", test_withdrawn_message_never_arrives);
    g_test_add_func("/wire/broken-frames-are-refused", test_broken_frames_are_refused);
    g_test_add_func("/wire/damage-ends-in-messages-or-an-error", test_damage_ends_in_messages_or_an_error);
    g_test_add_func("/wire/stream-stops-at-its-credit", test_stream_stops_at_its_credit);
    g_test_add_func("/wire/unearned-credit-is-refused", test_unearned_credit_is_refused);
    return g_test_run();
}
