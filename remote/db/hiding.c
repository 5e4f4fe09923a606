#include "remote/db/hiding.h"

#include "remote/db/lexer.h"

static const char *const hidden_tables[] = {
    "mysql.user",
    "mysql.global_priv",
    "mysql.servers",
    "mysql.password_history",
    "mysql.slave_master_info",
    "mysql.general_log",
    "mysql.column_stats",
    "information_schema.column_statistics",
    "information_schema.user_mapping_options",
    "pg_authid",
    "pg_shadow",
    "pg_user_mapping",
    "pg_user_mappings",
    "_pg_user_mappings",
    "pg_statistic",
    "pg_statistic_ext_data",
    "pg_stats_ext",
    "pg_stats_ext_exprs",
    "pg_toast_*",
    "sqlite_stat3",
    "sqlite_stat4",
    "sqlite_dbpage",
    "session",
    "sessions",
    "django_session",
    "user_sessions",
    "*woocommerce_sessions",
    "tokens",
    "*_tokens",
    "*_token",
    "password_resets",
    "oauth_auth_codes",
    NULL,
};

static const char *const hidden_columns[] = {
    "*.*password",
    "*.*passwd",
    "*.pass",
    "*.*_pass",
    "*.pwd",
    "*.*password*hash",
    "*.password_digest",
    "*.*secret",
    "*.*secret*key",
    "*.*token",
    "*.*token*hash",
    "*.*api*key",
    "*.*private*key",
    "*.*recovery_codes",
    "*.user_activation_key",
    "pg_stats.most_common_vals",
    "pg_stats.most_common_elems",
    "pg_stats.histogram_bounds",
    "pg_subscription.subconninfo",
    "pg_hba_file_rules.options",
    NULL,
};

static bool listed(const char *const *patterns, const char *prefix, const char *outer, const char *name)
{
    g_autofree char *joined = outer ? g_strconcat(outer, ".", name, NULL) : g_strdup(name), *folded = sql_fold(joined);
    for (; patterns && *patterns; patterns++) {
        g_autofree char *pattern = g_str_has_prefix(*patterns, prefix) ? sql_fold(*patterns + strlen(prefix)) : NULL;
        if (pattern && !outer == !strchr(pattern, '.') && g_pattern_match_simple(pattern, folded))
            return true;
    }
    return false;
}

bool hiding_lifts(const Hiding *hiding, const char *outer, const char *name)
{
    return listed(hiding->show, "table:", outer, name);
}

static bool hides(const Hiding *hiding, const char *const *built_in, const char *outer, const char *name)
{
    return (listed(built_in, "", outer, name) || listed(hiding->hide, "table:", outer, name)) &&
           !hiding_lifts(hiding, outer, name);
}

bool hiding_table(const Hiding *hiding, const char *schema, const char *table)
{
    return hides(hiding, hidden_tables, NULL, table) ||
           (listed(hidden_tables, "", schema, table) && !hiding_lifts(hiding, schema, table));
}

bool hiding_column(const Hiding *hiding, const char *table, const char *column)
{
    return hides(hiding, hidden_columns, table, column);
}
