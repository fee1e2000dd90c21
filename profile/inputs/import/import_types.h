/* The events of another tool's file in compact form. All are held, since they need sorting. */
#ifndef PROFILE_INPUTS_IMPORT_IMPORT_TYPES_H
#define PROFILE_INPUTS_IMPORT_IMPORT_TYPES_H

#include "profile/base/map.h"
#include "profile/model/profile.h"

/* Each kind of event starts with this. */
struct import_moment {
    int64_t start;
    int32_t position; /* among its kind in the file, which breaks ties */
    uint32_t thread;
};

enum {
    IMPORT_MODULE_CALL = UINT8_MAX,
    IMPORT_FRAME = UINT8_MAX - 1, /* of Python: `name` is its file and `sequence` its line */
};

struct import_op {
    struct import_moment at;
    int64_t end;
    int64_t sequence;
    int32_t name, forward_thread;
    int32_t collective; /* an index, or NONE */
    int32_t note;       /* a graph node's op type, or another op's shapes */
    uint8_t kind;       /* enum tape_span_kind, or one of those above */
};

struct import_call {
    struct import_moment at;
    int64_t end;
    int64_t correlation; /* NO_CORRELATION if it has none */
    int32_t name;
    int32_t first_work; /* an index, or NONE */
    bool lacks_kernel;  /* it launched one that is not in the file */
};

struct import_work {
    struct import_moment at;
    int32_t next; /* of the same call */
    bool has_launch;
    struct tape_work work; /* its duration is NONE if it has no times */
};

struct import_block {
    struct import_moment at;
    bool is_failure;
    struct tape_block block;
};

#define NO_CORRELATION INT64_MIN

/* The loss of a file that is cut short. */
#define IMPORT_LOST_END "ends_of_files"
#define IMPORT_LOST_NAME_ENDS "ends_of_long_names"
#define IMPORT_LOST_UNKNOWN "unknown_device_events"

/* Of an import's progress; reducing is the rest. */
#define IMPORT_PARSING_SHARE 0.7

struct import_events {
    struct import_op *ops;
    struct import_call *calls;
    struct import_work *work;
    struct import_block *blocks;
    struct tape_collective *collectives;
    struct tape_order *orders;
    struct map order_indexes; /* by the correlation id of their call */
    int64_t *gaps;            /* when each stretch between two profiling windows began, in order */
};

#endif
