/* YAML's syntax, in any number of documents. Nothing is built, so every tag is welcome and no alias is expanded.
 * libyaml's messages are fixed texts, which quote nothing. */
#include "remote/runner/validate/program.h"

#include <yaml.h>

/* libyaml's time grows with the square of the depth. */
#define DEPTH_MAX 200
/* Helm, Jinja and ERB. GitHub's ${{ }} is plain YAML. */
#define STATEMENT "^[ \\t]*(\\{[{%#]|<%)"
#define PLACEHOLDER "(?<!\\$)\\{\\{|\\{%|<%"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

static bool is_template(GBytes *content, size_t bad_line)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(content, &size);
    g_autofree char *text = g_strndup(bytes, size);
    const char *line = text;
    for (size_t i = 0; i < bad_line && strchr(line, '\n'); i++)
        line = strchr(line, '\n') + 1;
    g_autofree char *bad = g_strndup(line, strcspn(line, "\n"));
    return text_has_match(bad, PLACEHOLDER) || text_has_match(text, STATEMENT);
}

static Verdict refuse(const Subject *subject, yaml_mark_t mark, const char *problem, const char *context)
{
    bool template = is_template(subject->content, mark.line);
    return verdict_of(template ? VERDICT_UNCHECKED : VERDICT_INVALID, "%s:%zu:%zu: %s%s%s.%s", subject->path,
                      mark.line + 1, mark.column + 1, problem ?: "cannot be read", context ? " " : "", context ?: "",
                      template ? " It looks like a template, which need not be YAML as it stands." : "");
}

static const yaml_char_t *anchor_of(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return event->data.scalar.anchor;
    case YAML_SEQUENCE_START_EVENT:
        return event->data.sequence_start.anchor;
    case YAML_MAPPING_START_EVENT:
        return event->data.mapping_start.anchor;
    default:
        return NULL;
    }
}

Verdict check_yaml(const Subject *subject)
{
    size_t size = 0;
    const yaml_char_t *bytes = g_bytes_get_data(subject->content, &size);
    g_auto(yaml_parser_t) parser = { 0 };
    if (size == 0 || !yaml_parser_initialize(&parser))
        return (Verdict){ size == 0 ? VERDICT_VALID : VERDICT_UNCHECKED };
    yaml_parser_set_input_string(&parser, bytes, size);
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int depth = 0; depth <= DEPTH_MAX;) {
        g_auto(yaml_event_t) event = { 0 };
        if (!yaml_parser_parse(&parser, &event))
            return refuse(subject, parser.problem_mark, parser.problem, parser.context);
        if (event.type == YAML_STREAM_END_EVENT)
            return (Verdict){ VERDICT_VALID };
        if (event.type == YAML_ALIAS_EVENT && !g_hash_table_contains(anchors, event.data.alias.anchor))
            return refuse(subject, event.start_mark, "found an alias with no anchor before it", NULL);
        if (anchor_of(&event))
            g_hash_table_add(anchors, g_strdup((const char *)anchor_of(&event)));
        depth += (event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT) -
                 (event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT);
    }
    return verdict_of(VERDICT_UNCHECKED, "%s is nested more than %d deep.", subject->path, DEPTH_MAX);
}
