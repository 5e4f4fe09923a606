/* Under any order of sending, withdrawing and transmitting, each message arrives whole and once, or, if it was
 * withdrawn, never. The input is pairs of an action and its amount. */
#include "remote/wire/wire.h"
#include "tests/fuzz/support/fuzz.h"

#define MESSAGES_MOST 16
#define NO_BODY 255

typedef struct {
    Wire *sender, *receiver;
    GByteArray *between;
    Parcel awaited[MESSAGES_MOST]; /* by id */
    size_t sent;
    int pings;
} Pair;

static bool arrive(WireEvent *event, void *data, G_GNUC_UNUSED GError **error)
{
    Pair *pair = data;
    if (event->type == FRAME_PING) {
        pair->pings--;
        return true;
    }
    g_assert_true(event->type == FRAME_MESSAGE && event->id < pair->sent);
    Parcel *awaited = &pair->awaited[event->id];
    g_assert_true(awaited->head && g_bytes_equal(awaited->head, event->parcel.head));
    g_assert_true(awaited->body ? g_bytes_equal(awaited->body, event->parcel.body) : !event->parcel.body);
    parcel_clear(awaited);
    return true;
}

static void transmit(Pair *pair, size_t most)
{
    size_t size = 0;
    const guint8 *bytes = wire_output(pair->sender, &size);
    g_assert_cmpint(size > 0, ==, wire_has_output(pair->sender));
    g_byte_array_append(pair->between, bytes, MIN(size, most));
    wire_transmitted(pair->sender, MIN(size, most));
    g_assert_true(wire_receive(pair->receiver, pair->between, arrive, pair, NULL));
}

/* Sizes lie around the multiples of a frame, where the cutting is decided. */
static GBytes *body_of(guint8 amount, size_t id)
{
    static guint8 noise[4 * FRAME_PAYLOAD_LIMIT];
    for (size_t i = noise[1] ? sizeof noise : 0; i < sizeof noise; i++)
        noise[i] = i % 251;
    size_t frames = amount / 64, rest = amount % 64;
    return amount == NO_BODY ? NULL
                             : g_bytes_new_static(noise + id, frames ? frames * FRAME_PAYLOAD_LIMIT + rest - 48 : rest);
}

static void send_message(Pair *pair, guint8 amount)
{
    size_t id = pair->sent++;
    json_auto_t *head = json_pack("{s:I}", "n", (json_int_t)id);
    g_autoptr(GBytes) body = body_of(amount, id);
    g_assert_true(parcel_pack(head, body, &pair->awaited[id], NULL));
    wire_send(pair->sender, id, &pair->awaited[id]);
}

void fuzz_one(Input input)
{
    g_autoptr(Wire) sender = wire_new(), receiver = wire_new();
    g_autoptr(GByteArray) between = g_byte_array_new();
    Pair pair = { sender, receiver, between };
    while (input.size) {
        guint8 action = take_byte(&input), amount = take_byte(&input);
        if (action == 's' && pair.sent < MESSAGES_MOST) {
            send_message(&pair, amount);
        } else if (action == 'w' && wire_withdraw(sender, amount)) {
            g_assert_nonnull(pair.awaited[amount].head);
            parcel_clear(&pair.awaited[amount]);
        } else if (action == 'p') {
            wire_send_frame(sender, FRAME_PING, amount, NULL, 0);
            pair.pings++;
        } else if (action == 't') {
            transmit(&pair, (size_t)amount * amount);
        }
    }
    while (wire_has_output(sender))
        transmit(&pair, G_MAXSIZE);
    g_assert_true(pair.pings == 0 && between->len == 0);
    for (size_t id = 0; id < pair.sent; id++)
        g_assert_null(pair.awaited[id].head);
}
