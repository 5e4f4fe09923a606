/* Any bytes from the other end of a link mean the same however the network cuts them. */
#include "remote/wire/relay.h"
#include "tests/fuzz/support/fuzz.h"

#define FILLED 0x80
#define STREAM_MOST ((size_t)256 << 10)

typedef struct {
    GString *events;
    Relay *relay;
} Listener;

/* The input is the stream itself, except that a frame whose type has FILLED set gives 8 bytes and gets the rest as
 * zeros. So short inputs reach messages of several frames. */
static GByteArray *stream_of(Input input)
{
    GByteArray *stream = g_byte_array_new();
    while (input.size && stream->len < STREAM_MOST) {
        guint8 header[FRAME_HEADER_SIZE];
        for (size_t i = 0; i < sizeof header; i++)
            header[i] = take_byte(&input);
        size_t size = MIN(wire_read_number(header) & 0xffffff, FRAME_PAYLOAD_LIMIT + 1);
        bool filled = header[0] & FILLED;
        header[0] &= ~FILLED;
        g_byte_array_append(stream, header, sizeof header);
        size_t given = MIN(input.size, filled ? MIN(size, 8) : size), start = stream->len;
        g_byte_array_set_size(stream, start + (filled ? size : given));
        memset(stream->data + start, 0, stream->len - start);
        for (size_t i = 0; i < given; i++)
            stream->data[start + i] = take_byte(&input);
    }
    return stream;
}

static void note_bytes(GString *events, GBytes *bytes)
{
    size_t size = 0;
    const char *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;
    g_string_append_printf(events, " %zd:", bytes ? (ssize_t)size : -1);
    g_string_append_len(events, data, size);
}

static void check_parcel(const Parcel *parcel)
{
    size_t size = 0;
    const char *body = parcel->body ? g_bytes_get_data(parcel->body, &size) : NULL;
    g_assert_true(!size || body[size] == '\0');

    g_autoptr(GError) error = NULL;
    g_auto(Message) message = { 0 }, again = { 0 };
    bool unpacked = parcel_unpack(parcel, &message, &error);
    assert_explained(unpacked, error);
    if (error)
        return;
    g_auto(Parcel) repacked = { 0 };
    g_assert_true(parcel_pack(message.head, message.body, &repacked, NULL) && parcel_unpack(&repacked, &again, NULL));
    g_assert_true(json_equal(message.head, again.head));
}

static bool listen_to(WireEvent *event, void *data, GError **error)
{
    Listener *listener = data;
    g_assert_true(event->type != FRAME_MORE && event->type != FRAME_WITHDRAW && event->size <= FRAME_PAYLOAD_LIMIT);
    g_string_append_printf(listener->events, "\n%d %" G_GUINT64_FORMAT " ", event->type, event->id);
    g_string_append_len(listener->events, (const char *)event->bytes, event->size);
    note_bytes(listener->events, event->parcel.head);
    note_bytes(listener->events, event->parcel.body);
    if (event->type == FRAME_MESSAGE)
        check_parcel(&event->parcel);
    return event->type < FRAME_DATA || event->type > FRAME_CLOSE || relay_receive(listener->relay, event, error);
}

static GString *events_of(const GByteArray *stream, size_t piece)
{
    g_autoptr(Wire) wire = wire_new();
    g_autoptr(GByteArray) pending = g_byte_array_new();
    g_autoptr(GError) error = NULL;
    Listener listener = { g_string_new(NULL), relay_new(wire, 1) };
    for (size_t at = 0; at < stream->len && !error; at += piece) {
        g_byte_array_append(pending, stream->data + at, MIN(piece, stream->len - at));
        bool received = wire_receive(wire, pending, listen_to, &listener, &error);
        assert_explained(received, error);
        g_assert_true(error || pending->len < FRAME_HEADER_SIZE + FRAME_PAYLOAD_LIMIT);
    }
    relay_free(listener.relay);
    return g_string_append(listener.events, error ? error->message : "");
}

void fuzz_one(Input input)
{
    size_t piece = take_byte(&input) + 1;
    g_autoptr(GByteArray) stream = stream_of(input);
    g_autoptr(GString) whole = events_of(stream, stream->len), cut = events_of(stream, piece + stream->len / 64);
    g_assert_true(g_string_equal(whole, cut));
}
