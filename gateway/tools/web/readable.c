#include "gateway/tools/web/readable.h"

#include <libxml/HTMLparser.h>
#include <pthread.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

typedef struct {
    const char *names; /* each between spaces */
    int breaks;        /* line breaks before and after */
    const char *before, *after;
} Element;

static const char unseen[] = " script style template svg canvas iframe object datalist ";

static const Element elements[] = {
    { " title ", 2, "Title: " },
    { " h1 ", 2, "# " },
    { " h2 ", 2, "## " },
    { " h3 ", 2, "### " },
    { " h4 h5 h6 ", 2, "#### " },
    { " pre ", 2, "```\n", "\n```" },
    { " p table blockquote figure form dl hr ", 2 },
    { " li option ", 1, "- " },
    { " br div tr ul ol dt dd section article header footer nav main aside details summary address caption fieldset "
      "legend figcaption select textarea noscript ",
      1 },
    { " td th ", 0, NULL, " | " },
    { " button ", 0, "[", "]" },
};

typedef struct {
    GString *out;
    const char *url;
    /* What is owed before the next word, and is dropped if none comes. */
    int breaks;
    bool space;
    const char *mark;
    int preformatted;
} Writer;

static bool is_among(const xmlNode *node, const char *names)
{
    size_t size = strlen((const char *)node->name);
    for (const char *at = names + 1; *at; at = strchr(at, ' ') + 1)
        if (strncmp(at, (const char *)node->name, size) == 0 && at[size] == ' ')
            return true;
    return false;
}

static const Element *element_of(const xmlNode *node)
{
    static const Element plain = { 0 };
    for (size_t i = 0; i < G_N_ELEMENTS(elements); i++)
        if (is_among(node, elements[i].names))
            return &elements[i];
    return &plain;
}

/* NULL if it is absent. */
static const char *attribute(const xmlNode *node, const char *name)
{
    const xmlAttr *found = xmlHasProp(node, (const xmlChar *)name);
    return !found ? NULL : found->children && found->children->content ? (const char *)found->children->content : "";
}

static void write_word(Writer *writer, const char *word, size_t size)
{
    GString *out = writer->out;
    if (writer->breaks && g_str_has_suffix(out->str + MAX(out->len, 3) - 3, " | "))
        g_string_truncate(out, out->len - 3);
    if (out->len && writer->breaks)
        g_string_append_len(out, "\n\n", writer->breaks);
    else if (out->len && writer->space && out->str[out->len - 1] != ' ')
        g_string_append_c(out, ' ');
    g_string_append_len(g_string_append(out, writer->mark ?: ""), word, (gssize)size);
    *writer = (Writer){ out, writer->url, .preformatted = writer->preformatted };
}

static void write_text(Writer *writer, const char *text)
{
    while (*text) {
        size_t size = writer->preformatted ? strlen(text) : strcspn(text, " \t\r\n\f");
        if (size)
            write_word(writer, text, size);
        else
            writer->space = true;
        text += size ?: 1;
    }
}

static void write_aside(Writer *writer, const char *open, const char *text, const char *close)
{
    g_autofree char *aside = g_strconcat(open, text, close, NULL);
    writer->space = true;
    write_text(writer, aside);
}

/* Returns whether what the node holds is to be written. */
static bool enter(Writer *writer, const xmlNode *node)
{
    if (node->type == XML_TEXT_NODE && node->content)
        write_text(writer, (const char *)node->content);
    if (node->type != XML_ELEMENT_NODE || is_among(node, unseen) || attribute(node, "hidden"))
        return false;
    const Element *element = element_of(node);
    writer->breaks = MAX(writer->breaks, element->breaks);
    writer->mark = element->before ?: writer->mark;
    writer->preformatted += is_among(node, " pre ");
    if (is_among(node, " img ") && *(attribute(node, "alt") ?: ""))
        write_aside(writer, "[image: ", attribute(node, "alt"), "] ");
    if (is_among(node, " input textarea select ") && attribute(node, "name") &&
        g_strcmp0(attribute(node, "type"), "hidden") != 0)
        write_aside(writer, "[field: ", attribute(node, "name"), "] ");
    return true;
}

static void leave(Writer *writer, const xmlNode *node)
{
    const Element *element = element_of(node);
    const char *link = is_among(node, " a ") ? attribute(node, "href") : NULL;
    g_autofree char *whole =
        link && *link != '#'
            ? g_uri_resolve_relative(writer->url, link, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL)
            : NULL;
    if (whole && (g_str_has_prefix(whole, "http") || g_str_has_prefix(whole, "mailto:")))
        write_aside(writer, "<", whole, ">");
    if (element->before && writer->mark == element->before)
        writer->mark = NULL;
    else if (element->after)
        g_string_append(writer->out, element->after);
    writer->preformatted -= is_among(node, " pre ");
    writer->breaks = MAX(writer->breaks, element->breaks);
}

/* Without recursion, since a page may nest as deeply as it likes. */
static void write_tree(Writer *writer, const xmlNode *node)
{
    while (node && node->type != XML_HTML_DOCUMENT_NODE && writer->out->len < READABLE_MOST_BYTES) {
        bool entered = enter(writer, node);
        if (entered && node->children) {
            node = node->children;
            continue;
        }
        if (entered)
            leave(writer, node);
        while (!node->next && node->parent && node->parent->type == XML_ELEMENT_NODE)
            leave(writer, node = node->parent);
        node = node->next;
    }
}

static char *from_html(const GString *body, const char *charset, const char *url)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, xmlInitParser);
    int options = HTML_PARSE_RECOVER | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_NONET | XML_PARSE_HUGE;
    g_autoptr(xmlDoc) document = htmlReadMemory(body->str, (int)body->len, NULL, charset, options);
    Writer writer = { g_string_new(NULL), url };
    write_tree(&writer, document ? document->children : NULL);
    g_autoptr(GString) text = writer.out;
    return g_strchomp(g_utf8_make_valid(text->str, (gssize)text->len));
}

static char *charset_of(const char *type)
{
    const char *at = strstr(type, "charset=");
    at = at ? at + strlen("charset=") : "";
    at += *at == '"';
    return *at ? g_strndup(at, strcspn(at, "\"; ,")) : NULL;
}

char *readable_text(const GString *body, const char *type, const char *url, bool raw)
{
    g_autofree char *lower = g_ascii_strdown(type ?: "", -1);
    g_autofree char *charset = charset_of(lower);
    g_autofree char *converted =
        charset ? g_convert(body->str, (gssize)body->len, "UTF-8", charset, &(gsize){ 0 }, NULL, NULL) : NULL;
    if (!converted && memchr(body->str, '\0', body->len))
        return NULL;
    g_autofree char *valid = g_utf8_make_valid(converted ?: body->str, -1);
    if (raw || !(g_str_has_prefix(lower, "text/html") || g_str_has_prefix(lower, "application/xhtml")))
        return g_steal_pointer(&valid);
    /* Bytes that neither the header explains nor are UTF-8 are left to the parser, which reads the page's <meta>. */
    if (!charset && !g_str_equal(valid, body->str))
        return from_html(body, NULL, url);
    g_autoptr(GString) source = g_string_new(valid);
    return from_html(source, "UTF-8", url);
}
