/* The reduced recording of one process: what the reducer makes and the digest stores.
 *
 * Times are nanoseconds. Table rows hold only 64-bit integers and are stored member by member:
 * add members at the end. */
#ifndef PROFILE_MODEL_PROFILE_H
#define PROFILE_MODEL_PROFILE_H

#include "profile/base/containers.h"
#include "profile/model/detail.h"
#include "profile/model/input_traits.h"

#define NO_OP_NAME "(no op)"
#define OPS_OFF_NAME "(op not recorded)"
#define NO_LAUNCH_NAME "(no launch)"
#define UNKNOWN_DEVICE_EVENTS "unknown_device_events"

enum ending {
    ENDING_UNKNOWN = 0,
    ENDING_EXITED = 1,
    ENDING_CUT_OFF = 2,
    ENDING_RUNNING = 3,
    ENDING_STOPPED = 4, /* the tape, while the process went on */
};

struct process {
    int64_t pid, rank; /* NONE if unknown */
    string_id host, program;
    int64_t has_base_time, base_time; /* add it to a time for nanoseconds since 1970 */
    int64_t first_time, last_time;
    int64_t input_kind;
    int64_t ending;
    string_id framework;
    string_id cupti_path;
    int64_t cupti_version;
    int64_t kernels_off_since; /* 0 unless CUPTI was given up or refused */
    string_id kernels_off_reason;
    string_id step_marker; /* a regular expression, or 0 */
    int64_t stop_reason;   /* enum tape_end_reason */
    int64_t exit_status;   /* NONE if unknown */
    int64_t signal;        /* that ended it; 0 if none is known to have */
    string_id exception;   /* the class of one that nothing caught */
    int64_t world_size;    /* 0 if unknown */
};

static inline const struct input_traits *process_input(const struct process *process)
{
    return &input_traits[process->input_kind];
}

static inline bool process_has_failed(const struct process *process)
{
    return process_input(process)->follows_process &&
           (process->ending == ENDING_CUT_OFF || process->signal || process->exception ||
            process->exit_status > 0);
}

/* About the tape or file, not the job. */
struct recording {
    int64_t max_size, min_free, runner; /* as in struct tape_process */
    int64_t selects_steps;
    int64_t cost_ns;            /* estimated, on the job's threads */
    int64_t extra_buffer_bytes; /* lent to CUPTI beyond the agent's fixed memory */
    int64_t seen_until;         /* the last watermark */
    /* The input has no clock. Its times only put events in order, and must never be shown. */
    int64_t lacks_times;
    int64_t unrecorded_ns; /* between the profiling windows of an import that has several */
    int64_t unused;
    int64_t splits_host_windows; /* as a version 1 digest does, and not step times */
    /* How long CUPTI was off before it came back, and when it went off again after that, or 0. */
    int64_t kernels_paused_ns, kernels_off_again;
};

struct work_totals {
    int64_t count[3], sum_ns[3]; /* by enum tape_work_kind */
    int64_t copy_bytes, copies_without_bytes;
    int64_t untimed, without_launch;
    int64_t unfinished_launches; /* of kernels, with no record of the kernel */
    int64_t unmapped_graph_work; /* replayed, from a capture that was not seen */
};

/* A place in the model. Scopes are nodes too. ROOT_NODE is what lies outside every op. */
enum {
    ROOT_NODE = 0
};

struct node {
    string_id name; /* the whole path */
    string_id op;   /* its last part */
    int64_t scope;
    int64_t is_collective;
};

enum step_rule {
    RULE_MARKS = 1,
    RULE_PROFILER_STEP = 2,
    RULE_OPTIMIZER = 3,
    RULE_REPEATS = 4,
    RULE_WINDOWS = 5,
    RULE_MARKER = 6,
    RULE_LOADER = 7,
    RULE_MODEL_CALLS = 8,
    RULE_TRAINING_CALLS = 9,
    RULE_GRAPH_CALLS = 10,
};

/* What a job does between two steps that is set apart from both. */
enum non_step_kind {
    NON_STEP_EVALUATION = 1,
    NON_STEP_SAVE = 2,
};

/* Averages of parts and nodes use the first of these classes that has any steps. */
enum step_class {
    CLASS_STEADY = 0,
    CLASS_NO_KERNELS = 1, /* device records are missing in it, or its time is unknown */
    CLASS_NO_OPS = 2,     /* it was not selected */
    CLASS_WARM_UP = 3,
    CLASS_OUTSIDE = 4, /* no step at all */
};

struct step {
    int64_t number;
    int64_t start, end; /* its window on the host; `end` is its mark */
    int64_t rule;
    int64_t step_class;
    int64_t host_ns; /* in nodes, summed over threads */
    int64_t device_events, device_sum_ns;
    int64_t first_device, device_count; /* its rows in profile.step_devices */
    int64_t lacks_kernels;
    int64_t non_step; /* its kind in profile.non_steps, where `number` is the step before; or 0 */
    int64_t lacks_ops;
    int64_t cost_ns;  /* of recording it, estimated */
    int64_t input_ns; /* that the host took to fetch data; 0 before any device work */
    /* From the end of the period before to its own, device work included. See step_ends.h. */
    int64_t starts_at, ends_at;
    int64_t has_unknown_time;        /* one of those two is a guess, or the trace ends inside it */
    int64_t serial;                  /* how many steps, evaluations and saves came before it */
    int64_t follows_missing_kernels; /* the step before lacks some */
    /* A merged row stands for this many, which are alike and need not be neighbours; in any other
     * row these members are 0. Its number and starts are those of the first, and its ends those of
     * the last. Its amounts are sums, and its peaks the highest. */
    int64_t merged_count, last_number;
    int64_t sum_ns, window_sum_ns; /* of their step times, and of their windows on the host */
    int64_t slowest_ns, slowest_number;
};

/* How many steps, evaluations or saves a row stands for. */
static inline int64_t step_weight(const struct step *step)
{
    return step->merged_count ? step->merged_count : 1;
}

/* What a device does in a moment of a step. The first of these that applies counts. */
enum time_part {
    PART_COMPUTE,
    PART_COMMUNICATION,
    PART_COPIES, /* and memsets */
    /* It is idle, because the host has not launched its next work, */
    PART_INPUT,
    PART_SYNC,
    PART_IN_NODE,
    PART_BETWEEN_OPS,
    /* or although it has. */
    PART_OTHER_STREAM,
    PART_LAUNCH_GAP,
    PART_UNKNOWN,
    PART_COUNT,
    FIRST_IDLE_PART = PART_INPUT,
};

/* A specific cause of some of a part, such as pageable copies, that has its own advice. */
enum time_reason {
    REASON_NONE,
    REASON_PAGEABLE,
    REASON_ALLOCATOR,
    REASON_COMPILATION,
    REASON_HOST_COLLECTIVE, /* such as gloo's */
    REASON_PROFILER,        /* the overhead of the profiler that wrote a trace */
    REASON_SLOW_HOST,       /* one stretch of host work, too long to be the cost of a launch */
};

/* Eager frameworks take 5 to 100 us from one launch to the next. */
#define LONGEST_LAUNCH_STRETCH_NS 500000

/* Parts and reasons, regrouped by remedy. Verdicts, advice and tables all speak in these. */
enum time_category {
    CATEGORY_COMPUTE,
    CATEGORY_COMMUNICATION,
    CATEGORY_COPIES,
    CATEGORY_PAGEABLE,
    CATEGORY_INPUT,
    CATEGORY_SYNC,
    CATEGORY_LAUNCHES,
    CATEGORY_HOST,
    CATEGORY_ALLOCATOR,
    CATEGORY_COMPILATION,
    CATEGORY_OTHER_STREAM,
    CATEGORY_PROFILER,
    CATEGORY_UNEXPLAINED,
    CATEGORY_COUNT,
};

enum time_category time_category_of(int64_t part, int64_t reason);

/* What the host was doing in time that goes to a synchronisation. `part` is 0 for nothing long. */
struct host_stretch {
    int64_t part, node;
    string_id source;
};

/* A part at one place, summed over a class of steps. Time between ops goes by the next op. */
struct time_total {
    int64_t step_class, device, part, reason;
    int64_t node;
    string_id source;
    string_id call; /* a CUDA call that the time was spent in or after, or 0 */
    int64_t ns;
    int64_t stretches, steps;   /* that it is made of, and that it came up in */
    struct host_stretch behind; /* the last of those that are `behind_ns` in all */
    int64_t behind_ns;
    int64_t stall; /* in profile.stall_totals: the `start` of its stall */
};

/* The stretches of one period in which no GPU computed. Each is over SHORTEST_STALL_NS, unless the
 * job waited for its user. */
#define SHORTEST_STALL_NS INT64_C(2000000000)

struct stall {
    int64_t start, ns; /* of the first stretch; of all */
    int64_t step;      /* the number of the step that it is in, or NONE */
    int64_t waits_for_user;
    int64_t is_pause;   /* decided when the run ends; a pause is taken out of its period */
    int64_t part, node; /* these four are its largest place */
    string_id source, call;
};

struct step_device {
    int64_t device;
    int64_t events, busy_ns;
    int64_t peak_allocated, peak_reserved, peak_driver; /* NONE if unknown */
    int64_t span_ns;           /* from the start of its first work to the end of its last */
    int64_t parts[PART_COUNT]; /* of the step's time; all 0 before the device's first work */
    int64_t last_end;          /* of the work that the step launched, or 0 */
    int64_t categories[CATEGORY_COUNT]; /* the same time again */
};

/* The state of a long run's rows. See reducer/merging.h. */
struct merging {
    int64_t until;      /* rows of lower serials may be merged; 0 in a short run */
    int64_t group_bits; /* a group's rows have serials that differ only in so many low bits */
    int64_t next_file;
    int64_t median_ns; /* the exact one, once the row files have given it; else 0 */
};

enum {
    MOST_GROUP_BITS = 48
};

/* Rows with consecutive serials, in one chunk of a row file. */
struct row_block {
    int64_t file, offset, size;
    int64_t first_serial, count;
    int64_t start, until; /* of its first row, and of the row after its last */
    int64_t lowest_number, highest_number;
};

enum bin_figure {
    BIN_STEP_TIME,  /* by enum time_quality */
    BIN_LOSS,       /* this and the next by device and step_split_class() */
    BIN_CATEGORIES, /* plus a category. Steps without that category are not counted. */
};

/* How many merged steps had about that much of a figure. */
struct step_bin {
    struct bin_series {
        int64_t figure, sort, device;
    } series;
    int64_t ns, count;
};

struct device {
    int64_t device;
    string_id name, uuid;
    int64_t memory_bytes;
    int64_t events;
    int64_t first_start, last_end;
    int64_t busy_ns, compute_ns, communication_ns, kernel_busy_ns; /* lengths of unions */
};

/* Device work by the innermost op of its launch. */
struct op_total {
    string_id op;
    int64_t events, sum_ns;
};

struct memory {
    int64_t device, level;
    int64_t events;
    int64_t peak_net;                      /* the largest running sum of the events */
    int64_t peak_allocated, peak_reserved; /* NONE if unknown */
    int64_t peak_time, live_blocks;
    int64_t failed_requests;
    int64_t last_allocated, last_reserved;
};

/* A place that allocates. */
struct site {
    int64_t node;
    string_id op; /* the innermost one that does more than allocate */
    string_id source, module;
    int64_t traits; /* enum exec_trait */
};

enum snapshot_purpose {
    SNAPSHOT_PEAK,
    SNAPSHOT_FAILURE, /* the last request that failed */
    SNAPSHOT_ASKED,
    SNAPSHOT_PURPOSE_COUNT,
};

/* One device and level at one moment. */
struct snapshot {
    int64_t device, level, purpose;
    int64_t time;
    int64_t allocated;
    int64_t reserved, driver; /* NONE if unknown */
    int64_t requested, site;  /* of a failure */
    int64_t is_fatal;
};

enum block_kind {
    KIND_UNKNOWN,
    KIND_PARAMETERS,
    KIND_UNSHARDED_PARAMETERS,
    KIND_GRADIENTS,
    KIND_OPTIMIZER_STATE,
    KIND_ACTIVATIONS,
    KIND_TEMPORARIES,
    KIND_WORKSPACE,
    KIND_COUNT,
};

/* A block that was live at a snapshot. */
struct held_block {
    int64_t snapshot, site;
    string_id holder; /* its site's node, put under `module` if that owns it */
    string_id module;
    int64_t kind;
    int64_t address, bytes;
    int64_t allocated_at, freed_at; /* NONE if it never was */
};

/* A site whose live bytes rise step after step. */
struct growth {
    int64_t device, level, site;
    int64_t first_step, last_step;
    int64_t bytes_per_step, live_bytes;
};

/* Only while the reducer is inside a huge step. */
enum {
    STEP_NOT_KNOWN_YET = -2
};

/* NCCL runs a batch of calls as one kernel. Each call's row has that kernel's times too. */
enum batch_role {
    BATCH_NONE,
    BATCH_FIRST,
    BATCH_LATER,
    BATCH_LAUNCH, /* the end of the batch, which owns the kernel */
};

struct collective {
    int64_t step; /* its number, or NONE */
    int64_t node;
    string_id group;
    int64_t sequence, bytes; /* NONE if unknown */
    int64_t host_start;
    int64_t device_events, device_start, device_sum_ns;
    int64_t host_ns; /* of one that runs on the host, as gloo's do; else 0 */
    int64_t peer;    /* as in struct tape_collective */
    int64_t batch;   /* enum batch_role */
};

/* Of one node and group, over the whole run. */
struct collective_total {
    int64_t node;
    string_id group;
    int64_t count, device_sum_ns;
    int64_t bytes, first_sequence, last_sequence; /* NONE unless known for all */
};

/* What had begun and not ended when the tape did: a span, a CUDA call, or a launch's kernel. */
struct unended {
    int64_t thread;
    string_id name;
    int64_t is_call;
    int64_t start;
    int64_t node;
    string_id source;
    int64_t precedes_sync; /* a launch: some later synchronisation has returned */
    int64_t is_overtaken;  /* a launch: some later one has its record */
};

struct thread_name {
    int64_t thread;
    string_id name;
};

struct loss {
    string_id cause;
    int64_t count;
};

struct warning {
    string_id text;
};

struct profile {
    struct strings strings;
    struct process process;
    struct recording recording;
    struct work_totals totals;
    /* These grow while the reducer runs. */
    struct node *nodes;
    /* By serial. The first and the last step are never merged; step_rows.h finds the others. */
    struct step *steps, *non_steps;
    struct step_device *step_devices;
    struct merging merging;
    struct row_block *row_blocks;
    struct step_bin *step_bins;
    /* These are whole once it has finished. */
    struct node_figures *node_totals, *kernel_totals;
    struct time_total *time_totals;  /* without pauses */
    struct stall *stalls;            /* by start: all waits for the user, and the longest others */
    struct time_total *stall_totals; /* where those in steps went */
    struct collective *collectives;  /* the most recent ones */
    struct collective_total *collective_totals;
    struct unended *open_spans;          /* by thread, outermost first */
    struct unended *unfinished_launches; /* the newest ones, oldest first */
    struct device *devices;
    struct op_total *ops;
    struct memory *memory;
    struct site *sites;
    struct snapshot *snapshots;
    struct held_block *held_blocks;
    struct growth *growth;
    struct thread_name *threads;
    struct loss *losses;
    struct warning *warnings;
    struct detail *kept; /* in step order */
    /* The rest is not stored. */
    char *origin; /* the tape folder or file */
    char **files; /* if it is several profiling windows, which `origin` then only describes */
    struct row_files *row_files;
    /* A trace without ProfilerStep ranges, reduced again with the steps that other rules find. */
    struct profile *loop;
};

struct profile *profile_create(const char *origin);
struct profile *profile_create_import(const char *origin, enum input_kind kind,
                                      const char *framework);
void profile_free(struct profile *profile);

static inline const struct input_traits *profile_input(const struct profile *profile)
{
    return process_input(&profile->process);
}

static inline const char *profile_text(const struct profile *profile, string_id id)
{
    return strings_get(&profile->strings, id);
}

static inline const char *profile_node_name(const struct profile *profile, int64_t node)
{
    return profile_text(profile, profile->nodes[node].name);
}

/* Since when CUPTI has been off, or 0 if it is on, though it may have had pauses. */
static inline int64_t profile_kernels_off_from(const struct profile *profile)
{
    return profile->recording.kernels_paused_ns ? profile->recording.kernels_off_again
                                                : profile->process.kernels_off_since;
}

/* NULL for what is no step. */
static inline const struct step *profile_step_of(const struct profile *profile,
                                                 const struct detail *detail)
{
    return detail->header.row == NONE ? NULL : &profile->steps[detail->header.row];
}

/* With NONE, a scope that stands for what lies outside every op. */
static inline const struct exec *detail_exec(const struct detail *detail, int64_t index)
{
    static const struct exec outside = {.node = ROOT_NODE, .is_scope = true};
    return index == NONE ? &outside : &detail->execs[index];
}

/* For a row that comes from a file: whether its indexes can be followed. */
bool time_total_is_sound(const struct profile *profile, const struct time_total *total);
bool stall_is_sound(const struct profile *profile, const struct stall *stall);

void profile_add_loss(struct profile *profile, const char *cause, int64_t count);
int64_t profile_loss(const struct profile *profile, const char *cause);

/* The row of a device, added if it is new. Valid until the next one is added. */
struct device *profile_device(struct profile *profile, int64_t device);

/* These return NULL if there is none. */
const struct memory *profile_find_memory(const struct profile *profile, int64_t device,
                                         enum memory_level level);
const struct snapshot *profile_snapshot(const struct profile *profile, const struct memory *memory,
                                        enum snapshot_purpose purpose);
const struct detail *profile_kept_for(const struct profile *profile, enum keep_reason reason);

/* What is no step goes by the next number: so a recording without steps is step 0. */
const struct detail *profile_kept_step(const struct profile *profile, int64_t number);
int64_t profile_detail_number(const struct profile *profile, const struct detail *detail);

/* With those in merged rows. */
int64_t profile_step_count(const struct profile *profile);

/* The first of its `device_count` rows, as they are stored. */
const struct step_device *step_devices_of(const struct profile *profile, const struct step *step);

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator. */
#define step_for_each_device(item, profile, step)                                                  \
    for (const struct step_device *item##_first = step_devices_of(profile, step),                  \
                                  *item = item##_first;                                            \
         item && item < item##_first + (step)->device_count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* These add the members that are sums, and raise peaks. */
void step_add_amounts(struct step *sum, const struct step *more);
void step_device_add(struct step_device *sum, const struct step_device *more);

/* A step's row for a device, without pauses, and with NONE for the peaks of a trace that has no
 * totals. */
struct step_device profile_step_device(const struct profile *profile, const struct step *step,
                                       int64_t device);

/* From its first record to the end of its last, device work included. */
int64_t profile_length(const struct profile *profile);

enum step_class profile_averaged_class(const struct profile *profile);

int64_t profile_averaged_count(const struct profile *profile);

/* Step 0 has the set-up, and so is compared with nothing, unless it is the only step. */
static inline bool profile_is_timed(const struct profile *profile, const struct step *step)
{
    return step->step_class != CLASS_WARM_UP || arrlast(profile->steps).step_class == CLASS_WARM_UP;
}

/* The class in the time totals: a kernel whose record is missing would pass for idle time. */
static inline enum step_class step_split_class(const struct step *step)
{
    return !step->non_step && (step->lacks_kernels || step->has_unknown_time)
               ? CLASS_NO_KERNELS
               : (enum step_class)step->step_class;
}

/* The one whose steps time is judged by. */
static inline const struct profile *profile_with_steps(const struct profile *profile)
{
    return profile->loop ? profile->loop : profile;
}

/* One level speaks for each GPU. The host's does only in a job without a GPU, or in a memory log.
 */
bool profile_is_main_memory(const struct profile *profile, const struct memory *memory);

/* The highest of any GPU, or in a job without one the host's. NONE if unknown. */
int64_t profile_peak_memory(const struct profile *profile);

bool profile_is_simulated(const struct profile *profile);

/* Whether the process used no GPU, marked no steps and ran no TensorFlow, like a launcher. */
bool profile_is_auxiliary(const struct profile *profile);

#endif
