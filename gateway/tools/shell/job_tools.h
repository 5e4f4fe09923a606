/* job_read and job_stop. */
#pragma once
#include "gateway/tools/change/kind.h"

/* Ending a job changes nothing that the job's own change does not record. */
extern const ChangeKind change_kind_job_stop;
