/* Prints the page that its argument names, from the tables of tools and verbs. */
#include "gateway/cli/cli.h"
#include "gateway/tools/listing.h"

static void append_params(GString *out, const char *prefix, const Param *params)
{
    static const char *const types[] = {
        [PARAM_TEXT] = "text",   [PARAM_INT] = "number",   [PARAM_FLAG] = "flag",
        [PARAM_TEXTS] = "texts", [PARAM_INTS] = "numbers", [PARAM_OBJECTS] = "objects",
    };
    for (const Param *param = params; param && param->name; param++) {
        g_autofree char *choices = param->choices ? g_strjoinv(", ", (char **)param->choices) : NULL;
        g_autoptr(GString) about = g_string_new(param->about);
        g_string_replace(about, "|", "\\|", 0);
        g_string_append_printf(out, "| `%s%s` | %s", prefix, param->name, choices ?: types[param->type]);
        if (param->most && param->most < G_MAXINT32)
            g_string_append_printf(out, ", %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, param->least, param->most);
        g_string_append_printf(out, " | %s | %s |\n", param->need == REQUIRED ? "yes" : "", about->str);
        g_autofree char *inner = g_strconcat(prefix, param->name, "[].", NULL);
        append_params(out, inner, param->fields);
    }
}

static void write_tools(GString *out)
{
    static const char *const effects[] = { [EFFECT_READ] = "Read", [EFFECT_CHAIN] = "Chain", [EFFECT_WRITE] = "Write" };
    g_string_append(
        out, "# Tools\n\n`make docs` writes this page from the tool table.\n\n"
             "A **read** needs no chain. A **chain** tool changes the gateway's own records. A **write** also takes\n"
             "`chain_id`, and `again` to run a call that has just run. A tool that works on a host takes `host`.\n\n"
             "A result has `structuredContent` and a text form, each complete. A cut result says how to get the rest.\n"
             "An error is text that starts with its code: ");
    for (int code = 0; code <= JISR_ERROR_OUTCOME_UNKNOWN; code++)
        g_string_append_printf(out, "%s`%s`",
                               code == 0       ? ""
                               : code % 7 == 5 ? ",\n"
                                               : ", ",
                               error_word(&(GError){ JISR_ERROR, code }));
    g_string_append(out, ".\nAfter any code but the last, nothing was changed.\n");

    for (const Tool *const *tool = tools; *tool; tool++) {
        g_string_append_printf(out, "\n## %s\n\n**%s.** %s\n", (*tool)->name, effects[(*tool)->effect],
                               (*tool)->summary);
        if ((*tool)->params && (*tool)->params->name)
            g_string_append(out, "\n| Argument | Type | Required | Meaning |\n|---|---|---|---|\n");
        append_params(out, "", (*tool)->params);
    }
}

/* A tagged paragraph. Takes the tag. */
static void append_item(GString *out, char *tag, const char *about)
{
    g_autofree char *owned = tag;
    g_autoptr(GString) item = g_string_new(NULL);
    g_string_printf(item, "%s\n%s", g_strchomp(owned), about);
    g_string_replace(item, "\\", "\\e", 0);
    g_string_replace(item, "-", "\\-", 0);
    g_string_replace(item, "\"", "\\(dq", 0);
    g_string_replace(item, "…", "...", 0);
    g_string_append_printf(out, ".TP\n.B %s\n", item->str);
}

static void write_man(GString *out)
{
    g_string_append(out,
                    ".TH JISR 1 \"\" \"Jisr " JISR_VERSION "\"\n"
                    ".SH NAME\njisr \\- MCP gateway through which an assistant operates a server over SSH\n"
                    ".SH SYNOPSIS\n.B jisr\n[\\fB\\-\\-env\\-file\\fR \\fIFILE\\fR] \\fIVERB\\fR\n"
                    ".SH DESCRIPTION\nReads are open. Every write needs a plan that the owner approved, is backed up "
                    "first, and can be undone. Start with \\fBjisr init\\fR.\n.SH VERBS\n");
    FOR_VERB(verb) {
        append_item(out, g_strjoin(" ", verb->name, verb->arguments, NULL), verb->about);
        g_string_append(out, ".RS\n");
        for (const VerbOption *option = verb->options; option && option->name; option++)
            append_item(out, g_strconcat("--", option->name, " ", option->value, NULL), option->about);
        g_string_append(out, ".RE\n");
    }
    g_string_append(out, ".SH SETTINGS\nThey come from the environment, then from \\fIFILE\\fR, \\fI./.env\\fR or "
                         "\\fI" SYSTEM_ENV_FILE "\\fR.\nThe file \\fI.env.example\\fR explains each. It is installed "
                         "with the manual, in \\fIshare/doc/jisr\\fR.\n"
                         ".SH EXIT STATUS\n0 if it was done, 1 if it failed or was refused, 2 for wrong usage.\n");
}

/* The script picks the lines of a table that start with the words typed so far. */
static void write_completion(GString *out)
{
    g_string_append(out, "# Completion of jisr for bash.\n_jisr() {\n    local lines=(\n");
    FOR_VERB(verb) {
        g_string_append_printf(out, "        '%s --help'\n", verb->name);
        for (const VerbOption *option = verb->options; option && option->name; option++)
            g_string_append_printf(out, "        '%s --%s'\n", verb->name, option->name);
    }
    for (const Tool *const *tool = tools; *tool; tool++)
        g_string_append_printf(out, "        'call %s'\n", (*tool)->name);
    g_string_append(
        out,
        "        --env-file --help --version\n    )\n"
        "    local typed='' line i\n"
        "    [[ ${COMP_WORDS[COMP_CWORD - 1]} != --env-file ]] || return 0\n"
        "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
        "        [[ ${COMP_WORDS[i]} == -* || ${COMP_WORDS[i - 1]} == --env-file ]] || typed+=\"${COMP_WORDS[i]} \"\n"
        "    done\n"
        "    for line in \"${lines[@]}\"; do\n"
        "        [[ $line == \"$typed${COMP_WORDS[COMP_CWORD]}\"* ]] || continue\n"
        "        line=${line#\"$typed\"}\n"
        "        COMPREPLY+=(\"${line%% *}\")\n"
        "    done\n}\ncomplete -o default -F _jisr jisr\n");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*write)(GString *out);
    } pages[] = { { "tools.md", write_tools }, { "jisr.1", write_man }, { "jisr.bash", write_completion } };
    for (size_t i = 0; argc == 2 && i < G_N_ELEMENTS(pages); i++) {
        if (!g_str_equal(pages[i].name, argv[1]))
            continue;
        g_autoptr(GString) page = g_string_new(NULL);
        pages[i].write(page);
        return fputs(page->str, stdout) < 0;
    }
    return 2;
}
