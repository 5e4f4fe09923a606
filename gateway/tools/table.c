#include "gateway/tools/tool.h"

extern const Tool tool_bundle_read, tool_chain_advance, tool_chain_note, tool_chain_return, tool_chain_start,
    tool_chain_status, tool_chain_tasks;
extern const Tool tool_file_list, tool_file_read, tool_file_search, tool_log_read;
extern const Tool tool_backup_create, tool_file_edit, tool_file_manage, tool_file_write;
extern const Tool tool_db_query, tool_db_schema, tool_db_write;
extern const Tool tool_redis_read, tool_redis_write;
extern const Tool tool_agent_run, tool_host_info;
extern const Tool tool_git_read, tool_git_write;
extern const Tool tool_change_read, tool_change_undo;
extern const Tool tool_job_read, tool_job_stop, tool_shell_read, tool_shell_run, tool_skill_run;
extern const Tool tool_config_check, tool_docker_read, tool_docker_write, tool_service_read, tool_service_write;
extern const Tool tool_http_read, tool_http_write, tool_page_check, tool_tls_check;

/* Some clients try the first tool to test a connection, so it is a harmless one. */
/* clang-format off */
const Tool *const tools[] = {
    &tool_host_info,

    &tool_chain_status,
    &tool_chain_start,
    &tool_chain_advance,
    &tool_chain_tasks,
    &tool_chain_note,
    &tool_chain_return,
    &tool_bundle_read,

    &tool_file_list,
    &tool_file_read,
    &tool_file_search,
    &tool_log_read,

    &tool_file_write,
    &tool_file_edit,
    &tool_file_manage,

    &tool_db_schema,
    &tool_db_query,
    &tool_db_write,
    &tool_redis_read,
    &tool_redis_write,

    &tool_change_read,
    &tool_change_undo,
    &tool_backup_create,

    &tool_shell_read,
    &tool_shell_run,
    &tool_skill_run,
    &tool_agent_run,
    &tool_job_read,
    &tool_job_stop,

    &tool_git_read,
    &tool_git_write,

    &tool_config_check,
    &tool_service_read,
    &tool_service_write,
    &tool_docker_read,
    &tool_docker_write,
    &tool_http_read,
    &tool_http_write,
    &tool_tls_check,
    &tool_page_check,

    NULL,
};
/* clang-format on */

const Tool *tool_find(const char *name)
{
    for (const Tool *const *tool = tools; *tool; tool++)
        if (g_strcmp0((*tool)->name, name) == 0)
            return *tool;
    return NULL;
}
