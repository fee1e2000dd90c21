/* The records of a tape: the only thing that the agent and the analysis share.
 *
 * A record is a kind, a time and some 64-bit fields. Released kinds and fields keep their numbers
 * and places; new ones go at the end. docs/internals/formats.md describes each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TAPE_VERSION = 1,
    TAPE_MAX_FIELDS = 32,
    TAPE_HOST_DEVICE = -1
};

/* An interned string. 0 is the empty one. */
typedef int64_t tape_name;

enum tape_kind {
    TAPE_THREAD = 1,
    TAPE_PROCESS = 2,
    TAPE_WATERMARK = 3, /* every record with an earlier time has been written */
    TAPE_END = 4,
    TAPE_LOSS = 5,
    TAPE_WARNING = 6,
    TAPE_SOURCE = 7,
    TAPE_THREAD_NAME = 8,
    TAPE_GAP = 9, /* records of this thread were dropped just before this one */
    TAPE_SPAN_BEGIN = 10,
    TAPE_SPAN_END = 11,
    TAPE_SPAN_PHASE = 12,
    TAPE_STEP_MARK = 13,
    TAPE_COLLECTIVE = 14,
    TAPE_BLOCK = 15,
    TAPE_OUT_OF_MEMORY = 16,
    TAPE_CALL_BEGIN = 17,
    TAPE_CALL_ALIAS = 18,
    TAPE_CALL_END = 19,
    TAPE_WORK = 20,
    TAPE_DRIVER_MEMORY = 21,
    TAPE_VIRTUAL_MEMORY = 22,
    /* 23 is reserved. Stored tapes have records of that kind, which nothing reads. */
    TAPE_GRAPH_NODE = 24,
    TAPE_DEVICE = 25,
    TAPE_CONTEXT = 26,
    TAPE_MODULE = 27,
    TAPE_TENSOR = 28,
    TAPE_SHAPES = 29,
    TAPE_JOB_ERROR = 30,
    TAPE_POOL_BLOCK = 31, /* a tape_block from steptape.h */
    TAPE_STEP_COUNT = 32,
    TAPE_OPS = 33,
    TAPE_KEEP = 34,
    TAPE_PEAK = 35,
    TAPE_EXTRA_BUFFER = 36,
    TAPE_ORDER = 37,
    TAPE_FAILED_REQUEST = 38,
    /* 39 is reserved in the same way. */
    TAPE_LABEL_TEXT = 40,
    TAPE_THREAD_END = 41, /* comes some time after it, and not for every thread */
    TAPE_HELD_BUFFERS = 42,
    TAPE_CUPTI_RESUMED = 43,
    TAPE_SAMPLE = 44,
    TAPE_THREAD_STACK = 45,
    TAPE_COLLECTOR = 46,
    TAPE_CLUE = 47,
    TAPE_NEW_TENSOR = 48,
    TAPE_TRAINABLE = 49, /* a tape_tensor: that parameter requires a gradient */
    TAPE_DEVICE_ERROR = 50,
    TAPE_OPERAND = 51,
    TAPE_OPERANDS = 52, /* a tape_ops: operands are, or are not, recorded from here on */
    TAPE_GPU_READING = 53,
    TAPE_XID = 54,
    TAPE_COMPILED_OP = 55,
    TAPE_ARGUMENT = 56,
    TAPE_DONATION = 57,
    TAPE_WAIT = 58,
    TAPE_KIND_COUNT
};

/* The records after this one in its chunk belong to this thread. */
struct tape_thread {
    int64_t id;
};

/* From the least sure to the surest. */
enum tape_rank_source {
    TAPE_RANK_UNKNOWN = 0,
    TAPE_RANK_INHERITED = 1,      /* a forked or multiprocessing child has its parent's variables */
    TAPE_RANK_FROM_SCHEDULER = 2, /* Slurm's or MPI's variables */
    TAPE_RANK_FROM_LAUNCHER = 3,  /* RANK, or LOCAL_RANK and NODE_RANK */
    TAPE_RANK_FROM_GROUP = 4,     /* torch.distributed's default process group */
};

/* The rank is as of the start of the tape; tape/rank.h has one that is learnt later. */
struct tape_process {
    int64_t pid;
    int64_t rank; /* -1 if the launcher gave none */
    tape_name host;
    tape_name program;
    int64_t epoch_offset; /* add to a tape time for nanoseconds since 1970 */
    int64_t pid_space;    /* with start_ticks, tells this process from another with its pid */
    int64_t start_ticks;
    tape_name step_marker; /* the regular expression that the job was recorded with, or 0 */
    int64_t max_size;      /* in bytes, for all that this process leaves; 0 if there is no limit */
    int64_t min_free;      /* in bytes; negative for the default */
    int64_t runner;        /* the pid of the `steptape run` that prints its summary, or 0 */
    int64_t world_size;    /* 0 if the launcher gave none */
    int64_t rank_source;
    int64_t ancestors[2]; /* the pids of its parent and grandparent; 0 if unknown */
    /* A second, as the user gave them for each GPU; or 0. */
    int64_t peak_flops, peak_bytes;
};

enum tape_end_reason {
    TAPE_END_EXIT = 0,
    TAPE_END_EXEC = 1,
    TAPE_END_STOP_FILE = 2,
    TAPE_END_LOW_SPACE = 3,
    TAPE_END_NOT_CHOSEN = 4, /* it turned out not to be in --ranks; the follower deletes it */
};

/* The tape is whole. */
struct tape_end {
    int64_t reason;
};

struct tape_loss {
    tape_name cause;
    int64_t count;
};

struct tape_text {
    tape_name text;
};

enum tape_source_id {
    TAPE_SOURCE_FRAMEWORK = 1,
    TAPE_SOURCE_CUPTI = 2,
    TAPE_SOURCE_ALLOCATORS = 3 /* only ever off; `version` has bits of enum tape_unseen_memory */
};

/* Where some of a framework's blocks cannot be seen, so that any total would be too low. */
enum tape_unseen_memory {
    TAPE_UNSEEN_ON_HOST = 1,
    TAPE_UNSEEN_ON_GPUS = 2,
    TAPE_UNSEEN_WITHOUT_CUPTI = 4, /* on GPUs, unless CUPTI records the whole run */
};

/* The `detail` of those frameworks. */
#define TAPE_TENSORFLOW "TensorFlow"
#define TAPE_JAX "JAX"

/* A source of records was switched on or off. */
struct tape_source {
    int64_t source;
    int64_t on;
    tape_name detail;
    int64_t version;
};

enum tape_span_kind {
    TAPE_SPAN_OP = 0,       /* a framework's operator */
    TAPE_SPAN_BACKWARD = 1, /* a framework's backward function */
    TAPE_SPAN_LABEL = 2,    /* a framework's user range */
    TAPE_SPAN_RANGE = 3,    /* an NVTX or C API range */
    TAPE_SPAN_STEP = 4,     /* ProfilerStep#N, with N in `sequence` */
    TAPE_SPAN_API_OP = 5,   /* an op of the C API */
    TAPE_SPAN_COLLECTIVE = 6,
    TAPE_SPAN_GRAPH_NODE = 7,   /* TensorFlow's or XLA's: `name` is its path, `domain` its type */
    TAPE_SPAN_GRAPH_HOLDER = 8, /* the same, of which only allocations are known */
    TAPE_SPAN_CALLING_NODE = 9, /* a graph node whose work is done by a function's nodes */
    /* A Session.run, a call of a tf.function or of a jitted function, or an eager backward pass,
     * by what it is for. */
    TAPE_SPAN_GRAPH_CALL = 10, /* none of the next four */
    TAPE_SPAN_TRAINING_CALL = 11,
    TAPE_SPAN_SAVING_CALL = 12,
    TAPE_SPAN_SET_UP_CALL = 13,
    TAPE_SPAN_HELPER_CALL = 14, /* it has no product or convolution, and so runs no model */
};

/* The name of what stands for ops while they are off. */
#define TAPE_UNRECORDED_OP "(op not recorded)"

/* The name of the training call that is an eager backward pass. */
#define TAPE_EAGER_BACKWARD "GradientTape.gradient"

/* The op types of JAX's graph nodes that stand for no op of a program. */
#define TAPE_XLA_COMPILATION "(XLA compilation)"
#define TAPE_XLA_TEMPORARIES "temporaries"
#define TAPE_XLA_OUTPUTS "outputs"
#define TAPE_JAX_PUTS "jax.device_put"

/* The name of the saving call that shows where a JAX job begins to save. It takes no time. */
#define TAPE_JAX_SAVES "(checkpoint save)"

static inline bool tape_is_graph_node(int64_t span_kind)
{
    return span_kind >= TAPE_SPAN_GRAPH_NODE && span_kind <= TAPE_SPAN_CALLING_NODE;
}

static inline bool tape_is_graph_call(int64_t span_kind)
{
    return span_kind >= TAPE_SPAN_GRAPH_CALL && span_kind <= TAPE_SPAN_HELPER_CALL;
}

struct tape_span_begin {
    int64_t id; /* unique among open spans; the end may come from another thread */
    tape_name name;
    int64_t kind;
    int64_t sequence;         /* joins a backward function to its forward op; -1 if none */
    int64_t framework_thread; /* the forward op's thread as the framework numbers it; 0: unknown */
    int64_t waited;           /* nanoseconds from being scheduled to starting */
    tape_name domain;         /* NVTX's, or a graph node's op type */
    /* It tells optimizers, a session's runs, or a function's callers apart; 0 if unknown. Other
     * than 0, it marks a compiled region that may be an optimizer's step, a span that stands for a
     * whole backward pass, and a saving call that holds up training whichever thread makes it. */
    int64_t object;
};

/* The span that begins next on this thread has a name that stands for many labels. This is the
 * start of its own, filled up with zeros. */
struct tape_label_text {
    char text[192];
};

struct tape_span_end {
    int64_t id;
};

enum tape_phase {
    TAPE_COMPUTE_STARTED = 1,
    TAPE_COMPUTE_ENDED = 2,
    TAPE_RETURNED = 3, /* an asynchronous node has left its thread, and waits to complete */
    TAPE_FAILED = 4,   /* a graph call is about to end with an error */
};

struct tape_span_phase {
    int64_t id;
    int64_t phase;
};

/* Describes the collective that is open on this thread. Unknown numbers are -1. */
struct tape_collective {
    tape_name group;
    int64_t sequence;
    int64_t bytes;
    int64_t peer;       /* of a send or receive: 1 more than its rank in the group; else 0 */
    int64_t group_size; /* 0 if unknown */
};

enum tape_pass {
    TAPE_FORWARD_PASS = 0, /* or any other work */
    TAPE_BACKWARD_PASS = 1,
    TAPE_RECOMPUTATION = 2,
};

/* What a compiler knows of the graph node that has just begun on this thread. After the begin of a
 * graph call it has the last member, and `flops`: those that are in none of the call's nodes. */
struct tape_compiled_op {
    tape_name stack; /* of the code that it was traced from, as in struct tape_context; or 0 */
    int64_t pass;
    int64_t flops, bytes; /* Each is 0 if unknown. Only products and convolutions have FLOPs. */
    int64_t dtype;        /* of their factors, as in tape/dtypes.h */
    int64_t allows_tf32, is_convolution;
    tape_name shapes;    /* of the factors, as text */
    int64_t id;          /* tells the op from all others in the process */
    int64_t hides_nodes; /* of a call: some of its work may come without them */
};

/* A framework's allocator gave out (bytes > 0) or took back a block, or failed to find `bytes`.
 * On the host, 0 bytes frees whatever block is at the address, if any. A failure of JAX's has, in
 * place of an address, the bytes of outputs that the same call had yet to ask for. */
struct tape_block {
    int64_t device;
    int64_t address;
    int64_t bytes;
    int64_t allocated; /* the allocator's totals afterwards; -1 if unknown */
    int64_t reserved;
    int64_t sequence; /* per device */
};

/* The address of a block that has come and gone within its thread's outermost span. Both of its
 * records come at the end of that. */
#define TAPE_TRANSIENT_ADDRESS INT64_C(-0x7472616e73)

/* The live block at `address` is an argument of the call that is open on this thread. */
struct tape_argument {
    int64_t device, address;
    tape_name holder; /* such as "train_step/arguments/params" */
    int64_t trains;   /* The call is a TAPE_SPAN_TRAINING_CALL. */
};

/* The live block at `address` has become a call's output, and is at `new_address` from now on. */
struct tape_donation {
    int64_t device, address, new_address;
};

enum tape_call_kind {
    TAPE_CALL_OTHER = 0,
    TAPE_CALL_LAUNCH = 1, /* yields exactly one kernel record */
    TAPE_CALL_GRAPH = 2,
    TAPE_CALL_COPY = 3,
    TAPE_CALL_MEMSET = 4,
    TAPE_CALL_SYNC = 5,
    TAPE_CALL_MEMORY = 6,
    TAPE_CALL_VIRTUAL_MEMORY = 7,
};

/* Only a thread's outermost CUDA call has a begin and an end. A call nested in it that has a
 * correlation id of its own is a TAPE_CALL_ALIAS. */
struct tape_call {
    int64_t correlation;
    tape_name name;
    int64_t kind;
    int64_t graph; /* of a graph launch: tells graphs apart; 0 if unknown */
    /* Each of these is 0 if unknown. */
    tape_name kernel; /* of a launch: mangled */
    int64_t queue;    /* tells apart the streams of launches, graphs, events and waits */
    int64_t context;  /* tells contexts apart */
};

/* CUDA has a sticky error, which a fault on the GPU leaves. It comes before the end of the call. */
struct tape_device_error {
    int64_t code;
    tape_name name;
    tape_name call;      /* that returned it; 0 if the job was only seen to ask for its text */
    int64_t device;      /* of that call; -1 if unknown */
    int64_t context;     /* of that call, as in struct tape_call */
    int64_t is_blocking; /* CUDA_LAUNCH_BLOCKING=1 */
};

struct tape_call_end {
    int64_t failed;
};

/* A thread begins to wait for a GPU without making a CUDA call, or with a `name` of 0 one such wait
 * is over. That is seen on another thread. A thread may wait for several things at once. */
struct tape_wait {
    int64_t thread;
    tape_name name;
};

/* The names of JAX's waits. */
#define TAPE_JAX_BLOCKS "jax.block_until_ready"
#define TAPE_JAX_READS "jax.device_get"

enum tape_order_role {
    TAPE_RECORDS_EVENT = 1,
    TAPE_STREAM_WAITS = 2,
    TAPE_HOST_WAITS = 3, /* for the event, or if that is 0 for the stream */
    TAPE_HOST_WAITS_FOR_CONTEXT = 4,
};

/* The open call has put something in order. */
struct tape_order {
    int64_t role;
    int64_t stream; /* as in tape_work; -1 if unknown */
    int64_t event;  /* stands for its latest record */
};

enum tape_work_kind {
    TAPE_KERNEL = 0,
    TAPE_COPY = 1,
    TAPE_MEMSET = 2
};

/* Something that ran on a device. The record's own time is when CUPTI delivered it, so it always
 * follows its launch. */
struct tape_work {
    int64_t kind;
    int64_t correlation;
    tape_name name; /* kernels: mangled */
    int64_t device;
    int64_t stream;
    int64_t start;    /* with no duration: 0, unless the work began and never ended */
    int64_t duration; /* negative if CUPTI gave no usable times */
    int64_t bytes;    /* -1 if unknown */
    int64_t graph_node;
    int64_t from_device; /* these two differ only for a copy between devices */
    int64_t to_device;
    int64_t grid[3];
    int64_t block[3];
    int64_t held_at; /* as in struct tape_held_buffers, or 0 if it came in time */
};

/* The driver allocated (bytes > 0) or released memory. Delivered late, like device work. */
struct tape_driver_memory {
    int64_t correlation;
    int64_t device; /* TAPE_HOST_DEVICE for pinned and managed memory */
    int64_t address;
    int64_t bytes;
    int64_t when;
    int64_t from_pool;
    int64_t pool_bytes; /* the size of that pool afterwards */
    int64_t held_at;    /* as in struct tape_work */
};

/* CUDA has refused a request for device memory; or a framework that takes each tensor straight
 * from CUDA has given up on one, which it may have tried several times or not at all. */
struct tape_failed_request {
    int64_t device;
    int64_t bytes;
    int64_t is_frameworks;
};

enum tape_virtual_action {
    TAPE_VIRTUAL_CREATE = 1,
    TAPE_VIRTUAL_RETAIN = 2,
    TAPE_VIRTUAL_RELEASE = 3,
    TAPE_VIRTUAL_MAP = 4,
    TAPE_VIRTUAL_UNMAP = 5,
};

struct tape_virtual_memory {
    int64_t action;
    int64_t handle;
    int64_t address;
    int64_t bytes;
    int64_t device;
};

/* A graph node was captured from the open call or added by it, or else cloned from `original`. */
struct tape_graph_node {
    int64_t id;
    int64_t original;
};

struct tape_device {
    int64_t device;
    tape_name name;
    tape_name uuid;
    int64_t memory_bytes;
};

enum tape_context_flag {
    TAPE_IN_COMPILED_CODE = 1, /* `module` and the line are those of the call of the whole graph */
    TAPE_IN_SAVE = 2,          /* writing a checkpoint */
    TAPE_IN_EVALUATION = 4,    /* the outermost module is not in training mode */
    TAPE_AFTER_PROMPT = 8,     /* a notebook or an interactive shell has begun another statement */
    TAPE_IN_STATE_DICT = 16,   /* collecting a module's weights, as for a checkpoint */
    TAPE_STARTS_LOADER = 32,   /* making a DataLoader's iterator, or starting its first fetch */
    TAPE_IN_ANOMALY_MODE = 64, /* autograd's anomaly detection is on */
    /* These two are set only while ops are off, since ops tell the same. */
    TAPE_WITHOUT_GRADIENTS = 128, /* autograd records nothing, as under torch.no_grad() */
    TAPE_STARTS_MODEL_CALL = 256, /* in a job whose steps are the calls of its model */
};

/* The text of a stack has its frames, outermost first, with TAPE_NEXT_FRAME between them. A frame
 * is "file:line", then TAPE_FUNCTION and its function's name. The first frame is the user's own
 * line, and is empty if there is none. */
#define TAPE_NEXT_FRAME "\x1e"
#define TAPE_FUNCTION "\x1f"

/* Where this thread's Python is, for its records from here to its next TAPE_CONTEXT. */
struct tape_context {
    int64_t module; /* the innermost one being called; 0 if none. An id is never reused */
    tape_name file; /* of the innermost frame in the user's own code; 0 if none */
    int64_t line;
    int64_t flags;
    int64_t site;      /* a hash of the frames and their positions; 0 if there are none */
    tape_name stack;   /* from `file` and `line` down to the innermost library's frame, or 0 */
    int64_t call_site; /* as `site`, for the frames that called the outermost module */
};

/* Names a module. It may follow the first use of its id, and come again with a better path. An
 * empty path says that the module has been freed. */
struct tape_module {
    int64_t id;
    tape_name path; /* its parts joined by slashes; the first is unique to its root */
};

enum tape_role {
    TAPE_ROLE_PARAMETER = 1,
    TAPE_ROLE_BUFFER = 2,
    TAPE_ROLE_GRADIENT = 3,
    TAPE_ROLE_OPTIMIZER_STATE = 4,
    TAPE_ROLE_UNSHARDED_PARAMETER = 5,
};

/* The block that is live at `address` just now serves a module. */
struct tape_tensor {
    int64_t device;
    int64_t address; /* of the tensor's storage */
    int64_t role;
    int64_t module; /* that owns the parameter or buffer; 0 if unknown */
};

enum {
    TAPE_MAX_RANK = 6,
    TAPE_SMALLEST_SHAPED_BYTES = 256 << 10
};

/* The next block that this thread asks for is for this tensor. Smaller ones have no such record. */
struct tape_new_tensor {
    int64_t is_on_host;
    int64_t dtype; /* as in tape/dtypes.h */
    int64_t rank, sizes[TAPE_MAX_RANK];
};

enum tape_operand_kind {
    TAPE_OPERAND_TENSOR = 1,
    TAPE_OPERAND_TENSORS =
        2, /* a list, of which only `dtype` and the sum of `elements` are given */
    TAPE_OPERAND_INTEGERS = 3, /* `rank` numbers or booleans in `sizes`, from a scalar or a list */
};

enum tape_operand_trait {
    TAPE_IS_LAST_OPERAND = 1,
    TAPE_IS_ON_HOST = 2,
    TAPE_HAS_LAYOUT = 4,       /* its strides were known, and gave the next two */
    TAPE_IS_COLUMN_MAJOR = 8,  /* its last dimension but one is the dense one */
    TAPE_IS_CHANNELS_LAST = 16 /* its second dimension is the dense one, as in NHWC */
};

enum {
    TAPE_MAX_OPERANDS = 16
};

/* An argument of the op, or of the launch, that has just begun on this thread. */
struct tape_operand {
    int64_t position; /* among the op's arguments, from 0 */
    int64_t kind, traits;
    int64_t dtype; /* as in tape/dtypes.h */
    int64_t
        elements; /* that must be read: an expanded dimension counts once, a repeated tensor 0 */
    int64_t rank, sizes[TAPE_MAX_RANK];
};

/* TAPE_SHAPES is a tape_text that describes the inputs of the span which has just begun. */

/* An exception that nothing caught is ending the job, or it exits with a failure status. */
struct tape_job_error {
    int64_t is_out_of_memory; /* it, or one that caused it */
    tape_name exception;      /* its class */
    int64_t exit_status;
};

/* Where several optimizers take turns, the agent says what each one's step means. */
enum tape_optimizer_turn {
    TAPE_NO_TURNS = 0,
    TAPE_STEP_GOES_ON = 1,
    TAPE_STEP_ENDS = 2,
};

/* By the agent's own count, this many steps have ended once the next record has ended one. Readers
 * go by it after a gap, and follow its `turn` in a job that selects steps. */
struct tape_step_count {
    int64_t steps;
    int64_t turn;
};

enum tape_ops_reason {
    TAPE_OPS_UNEXPLAINED = 0, /* by an agent that did not read Python's place while ops were off */
    TAPE_OPS_AS_ASKED = 1,    /* by --steps, --every, --without or the job itself */
    TAPE_OPS_BY_BUDGET = 2,   /* the first steps, those that the GPU hides, and after a surprise */
    TAPE_OPS_AT_RANDOM = 3,   /* so these steps can be compared, which gives the cost of ops */
};

/* Ops are, or are not, recorded from here on. Ranges, memory and device work go on. */
struct tape_ops {
    int64_t on;
    int64_t reason; /* 0 in a TAPE_OPERANDS */
};

/* The user wants steps kept in full. The present one counts among those before. */
struct tape_keep {
    int64_t before, after;
};

/* The highest totals of a framework's allocator so far, in case their records were lost. */
struct tape_peak {
    int64_t device;
    int64_t allocated, reserved;
    int64_t when; /* `allocated` was reached */
};

/* A buffer was lent to CUPTI beyond the agent's fixed memory. */
struct tape_extra_buffer {
    int64_t bytes;
};

/* CUPTI has kept `count` more buffers for over TAPE_HELD_AFTER_NS, as of `held_at`. With a count of
 * -1, one of the buffers of that `held_at` has come back, and its records precede this one. */
struct tape_held_buffers {
    int64_t held_at, count;
};

#define TAPE_HELD_AFTER_NS INT64_C(5000000000)

/* CUPTI is on again, after a TAPE_SOURCE that switched it off for another profiler. */
struct tape_cupti_resumed {
    int64_t off_since;
    int64_t paused_ns; /* in all of its pauses so far */
};

/* What a thread was doing when its stack was sampled. */
enum tape_activity {
    TAPE_COMPUTING = 0,
    TAPE_SLEEPING = 1,
    TAPE_IN_IO = 2,
    TAPE_WAITS_FOR_GIL = 3,
    TAPE_WAITS_FOR_CORE = 4,
    TAPE_WAITS_OTHERWISE = 5, /* for a lock, a queue or a child process, or it is not known */
    TAPE_ACTIVITY_COUNT
};

/* The Python stack of a thread that launches kernels, while no thread has launched one for a while.
 * It starts at the outermost line of the user's, and has no frames of PyTorch or Python's library.
 * If the thread waits for the GIL, it is the stack of the thread that has it. It may end with an
 * empty frame and then the callee: the function of PyTorch or of that library that it is in. */
struct tape_sample {
    int64_t thread;
    tape_name stack;
    int64_t activity;
    int64_t since;           /* when its last sample was begun, or else the silence */
    int64_t is_in_framework; /* the innermost frame outside Python's library is PyTorch's */
};

/* Samples begin after a silence this long, and are then at least this far apart. */
#define TAPE_SAMPLE_PERIOD_NS INT64_C(2000000)

/* The whole stack of one thread, in a job that has run no op or kernel for seconds. */
struct tape_thread_stack {
    int64_t thread;
    tape_name stack; /* its first frame is empty */
    int64_t activity;
    int64_t index; /* 0 starts a new list of the threads */
    int64_t since; /* the last op or launch */
};

enum tape_reading_flag {
    TAPE_FOLLOWS_FAILURE = 1, /* it was taken because a request for memory had just failed */
    TAPE_IS_MIG_INSTANCE = 2, /* its clocks, power and energy are those of the whole GPU */
    TAPE_GPU_IS_LOST = 4,     /* NVML can no longer reach it */
    TAPE_WATCHES_XIDS = 8,
    TAPE_BUSY_IS_AT_LEAST = 16, /* of others, since the busiest process was taken for ours */
};

/* What NVML says of a GPU that the job uses. A figure that it refuses is -1. */
struct tape_gpu_reading {
    int64_t device, flags;
    int64_t sm_mhz, max_sm_mhz, memory_mhz;
    int64_t clock_reasons; /* NVML's own bits */
    int64_t celsius;
    int64_t milliwatts, limit_milliwatts, default_milliwatts; /* the last is the default limit */
    int64_t millijoules;                                      /* since the driver was loaded */
    /* The other processes on it: of this job, of others, and those that could be either. */
    int64_t relatives, strangers, unidentified;
    int64_t others_busy_percent; /* of the time, in which their kernels ran */
    /* The four sizes were read between this time and the record's. */
    int64_t memory_since;
    int64_t used_bytes, total_bytes;
    int64_t own_bytes, listed_bytes; /* of this process, and of all that NVML lists */
};

/* The driver has reported an Xid error since the last reading. */
struct tape_xid {
    int64_t device, xid;
};

/* These come from the agent's own threads, and are no sign that the job goes on. */
static inline bool tape_is_from_sampler(uint32_t kind)
{
    return kind == TAPE_SAMPLE || kind == TAPE_THREAD_STACK || kind == TAPE_GPU_READING ||
           kind == TAPE_XID;
}

static inline bool tape_call_launches(const struct tape_call *call)
{
    return call->kind == TAPE_CALL_LAUNCH || call->kind == TAPE_CALL_GRAPH;
}

enum tape_collector_event {
    TAPE_COLLECTOR_WATCHED = 0, /* collections are recorded from here on */
    TAPE_COLLECTION_STARTS = 1,
    TAPE_COLLECTION_STOPS = 2,
};

/* Python's garbage collector, on this thread. Only a start has the last three. */
struct tape_collector {
    int64_t event;
    int64_t generation;
    int64_t is_requested; /* by gc.collect(), whose line is the thread's context */
    int64_t is_last;      /* Python makes it as it shuts down */
};

enum tape_clue_kind {
    TAPE_GUARD_FAILURE = 1,
    TAPE_GRAPH_BREAK = 2,
    TAPE_RECOMPILATION = 3, /* by JAX; `stack` is the call, and `text` names the function */
};

/* Why a function was compiled again, or torch.compile broke a graph. It may come again. */
struct tape_clue {
    int64_t kind;
    tape_name stack; /* of that function's first line, or of the break */
    tape_name text;  /* Dynamo's reason, without the job's values */
    int64_t count;   /* so far */
    int64_t ns;      /* that those compilations took; 0 if unknown */
};

struct tape_record {
    uint32_t kind;
    uint32_t thread;
    int64_t time; /* CLOCK_MONOTONIC, nanoseconds */
    union {
        int64_t field[TAPE_MAX_FIELDS];
        struct tape_process process;
        struct tape_loss loss;
        struct tape_text text;
        struct tape_source source;
        struct tape_span_begin span_begin;
        struct tape_span_end span_end;
        struct tape_span_phase span_phase;
        struct tape_collective collective;
        struct tape_block block;
        struct tape_call call;
        struct tape_call_end call_end;
        struct tape_device_error device_error;
        struct tape_order order;
        struct tape_work work;
        struct tape_driver_memory driver_memory;
        struct tape_virtual_memory virtual_memory;
        struct tape_graph_node graph_node;
        struct tape_device device;
        struct tape_context context;
        struct tape_module module;
        struct tape_tensor tensor;
        struct tape_new_tensor new_tensor;
        struct tape_operand operand;
        struct tape_job_error job_error;
        struct tape_end end;
        struct tape_step_count step_count;
        struct tape_ops ops;
        struct tape_keep keep;
        struct tape_peak peak;
        struct tape_extra_buffer extra_buffer;
        struct tape_held_buffers held_buffers;
        struct tape_cupti_resumed cupti_resumed;
        struct tape_failed_request failed_request;
        struct tape_label_text label_text;
        struct tape_sample sample;
        struct tape_thread_stack thread_stack;
        struct tape_collector collector;
        struct tape_clue clue;
        struct tape_gpu_reading gpu_reading;
        struct tape_xid xid;
        struct tape_compiled_op compiled_op;
        struct tape_argument argument;
        struct tape_donation donation;
        struct tape_wait wait;
    };
};

struct tape_layout {
    uint8_t field_count;
    uint32_t name_fields; /* a bit for each field that is a tape_name */
};

extern const struct tape_layout tape_layouts[TAPE_KIND_COUNT];

/* Queues hold records cut to this many 64-bit words, so only a kind's own fields may be read. */
static inline size_t tape_record_words(uint32_t kind)
{
    return offsetof(struct tape_record, field) / sizeof(int64_t) + tape_layouts[kind].field_count;
}
