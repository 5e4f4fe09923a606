/* The chain engine's handle. The engine decides from stored facts alone, and is safe from any thread. */
#pragma once
#include "base/db.h"

typedef enum {
    APPROVAL_PLAN,      /* the owner approves each chain once */
    APPROVAL_WRITES,    /* and each write */
    APPROVAL_ALL,       /* and each read */
    APPROVAL_NONE,      /* nothing is asked */
    APPROVAL_READ_ONLY, /* nothing is written */
} ApprovalMode;

typedef struct {
    ApprovalMode approval;
    gint64 ttl_s;
    const char *approval_url; /* an approval's id is appended to it */
} ChainPolicy;

typedef struct Chains Chains;

/* `db` is borrowed; `policy` is copied. */
Chains *chains_new(Db *db, const ChainPolicy *policy);
void chains_free(Chains *chains);

typedef enum {
    /* The chain may no longer run anything. `reason` is delivered, aborted, expired, revoked or replanned. */
    CHAIN_EVENT_STOPPED,
    CHAIN_EVENT_APPROVAL_REQUESTED,
    /* `reason` is approved, denied or revoked. */
    CHAIN_EVENT_APPROVAL_DECIDED,
    CHAIN_EVENT_PAUSED,
    CHAIN_EVENT_RESUMED,
} ChainEventKind;

/* A field that does not apply is NULL. */
typedef struct {
    ChainEventKind kind;
    const char *chain_id;
    const char *host;
    const char *approval_id;
    const char *reason;
} ChainEvent;

typedef void ChainListener(const ChainEvent *event, void *data);

/* Listeners hear each event once, in order, on the engine's own thread and outside any transaction, so they may use
 * the network, though later events wait meanwhile. Events are not stored: what must hold across a crash is to be
 * checked against chain_load at start. Add every listener before chains_run. */
void chains_listen(Chains *chains, ChainListener *listener, void *data);

/* Starts that thread, which also expires idle chains on time. */
void chains_run(Chains *chains);

/* Delivers the events that remain and ends the thread. Call it before freeing what the listeners use. */
void chains_halt(Chains *chains);
