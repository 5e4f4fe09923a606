/* Everything that one gateway process holds. Only one at a time may open a state folder. */
#pragma once
#include "base/digest.h"
#include "chain/bundle.h"
#include "gateway/settings.h"

typedef struct HostSecrets HostSecrets;

typedef struct {
    const char *name;
    const HostSettings *settings;
    Remote *remote;
    HostSecrets *secrets;
    struct SessionPool *sessions;
    Digest no_database; /* the print of application settings that named none; only tools/db/dump.c touches it */
} Host;

typedef struct Dispatcher Dispatcher;
typedef struct Rates Rates;
typedef struct Steward Steward;
typedef struct Notifier Notifier;

typedef struct {
    const Settings *settings;
    char *id;
    char *home;
    int lock;
    Db *db;
    Chains *chains;
    Bundle *bundle;
    GPtrArray *hosts; /* of Host */
    Dispatcher *dispatcher;
    Rates *rates;
    Steward *steward;
    Notifier *notifier;
} Gateway;

/* Who is asking. Chains belong to a grant. */
typedef struct {
    const char *grant; /* "local" on the assistants' socket */
    const char *name;  /* for people to read; self-declared, so never trusted */
    bool read_only;
    bool owner; /* the owner in person, who needs no chain */
} Principal;

/* Takes the state folder's lock, or fails with JISR_ERROR_CONFLICT. Connects to nothing. `settings` is borrowed. */
Gateway *gateway_open(const Settings *settings, GError **error);
void gateway_free(Gateway *gateway);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gateway, gateway_free)

/* The executable, and its folder, which holds the runners and our bundle. */
char *gateway_program(GError **error);
char *gateway_home(GError **error);

/* NULL means the first host. */
Host *gateway_host(Gateway *gateway, const char *name, GError **error);

/* One stored value. A missing one is NULL with no error. */
char *gateway_fact(Gateway *gateway, const char *key, GError **error);
bool gateway_set_fact(Gateway *gateway, const char *key, const char *value, GError **error);
