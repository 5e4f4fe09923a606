/* git_write. */
#pragma once
#include "gateway/tools/change/kind.h"

/* Settled like any command, but never undone. */
extern const ChangeKind change_kind_push;
