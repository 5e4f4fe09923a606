#include "gateway/cli/cli.h"

extern const Verb setup_verbs[], serve_verbs[], stdio_verbs[], call_verbs[], access_verbs[], chain_verbs[],
    change_verbs[], host_verbs[], audit_verbs[], skill_verbs[];

/* In the order of --help. */
const Verb *const verb_subjects[] = {
    setup_verbs,  serve_verbs, stdio_verbs, call_verbs,  access_verbs, chain_verbs,
    change_verbs, host_verbs,  audit_verbs, skill_verbs, NULL,
};
