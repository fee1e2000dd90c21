/* A run as TensorFlow's tools see it, in two forms: a ProfileProto, which has tfprof's accounting
 * and the graph, and each step's runs, which have what that accounting leaves out.
 *
 * It is read from their files, or made from a profile for export. Times are microseconds. */
#ifndef TFPROF_MODEL_MODEL_H
#define TFPROF_MODEL_MODEL_H

#include "profile/model/profile.h"
#include "proto/formats.h"
#include "proto/tfprof.pb-c.h"

enum lane_kind {
    LANE_HOST,        /* a canonical device: where ops are run or launched */
    LANE_ALL_STREAMS, /* its kernels */
    LANE_STREAM,      /* the same again, stream by stream */
    LANE_COPIES,
    LANE_OTHER,
};

/* What TensorFlow calls a device. */
struct model_lane {
    char *name; /* in lower case */
    enum lane_kind kind;
    int64_t device; /* a GPU's number, or HOST_DEVICE */
};

/* In tfprof's meaning: it adds what an op declares to what the op's allocators have counted. */
struct run_bytes {
    int64_t requested, peak, residual, output;
    int64_t declared_temp, declared_persistent;
    int64_t persistent;
    int64_t in_use; /* by the GPU's allocator when the run ended; 0 if unknown */
};

struct model_run {
    int32_t node; /* NONE for what tfprof drops, such as _SOURCE */
    int32_t lane;
    uint32_t thread;
    bool has_time;   /* or else it only holds bytes, or is a record without a start */
    bool is_counted; /* as a run of its node */
    bool has_bytes;
    int64_t scheduled, start, compute_start, end;
    int64_t compute_end; /* 0 unless it differs from start plus duration */
    int64_t duration;    /* what tfprof counts */
    int64_t sampled;     /* when its allocator's total was read */
    struct run_bytes bytes;
    const char *kernel;                  /* NULL if unknown */
    const Tfprof__NodeExecStats *record; /* if it was read from one */
    Tfprof__ExecMemory *memory;          /* likewise */
};

/* Or a free, which goes by the run that allocated. */
struct model_allocation {
    int64_t time, device, bytes;
    int32_t node; /* NONE if unknown */
    int32_t run;  /* NONE for a block from before the step */
};

struct model_step {
    int64_t number;
    int64_t start, end; /* 0 if it has no runs */
    int64_t sum_bytes;  /* of the allocations and frees that were read */
    struct model_run *runs;
    struct model_allocation *allocations;
    struct model_allocation *held; /* at its start, where that is known */
    Tfprof__StepStats *source;     /* if it was read from one */
};

/* tfprof's figures for a node in a step. */
struct exec_sums {
    int64_t step;
    int64_t accelerator_micros, cpu_micros, runs;
    int64_t requested, peak, residual, output;
};

struct model {
    struct obstack arena;
    Tfprof__ProfileProto *root; /* a node's id is its index */
    struct model_node {
        bool is_covered;
        int32_t *slots; /* for each input, the output that it takes, or NONE for order alone */
        struct exec_sums *sums; /* for each step that it is in, once the model is finished */
    } * nodes;
    struct strings node_names, lane_names, gpu_names;
    int64_t *node_indexes; /* by the id of a name; one more than the index */
    struct map gpu_numbers, taken_gpu_numbers, execs, texts, step_indexes;
    struct model_lane *lanes;
    bool has_lane_kind[LANE_OTHER + 1];
    struct model_step *steps;            /* by number, once it is finished */
    int64_t sum_ns, sum_bytes, sum_runs; /* of all that was read, to refuse what would not fit */
    bool has_coverage;
    bool lacks_times; /* as in struct recording */
    struct model_loss {
        const char *cause;
        int64_t count;
    } * losses; /* of the files that it was read from */
    /* A mapped ProfileProto, whose ExecProfiles are in no node until model_unpack(). As messages
     * they take three times the file's size, and the views need only their sums and runs. */
    struct proto_reading packed;
    int32_t *first_host_runs; /* for each of its parts, in that part's step */
};

struct model *model_create(void);
void model_free(struct model *model);

static inline Tfprof__ProfileNode *model_node(const struct model *model, int64_t node)
{
    return model->root->nodes[node]->value;
}

/* NONE if there is none. */
int64_t model_find_node(struct model *model, const char *name, size_t length);

/* Takes a message in the arena. Returns NONE, and adds nothing, if its name is taken. */
int64_t model_adopt_node(struct model *model, Tfprof__ProfileNode *node);
int64_t model_add_node(struct model *model, const char *name, size_t length, const char *op);

void model_add_type(struct model *model, int64_t node, char *type);
void model_add_input(struct model *model, int64_t node, int64_t input, int32_t slot);

/* Of the first entry with an id. */
void model_add_text(struct model *model, Tfprof__StringEntry *entry);
const char *model_text(const struct model *model, int64_t id, const char *absent);

/* These two add it if it is new. A step's address holds until the next is added. */
int32_t model_lane(struct model *model, const char *name);
struct model_step *model_step(struct model *model, int64_t number);

void model_add_run(struct model_step *step, const struct model_run *run);

void model_add_sums(struct model *model, int64_t node, const Tfprof__ProfileNode__ExecEntry *entry);

/* Gives nodes their `execs`, and runs their `memory`, if they lack them. */
void model_unpack(struct model *model);

/* Puts the steps in order. */
void model_finish(struct model *model);

/* Step 0 includes set-up, and counts only if it is alone. */
static inline bool model_is_steady(const struct model *model, const struct model_step *step)
{
    return step->number || arrlen(model->steps) == 1;
}

/* These two return NULL if there is none. The typical one is the median of the steady ones. */
const struct model_step *model_find_step(const struct model *model, int64_t number);
const struct model_step *model_typical_step(const struct model *model);

const char *model_run_name(const struct model *model, const struct model_run *run);

/* Whether the run is a kernel or copy, and not a second record of one. */
bool model_is_work(const struct model *model, const struct model_run *run);
bool model_is_copy(const struct model *model, const struct model_run *run);

/* By the name of one of TensorFlow's allocators: a GPU's number, or HOST_DEVICE. */
int64_t model_allocator_device(const char *allocator);

int64_t model_sum_of_times(size_t count, Tfprof__ExecProfile__TimesEntry *const *entries);
int64_t model_output_bytes(const Tfprof__NodeOutput *output);

double model_coverage(const struct model *model);

#endif
