#include "remote/wire/wire.h"

#define SIZES_SIZE 8
#define NO_BODY G_MAXUINT32
/* Framing no further ahead than this is what lets a small message overtake a big one. */
#define OUTPUT_BATCH (2 * FRAME_PAYLOAD_LIMIT)

typedef struct {
    guint64 id;
    guint32 sizes[2];
    Parcel parcel;
    size_t size;
    size_t done;
} Outgoing;

typedef struct {
    guint64 id;
    size_t head_size;
    bool has_body;
    guint8 *bytes;
    size_t size;
    size_t done;
} Incoming;

struct Wire {
    GByteArray *output;
    size_t transmitted; /* of `output` */
    GQueue outgoing;    /* the big messages, in the order of their next turns */
    size_t outgoing_size;
    GHashTable *incoming; /* by id */
    size_t incoming_size;
};

static size_t size_of(GBytes *bytes)
{
    return bytes ? g_bytes_get_size(bytes) : 0;
}

bool parcel_pack(const json_t *head, GBytes *body, Parcel *ret_parcel, GError **error)
{
    g_autoptr(GString) text = g_string_sized_new(256);
    json_encode_to(text, head);
    if (text->len > MESSAGE_HEAD_LIMIT || size_of(body) > MESSAGE_BODY_LIMIT)
        return fail(error, JISR_ERROR_TOO_LARGE,
                    "One message to or from a host holds at most %zu MiB of fields and %zu MiB of content. "
                    "Send or ask for less at once.",
                    MESSAGE_HEAD_LIMIT >> 20, MESSAGE_BODY_LIMIT >> 20);
    *ret_parcel = (Parcel){ g_string_free_to_bytes(g_steal_pointer(&text)), body ? g_bytes_ref(body) : NULL };
    return true;
}

bool parcel_unpack(const Parcel *parcel, Message *ret_message, GError **error)
{
    json_auto_t *head = json_decode(g_bytes_get_data(parcel->head, NULL), size_of(parcel->head), error);
    if (!head)
        return false;
    if (!json_is_object(head))
        return fail(error, JISR_ERROR_INVALID, "A message's head is not an object.");
    *ret_message = (Message){ g_steal_pointer(&head), parcel->body ? g_bytes_ref(parcel->body) : NULL };
    return true;
}

void parcel_clear(Parcel *parcel)
{
    g_clear_pointer(&parcel->head, g_bytes_unref);
    g_clear_pointer(&parcel->body, g_bytes_unref);
}

static void outgoing_free(void *data)
{
    Outgoing *message = data;
    parcel_clear(&message->parcel);
    g_free(message);
}

static void incoming_free(void *data)
{
    Incoming *message = data;
    g_free(message->bytes);
    g_free(message);
}

Wire *wire_new(void)
{
    Wire *wire = g_new0(Wire, 1);
    wire->output = g_byte_array_new();
    wire->incoming = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, incoming_free);
    return wire;
}

void wire_free(Wire *wire)
{
    g_byte_array_unref(wire->output);
    g_queue_clear_full(&wire->outgoing, outgoing_free);
    g_hash_table_unref(wire->incoming);
    g_free(wire);
}

static void append_header(Wire *wire, FrameType type, guint64 id, size_t size)
{
    guint32 header[] = { GUINT32_TO_BE((guint32)type << 24 | size), GUINT32_TO_BE(id >> 32), GUINT32_TO_BE(id) };
    g_byte_array_append(wire->output, (const guint8 *)header, sizeof header);
}

void wire_send_frame(Wire *wire, FrameType type, guint64 id, const void *payload, size_t size)
{
    append_header(wire, type, id, size);
    if (size)
        g_byte_array_append(wire->output, payload, size);
}

static void append_next_frame(Wire *wire, Outgoing *message)
{
    const Parcel *parcel = &message->parcel;
    const struct {
        const guint8 *bytes;
        size_t size;
    } parts[] = {
        { (const guint8 *)message->sizes, SIZES_SIZE },
        { g_bytes_get_data(parcel->head, NULL), size_of(parcel->head) },
        { parcel->body ? g_bytes_get_data(parcel->body, NULL) : NULL, size_of(parcel->body) },
    };
    size_t end = MIN(message->done + FRAME_PAYLOAD_LIMIT, SIZES_SIZE + message->size);
    append_header(wire, message->done ? FRAME_MORE : FRAME_MESSAGE, message->id, end - message->done);
    for (size_t i = 0, start = 0; i < G_N_ELEMENTS(parts); start += parts[i++].size) {
        size_t stop = MIN(end, start + parts[i].size);
        if (message->done < stop) {
            g_byte_array_append(wire->output, parts[i].bytes + (message->done - start), stop - message->done);
            message->done = stop;
        }
    }
}

void wire_send(Wire *wire, guint64 id, const Parcel *parcel)
{
    Outgoing message = {
        .id = id,
        .sizes = { GUINT32_TO_BE(size_of(parcel->head)),
                   GUINT32_TO_BE(parcel->body ? size_of(parcel->body) : NO_BODY) },
        .parcel = *parcel,
        .size = size_of(parcel->head) + size_of(parcel->body),
    };
    if (SIZES_SIZE + message.size <= FRAME_PAYLOAD_LIMIT) {
        append_next_frame(wire, &message);
        return;
    }
    g_bytes_ref(parcel->head);
    if (parcel->body)
        g_bytes_ref(parcel->body);
    g_queue_push_tail(&wire->outgoing, g_memdup2(&message, sizeof message));
}

bool wire_withdraw(Wire *wire, guint64 id)
{
    for (GList *link = wire->outgoing.head; link; link = link->next) {
        Outgoing *message = link->data;
        if (message->id != id)
            continue;
        if (message->done) {
            wire->outgoing_size -= message->size;
            wire_send_frame(wire, FRAME_WITHDRAW, id, NULL, 0);
        }
        g_queue_delete_link(&wire->outgoing, link);
        outgoing_free(message);
        return true;
    }
    return false;
}

/* A message that does not fit under the limit passes its turn; one that does fit is always in the queue. */
static void take_turn(Wire *wire)
{
    Outgoing *message = g_queue_pop_head(&wire->outgoing);
    if (message->done || wire->outgoing_size + message->size <= WIRE_UNFINISHED_LIMIT) {
        wire->outgoing_size += message->done ? 0 : message->size;
        append_next_frame(wire, message);
    }
    if (message->done < SIZES_SIZE + message->size) {
        g_queue_push_tail(&wire->outgoing, message);
        return;
    }
    wire->outgoing_size -= message->size;
    outgoing_free(message);
}

const guint8 *wire_output(Wire *wire, size_t *ret_size)
{
    while (wire->outgoing.length && !wire_is_congested(wire))
        take_turn(wire);
    *ret_size = wire->output->len - wire->transmitted;
    return *ret_size ? wire->output->data + wire->transmitted : NULL;
}

void wire_transmitted(Wire *wire, size_t size)
{
    wire->transmitted += size;
    if (wire->transmitted && wire->transmitted >= wire->output->len / 2) {
        g_byte_array_remove_range(wire->output, 0, wire->transmitted);
        wire->transmitted = 0;
    }
}

bool wire_has_output(const Wire *wire)
{
    return wire->output->len > wire->transmitted || wire->outgoing.length;
}

bool wire_is_congested(const Wire *wire)
{
    return wire->output->len - wire->transmitted >= OUTPUT_BATCH;
}

guint32 wire_read_number(const guint8 bytes[4])
{
    return (guint32)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

static void forget_incoming(Wire *wire, Incoming *message)
{
    wire->incoming_size -= message->size;
    g_hash_table_remove(wire->incoming, &message->id);
}

/* Takes the two sizes off the front of the frame. */
static Incoming *begin_incoming(Wire *wire, WireEvent *frame, GError **error)
{
    if (frame->size < SIZES_SIZE || g_hash_table_contains(wire->incoming, &frame->id))
        return fail_null(error, JISR_ERROR_INVALID, "A message has a malformed first frame.");
    size_t head_size = wire_read_number(frame->bytes);
    bool has_body = wire_read_number(frame->bytes + 4) != NO_BODY;
    size_t body_size = has_body ? wire_read_number(frame->bytes + 4) : 0;
    if (head_size > MESSAGE_HEAD_LIMIT || body_size > MESSAGE_BODY_LIMIT)
        return fail_null(error, JISR_ERROR_TOO_LARGE, "A message is larger than the limit.");

    frame->bytes += SIZES_SIZE;
    frame->size -= SIZES_SIZE;
    size_t size = head_size + body_size;
    if (frame->size < size && frame->size + SIZES_SIZE < FRAME_PAYLOAD_LIMIT)
        return fail_null(error, JISR_ERROR_INVALID, "A message is cut before its first frame is full.");
    if (frame->size < size && wire->incoming_size + size > WIRE_UNFINISHED_LIMIT)
        return fail_null(error, JISR_ERROR_TOO_LARGE, "Too many messages are unfinished.");

    Incoming *message = g_new(Incoming, 1);
    *message = (Incoming){ frame->id, head_size, has_body, g_malloc(size + 1), size };
    message->bytes[size] = '\0';
    wire->incoming_size += size;
    g_hash_table_insert(wire->incoming, &message->id, message);
    return message;
}

static bool receive_piece(Wire *wire, WireEvent *frame, WireHandler *handler, void *data, GError **error)
{
    Incoming *message = g_hash_table_lookup(wire->incoming, &frame->id);
    if (frame->type != FRAME_MESSAGE && !message)
        return fail(error, JISR_ERROR_INVALID, "A frame continues a message that never began.");
    if (frame->type == FRAME_WITHDRAW) {
        forget_incoming(wire, message);
        return true;
    }
    if (frame->type == FRAME_MESSAGE && !(message = begin_incoming(wire, frame, error)))
        return false;
    if (frame->size > message->size - message->done)
        return fail(error, JISR_ERROR_INVALID, "A message is longer than it said.");
    memcpy(message->bytes + message->done, frame->bytes, frame->size);
    message->done += frame->size;
    if (message->done < message->size)
        return true;

    GBytes *whole = g_bytes_new_take(g_steal_pointer(&message->bytes), message->size);
    WireEvent event = { FRAME_MESSAGE, frame->id, { g_bytes_new_from_bytes(whole, 0, message->head_size) } };
    if (message->has_body)
        event.parcel.body = g_bytes_new_from_bytes(whole, message->head_size, message->size - message->head_size);
    g_bytes_unref(whole);
    forget_incoming(wire, message);
    bool handled = handler(&event, data, error);
    parcel_clear(&event.parcel);
    return handled;
}

bool wire_receive(Wire *wire, GByteArray *input, WireHandler *handler, void *data, GError **error)
{
    size_t used = 0;
    while (input->len - used >= FRAME_HEADER_SIZE) {
        const guint8 *header = input->data + used;
        WireEvent frame = {
            .type = header[0],
            .id = (guint64)wire_read_number(header + 4) << 32 | wire_read_number(header + 8),
            .bytes = header + FRAME_HEADER_SIZE,
            .size = wire_read_number(header) & 0xffffff,
        };
        if (frame.type < FRAME_MESSAGE || frame.type > FRAME_PONG || frame.size > FRAME_PAYLOAD_LIMIT)
            return fail(error, JISR_ERROR_INVALID, "Bytes arrived that are not a frame.");
        if (input->len - used < FRAME_HEADER_SIZE + frame.size)
            break;
        used += FRAME_HEADER_SIZE + frame.size;
        bool is_piece = frame.type <= FRAME_WITHDRAW;
        if (!(is_piece ? receive_piece(wire, &frame, handler, data, error) : handler(&frame, data, error)))
            return false;
    }
    if (used)
        g_byte_array_remove_range(input, 0, used);
    return true;
}
