/* The chain of host and device activity that ends a step: it is walked back from the end, each
 * time to whatever came last of the things that had to come first. */
#ifndef PROFILE_ANALYSIS_CRITICAL_PATH_H
#define PROFILE_ANALYSIS_CRITICAL_PATH_H

#include "profile/model/profile.h"

enum link_kind {
    LINK_DEVICE,
    LINK_HOST,
    LINK_BETWEEN_OPS, /* `run` is the op that follows */
    LINK_DELAY,       /* from when work could start until it did, or the host could wake */
    LINK_KIND_COUNT
};

struct path_link {
    enum link_kind kind;
    int64_t start, end;
    int64_t exec; /* or NONE */
    int64_t work; /* of LINK_DEVICE; else NONE */
};

struct critical_path {
    struct path_link *links;   /* in time order, each starting where the one before ends */
    bool follows_earlier_work; /* it starts when the device has finished that of earlier steps */
    int64_t inferred_waits;    /* between streams, known only by their timing */
};

struct critical_path critical_path_of(const struct profile *profile, const struct detail *step);

struct path_row {
    int64_t node;
    string_id source;
    int64_t total_ns, ns[LINK_KIND_COUNT];
};

/* Longest first. The caller frees the array, as it does path.links. */
struct path_row *critical_path_by_node(const struct critical_path *path, const struct detail *step);

#endif
