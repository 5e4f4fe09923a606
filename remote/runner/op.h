/* The operations that a runner serves. Each runs on a thread of its own and may block. */
#pragma once
#include "base/clock.h"
#include "remote/runner/runner.h"
#include "remote/wire/message.h"

/* The gateway's dispatcher issues one for each write that has passed the gate, as the head's "permit". */
typedef struct {
    const char *change_id;
    const char *chain_id; /* NULL when the owner acts */
    const json_t *scope;  /* the approved entries; paths in them are physical */
    bool dry_run;         /* say what would change, and change nothing */
} Permit;

typedef struct {
    Runner *runner;
    const json_t *args;
    GBytes *body;         /* or NULL */
    const Permit *permit; /* never NULL for an op that writes */
    Deadline deadline;    /* cancelled when the gateway gives the call up or the link ends */
    GBytes *reply_body;   /* for the op to set; the request owns it */
    int attached;         /* see request_attach */
    /* Takes one descriptor to close after the reply has left, since freeing a deleted file can wait for the disk. */
    int *spent;
} Request;

/* Gives up `fd`, to be relayed to the gateway's end of the stream once the op has succeeded. */
static inline void request_attach(Request *request, int fd)
{
    request->attached = fd;
}

typedef struct {
    const char *name;
    /* Returns the reply's head. */
    json_t *(*run)(Request *request, GError **error);
    /* Refused without a permit, and left to finish when the link ends. */
    bool writes;
} Op;

/* Each subject's ops, ending with an empty row. ops.c lists the subjects. */
extern const Op read_ops[];
extern const Op write_ops[];
extern const Op db_ops[];
extern const Op skill_ops[];
extern const Op git_ops[];

const Op *op_find(const char *name);
