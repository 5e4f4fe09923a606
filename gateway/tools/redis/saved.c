/* As one JSON value, the images would take several times the room of their text. So they are written and read one by
 * one, as the last member. */
#include "gateway/tools/redis/saved.h"

#include "base/text.h"
#include "gateway/tools/db/stored.h"

#define IMAGES_OPENING ",\"images\":{"

void saved_clear(Saved *saved)
{
    g_clear_pointer(&saved->head, json_release);
    g_clear_pointer(&saved->images, images_free);
}

static json_t *to_base64(const void *bytes, size_t size)
{
    g_autofree char *text = g_base64_encode(bytes, size);
    return json_string_nocheck(text);
}

/* Neither the value nor any part of it. */
static json_t *state_outline(const State *state)
{
    json_t *outline = json_object();
    if (!state || state_is_absent(state))
        return outline;
    field_set_text(outline, "type", state->type);
    field_set_text(outline, "print", state->print.hex);
    if (state->expires_at)
        field_set_int(outline, "expires_at", state->expires_at);
    return outline;
}

static json_t *state_to_json(const State *state, bool with_dump)
{
    json_t *object = state_outline(state);
    field_set_text(object, "holds", state->holds);
    if (with_dump && state->dump)
        json_object_set_new(object, "dump",
                            to_base64(g_bytes_get_data(state->dump, NULL), g_bytes_get_size(state->dump)));
    return object;
}

static State *state_from_json(const json_t *object)
{
    if (!object)
        return NULL;
    State *state = state_new();
    g_strlcpy(state->print.hex, field_text_or(object, "print", ""), sizeof state->print.hex);
    g_strlcpy(state->type, field_text_or(object, "type", ""), sizeof state->type);
    state->expires_at = field_int(object, "expires_at", 0);
    state->holds = g_strdup(field_text(object, "holds"));
    state->dump = field_text(object, "dump") ? text_from_base64(field_text(object, "dump")) : NULL;
    return state;
}

/* Only a state before is ever put back. */
static void write_image(GString *text, const Image *image)
{
    json_auto_t *object = json_pack("{s:I, s:o, s:o, s:o*}", "db", (json_int_t)image->db, "key",
                                    to_base64(json_string_value(image->key), json_string_length(image->key)), "before",
                                    state_to_json(image->before, true), "after",
                                    image->after ? state_to_json(image->after, false) : NULL);
    g_string_append_printf(text, "%s\"%" G_GINT64_FORMAT " %s\":", image->index ? "," : "", image->db,
                           field_text(object, "key"));
    json_encode_to(text, object);
}

bool saved_write(Call *call, const RedisServer *server, const Images *images, json_t *undoes, GError **error)
{
    json_auto_t *head =
        json_pack("{s:s, s:s*, s:O*}", "place", server->place, "container", server->container, "undoes", undoes);
    GString *text = g_string_new(NULL);
    json_encode_to(text, head);
    g_string_append(g_string_truncate(text, text->len - strlen("}")), IMAGES_OPENING);
    FOR_IMAGES(image, images)
        write_image(text, image);
    g_autoptr(GBytes) body = g_string_free_to_bytes(g_string_append(text, "}}"));
    return stored_save(call, body, error);
}

void saved_note(json_t *result, Image *image, State *after)
{
    json_t *note = state_outline(after);
    field_set_int(note, "index", (gint64)image->index);
    if (!json_object_get(result, "recovery"))
        json_object_set_new(result, "recovery", json_array());
    json_array_append_new(json_object_get(result, "recovery"), note);
    image_set_after(image, after);
}

/* Decodes the string or object at *at, and steps over it and the sign that follows. */
static json_t *take_value(const char **at, const char *end)
{
    json_error_t reached;
    json_t *value = json_loadb(*at, end - *at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &reached);
    *at += MIN(reached.position + 1, end - *at);
    return value;
}

static bool read_image(const char **at, const char *end, Images *images)
{
    json_auto_t *name = take_value(at, end), *object = name ? take_value(at, end) : NULL;
    g_autoptr(GBytes) bytes = field_text(object, "key") ? text_from_base64(field_text(object, "key")) : NULL;
    if (!bytes)
        return false;
    json_auto_t *key = redis_bytes(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    Image *image = images_add(images, field_int(object, "db", 0), key);
    if (image->before)
        return false;
    image->before = state_from_json(json_object_get(object, "before"));
    image->after = state_from_json(json_object_get(object, "after"));
    return image->before && (state_is_absent(image->before) || image->before->dump);
}

static bool read_saved(const char *text, size_t size, Saved *saved)
{
    const char *at = size ? memmem(text, size, IMAGES_OPENING, strlen(IMAGES_OPENING)) : NULL;
    if (!at)
        return false;
    g_autofree char *head = g_strdup_printf("%.*s}", (int)(at - text), text);
    *saved = (Saved){ json_decode(head, strlen(head), NULL), images_new() };
    const char *end = text + size;
    for (at += strlen(IMAGES_OPENING); at < end && *at == '"';)
        if (images_count(saved->images) == IMAGES_KEYS_LIMIT || !read_image(&at, end, saved->images))
            return false;
    return saved->head && at < end && *at == '}';
}

bool saved_load(Call *call, const json_t *change, Saved *saved, GError **error)
{
    g_autoptr(GBytes) body = stored_load(call, change, error);
    if (!body)
        return false;
    if (!read_saved(g_bytes_get_data(body, NULL), g_bytes_get_size(body), saved))
        return fail(error, JISR_ERROR_BACKUP_FAILED, "The saved keys of %s cannot be read, so it cannot be undone.",
                    field_text(change, "change_id"));
    FOR_JSON(note, json_object_get(change, "recovery")) {
        Image *image = images_at(saved->images, (size_t)field_int(note, "index", -1));
        if (image)
            image_set_after(image, state_from_json(note));
    }
    return true;
}

bool saved_reopen(Call *call, const Saved *saved, RedisServer *ret_server, GError **error)
{
    return redis_server_open(call, field_text(saved->head, "container"), ret_server, error) &&
           (field_is(saved->head, "place", ret_server->place) ||
            fail(error, JISR_ERROR_CONFLICT,
                 "That change was made to the Redis at %s, and the application now uses %s. Nothing was changed.",
                 field_text_or(saved->head, "place", "?"), ret_server->place));
}
