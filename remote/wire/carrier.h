/* What carries a link's bytes: a pair of descriptors, or an SSH channel. Never blocks; one thread at a time. */
#pragma once
#include "base/error.h"

#include <poll.h>

#define CARRIER_FDS 3

typedef struct Carrier Carrier;

typedef struct {
    /* What to poll for. Entries that are not needed get a negative descriptor. */
    void (*watch)(Carrier *carrier, bool sending, struct pollfd fds[CARRIER_FDS]);
    /* Acts on what poll said. */
    void (*receive)(Carrier *carrier, const struct pollfd fds[CARRIER_FDS]);
    /* Returns how much it took. It may also receive, as a side effect. */
    size_t (*send)(Carrier *carrier, const void *bytes, size_t size);
    void (*close)(Carrier *carrier);
} CarrierKind;

struct Carrier {
    const CarrierKind *kind;
    GByteArray *input;  /* what has arrived, for the owner to take */
    GString *complaint; /* the end of the other side's standard error */
    bool ended;         /* nothing more will be added to `input` */
};

/* Takes the descriptors, which are all different. `complaints` may be -1. */
Carrier *carrier_from_fds(int in, int out, int complaints);
void carrier_free(Carrier *carrier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Carrier, carrier_free)

/* The complaint as a sentence to follow another, or an empty text. */
char *carrier_last_words(const Carrier *carrier);

/* Two connected sockets that close on exec. On failure errno says why. */
bool socket_pair(int *ret_one, int *ret_other);

/* For the kinds. `size` is that of a zeroed structure that starts with the Carrier. */
void *carrier_new(const CarrierKind *kind, size_t size);
void carrier_add_complaint(Carrier *carrier, const void *bytes, size_t size);
