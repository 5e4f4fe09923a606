/* skill_run. */
#pragma once
#include "gateway/skills/skills.h"

/* For ChangeCommand.files: puts a copy of a skill, read whole, in $TMPDIR/skill. */
json_t *skill_pack(const Skill *skill);
