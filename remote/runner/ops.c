#include "remote/runner/dump/dump.h"
#include "remote/runner/host/facts.h"
#include "remote/runner/job/job.h"
#include "remote/runner/op.h"
#include "remote/runner/process/exec.h"
#include "remote/runner/service/service.h"
#include "remote/runner/setup/setup.h"
#include "remote/runner/snapshot/run.h"
#include "remote/runner/validate/check.h"
#include "remote/runner/web/web.h"

static const Op *const subjects[] = {
    read_ops,  write_ops, db_ops,   dump_ops,  exec_ops,     change_command_ops, job_ops,
    skill_ops, git_ops,   host_ops, setup_ops, validate_ops, service_ops,        web_ops,
};

const Op *op_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++)
        for (const Op *op = subjects[i]; op->name; op++)
            if (g_str_equal(op->name, name))
                return op;
    return NULL;
}
