/* What `jisr init` and `jisr doctor` ask of a host. No tool sends these. */
#pragma once
#include "remote/runner/op.h"

extern const Op setup_ops[];
