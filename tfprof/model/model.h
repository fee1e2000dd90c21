/* A model is a job as TensorFlow's tools see it. It has two forms. A ProfileProto has the graph,
 * and tfprof's accounting in one ExecProfile for each node and step. Each step also has a list of
 * execs, which keep what that accounting leaves out. An exec is one execution of a node on one
 * lane, as a NodeExecStats records it.
 *
 * A model is created, given nodes, lanes, steps and execs, and finished. Only then are its steps in
 * order and its sums there. Times are microseconds, and its arena owns every message and text. */
#pragma once

#include "profile/base/map.h"
#include "proto/formats.h"
#include "proto/tfprof.pb-c.h"
#include "tfprof/tfprof.h"

#define MEMORY_LOG_MARK "__LOG_MEMORY__"

enum lane_kind {
    LANE_HOST,        /* a canonical device: where ops execute or are launched */
    LANE_ALL_STREAMS, /* a GPU's stream:all, which has all its kernels */
    LANE_STREAM,      /* one stream, whose kernels stream:all has too */
    LANE_COPIES,
    LANE_OTHER,
};

/* A lane is a row of a timeline. TensorFlow calls each one a device. */
struct model_lane {
    char *name; /* in lower case */
    enum lane_kind kind;
    int64_t device; /* a GPU's number, or HOST_DEVICE */
};

/* These have tfprof's meaning: it adds what an op declares to what the op's allocators have
 * counted. */
struct exec_bytes {
    int64_t requested, peak, residual, output;
    int64_t declared_temp, declared_persistent;
    int64_t persistent;
    int64_t in_use; /* by the GPU's allocator when the exec ended; 0 if unknown */
};

struct model_exec {
    int32_t node; /* NONE for what tfprof drops, such as _SOURCE */
    int32_t lane;
    uint32_t thread;
    bool has_time;   /* or else it only holds bytes, or is a record without a start */
    bool is_counted; /* as an exec of its node */
    bool has_bytes;
    int64_t start, end;
    int64_t scheduled, compute_start, compute_end; /* only a profile gives these; 0 if unknown */
    int64_t duration;                              /* what tfprof counts */
    int64_t sampled;                               /* when `bytes.in_use` was read */
    struct exec_bytes bytes;
    const char *kernel;                  /* NULL if unknown */
    const Tfprof__NodeExecStats *record; /* if it was read from one */
    Tfprof__ExecMemory *memory;          /* likewise */
};

/* A free has negative bytes, and the node and exec that allocated the block. */
struct model_allocation {
    int64_t time, device, bytes;
    int32_t node; /* NONE if unknown */
    int32_t exec; /* NONE for a block from before the step */
};

struct model_step {
    int64_t number;
    int64_t start, end; /* 0 if it has no execs */
    int64_t sum_bytes;  /* of the allocations and frees that were read */
    struct model_exec *execs;
    struct model_allocation *allocations;
    struct model_allocation *held; /* at its start, where that is known */
    Tfprof__StepStats *source;     /* if it was read from one */
};

/* These are the sums of one ExecProfile. */
struct exec_sums {
    int64_t step;
    int64_t figures[FIGURE_PARAMETERS];
};

struct model {
    struct obstack arena;
    Tfprof__ProfileProto *root; /* a node's id is its index */
    struct model_node {
        bool is_covered; /* a StepStats has named it after it was added */
        int32_t *slots;  /* for each input, the output that it takes, or NONE for order alone */
        struct exec_sums *sums; /* for each step that it is in, once the model is finished */
    } * nodes;
    struct strings node_names, lane_names, host_names;
    int64_t *node_indexes;                     /* by the id of a name; one more than the index */
    struct map gpu_numbers, taken_gpu_numbers; /* GPUs of several hosts are numbered apart */
    struct map exec_profiles;                  /* indexes, by node and step */
    struct map texts, step_indexes;            /* indexes, by id and by number */
    struct model_lane *lanes;
    bool has_lane_kind[LANE_OTHER + 1];
    struct model_step *steps;             /* by number, once it is finished */
    int64_t sum_ns, sum_bytes, sum_execs; /* of all that was read, to refuse what would not fit */
    bool lacks_times;                     /* as in struct recording */
    struct model_loss {
        const char *cause;
        int64_t count;
    } * losses; /* of the files that it was read from */
    /* A mapped ProfileProto, whose ExecProfiles are in no node until model_unpack(). As messages
     * they take three times the file's size, and the views need only their sums and execs. */
    struct proto_reading packed;
    int32_t *first_host_execs; /* for each of those ExecProfiles, an index in its step */
};

struct model *model_create(void);

static inline Tfprof__ProfileNode *model_node(const struct model *model, int64_t node)
{
    return model->root->nodes[node]->value;
}

/* Returns the index of the node of that name, or NONE. */
int64_t model_find_node(struct model *model, const char *name, size_t length);

/* Takes a message in the arena. Returns NONE, and adds nothing, if its name is taken. */
int64_t model_adopt_node(struct model *model, Tfprof__ProfileNode *node);
int64_t model_add_node(struct model *model, const char *name, size_t length, const char *op);

void model_add_type(struct model *model, int64_t node, char *type);
void model_add_input(struct model *model, int64_t node, int64_t input, int32_t slot);

/* Frames name their texts by id. The first text with an id counts, and must be in the arena. */
void model_add_text(struct model *model, int64_t id, char *text);
const char *model_text(const struct model *model, int64_t id, const char *absent);

/* These two add the lane or step if it is new. A step's address holds until the next is added. */
int32_t model_lane(struct model *model, const char *name);
struct model_step *model_step(struct model *model, int64_t number);

void model_add_exec(struct model_step *step, const struct model_exec *exec);

/* Adds the step's execs and allocations, from these indexes on, to their nodes' ExecProfiles. */
void model_account(struct model *model, const struct model_step *step, int64_t first_exec,
                   int64_t first_allocation);

void model_add_sums(struct model *model, int64_t node, const Tfprof__ProfileNode__ExecEntry *entry);

/* Puts the steps in order, and adds up each ExecProfile. */
void model_finish(struct model *model);

/* Step 0 includes set-up, and counts only if it is alone. */
static inline bool model_is_steady(const struct model *model, const struct model_step *step)
{
    return step->number || arrlen(model->steps) == 1;
}

/* Returns NULL if there is no such step. */
const struct model_step *model_find_step(const struct model *model, int64_t number);

/* An array of these can be given other keys, for array_sort_by_key(). */
struct keyed_exec {
    int64_t key;
    const struct model_exec *exec;
};

/* Returns the execs that have times, keyed and sorted by start. The caller frees the array. */
struct keyed_exec *model_execs_by_start(const struct model_step *step);

/* This is the end as tfprof counts it, which may be before `end`. */
static inline int64_t model_exec_end(const struct model_exec *exec)
{
    return exec->start + MAX(exec->duration, 0);
}

const char *model_exec_name(const struct model *model, const struct model_exec *exec);

/* Whether the exec is a kernel or copy, and not a second record of one. */
bool model_is_work(const struct model *model, const struct model_exec *exec);
bool model_is_copy(const struct model *model, const struct model_exec *exec);

/* Returns the GPU's number or HOST_DEVICE, by the name of one of TensorFlow's allocators. */
int64_t model_allocator_device(const char *allocator);

int64_t model_sum_of_times(size_t count, Tfprof__ExecProfile__TimesEntry *const *entries);
int64_t model_output_bytes(const Tfprof__NodeOutput *output);
