#include "profile/analysis/memory.h"

#include "profile/base/map.h"
#include "profile/frameworks/framework.h"
#include "profile/model/step_rows.h"
#include "profile/model/step_times.h"

/* Compilation, autotuning and the rebuilding of buckets are over after this many steps. */
enum {
    WARM_UP_STEPS = 3
};

static const char *const kind_names[KIND_COUNT] = {
    "unknown",          "parameters",      "unsharded parameters",
    "gradients",        "optimizer state", "activations",
    "temporaries",      "workspace",       "evaluation outputs",
    "gradient buckets", "persistent",
};

static int largest_holder_first(const void *a, const void *b)
{
    const struct holder *x = a, *y = b;
    return ORDER(y->bytes, x->bytes) ?: strcmp(x->name, y->name) ?: strcmp(x->source, y->source);
}

static bool has_stacks(enum holder_grouping grouping)
{
    return grouping == BY_HOLDER || grouping == BY_SOURCE || grouping == BY_STACK;
}

/* Returns the key of the block's group, and names that group. */
static int64_t group_of(const struct profile *profile, const struct held_block *block,
                        enum holder_grouping grouping, struct holder *group)
{
    const struct site *site = &profile->sites[block->site];
    const string_id names[] = {[BY_HOLDER] = block->holder,
                               [BY_MODULE] = block->module,
                               [BY_KIND] = block->kind,
                               [BY_INNERMOST_OP] =
                                   site->op ? site->op : profile->nodes[ROOT_NODE].name};
    string_id source = has_stacks(grouping) ? site->source : 0;
    *group = (struct holder){.name = grouping == BY_KIND ? kind_names[block->kind]
                                                         : profile_text(profile, names[grouping]),
                             .source = profile_text(profile, source),
                             .of_bytes = profile->snapshots[block->snapshot].allocated};
    return pair_key(names[grouping], source);
}

/* Joins the rows whose stacks have the same ends, or the same line of the user's. They come largest
 * first, so a joined row has the stack of its largest part. */
static void join_stacks(struct holder **rows, enum holder_grouping grouping)
{
    struct holder *joined = NULL;
    struct strings keys = {0};
    struct map index = {0};
    array_for_each (row, *rows) {
        struct substring line = stack_users_line(row->source);
        int64_t code = grouping == BY_SOURCE ? strings_add(&keys, line.start, line.length)
                                             : stack_ends_id(&keys, row->source);
        struct holder *sum =
            array_at_key(joined, &index, pair_key(strings_add_text(&keys, row->name), code),
                         (struct holder){row->name, row->source, .of_bytes = row->of_bytes});
        sum->is_compiled |= row->is_compiled && grouping == BY_HOLDER;
        sum->is_recomputed |= row->is_recomputed;
        sum->bytes += row->bytes;
        sum->blocks += row->blocks;
    }
    strings_free(&keys);
    map_free(&index);
    arrfree(*rows);
    array_sort(joined, largest_holder_first);
    *rows = joined;
}

struct holder *memory_holders(const struct profile *profile, const struct snapshot *snapshot,
                              enum holder_grouping grouping)
{
    struct holder *rows = NULL;
    struct map index = {0};
    array_for_each (block, profile->held_blocks) {
        if (!snapshot || block->snapshot != snapshot - profile->snapshots)
            continue;
        struct holder group;
        int64_t key = group_of(profile, block, grouping, &group);
        struct holder *row = array_at_key(rows, &index, key, group);
        row->is_compiled |= (profile->sites[block->site].traits & EXEC_COMPILED) != 0;
        row->is_recomputed |= (profile->sites[block->site].traits & EXEC_RECOMPUTED) != 0;
        row->bytes += block->bytes;
        row->blocks++;
    }
    map_free(&index);
    array_sort(rows, largest_holder_first);
    if (has_stacks(grouping))
        join_stacks(&rows, grouping);
    return rows;
}

struct holder memory_holders_beyond(const struct holder *holders, int64_t count)
{
    struct holder rest = {"", .source = ""};
    for (int64_t i = count; i < arrlen(holders); i++) {
        rest.bytes += holders[i].bytes;
        rest.blocks += holders[i].blocks;
        rest.of_bytes = holders[i].of_bytes;
    }
    return rest;
}

struct holder memory_unattributed(const struct profile *profile, const struct snapshot *snapshot)
{
    struct holder rest = {"(allocation not recorded)", "", .bytes = snapshot->allocated,
                          .of_bytes = snapshot->allocated, .blocks = NONE};
    array_for_each (block, profile->held_blocks)
        rest.bytes -= block->snapshot == snapshot - profile->snapshots ? block->bytes : 0;
    return rest;
}

int64_t memory_outside(const struct profile *profile, const struct snapshot *snapshot)
{
    int64_t held = MAX(snapshot->allocated, snapshot->reserved);
    bool is_known = snapshot->level != LEVEL_DRIVER && snapshot->driver >= held &&
                    !profile->process.kernels_off_since;
    return is_known ? snapshot->driver - held : NONE;
}

int64_t memory_caught_failures(const struct profile *profile, const struct memory *memory)
{
    const struct snapshot *failure = profile_snapshot(profile, memory, SNAPSHOT_FAILURE);
    return memory->failed_requests - (failure && failure->is_fatal);
}

static int largest_block_first(const void *a, const void *b)
{
    const struct held_block *x = a, *y = b;
    return ORDER(y->bytes, x->bytes) ?: ORDER(x->address, y->address);
}

bool memory_has_steps(const struct profile *profile)
{
    if (!profile->steps || died_in_set_up(profile))
        return false;
    /* A model's layers are made one like another, which may pass for repeats. */
    return step_is_of_a_loop(&arrlast(profile->steps)) || !profile->process.framework ||
           !array_find(failure, profile->snapshots,
                       failure->is_fatal && failure->request.phase == DURING_SET_UP);
}

int64_t memory_step_at(const struct profile *profile, int64_t time)
{
    const struct step *step =
        time == NONE || !memory_has_steps(profile) ? NULL : profile_step_at(profile, time);
    return step ? step->number : NONE;
}

struct block_figures memory_block(const struct profile *profile, const struct profile *steps,
                                  const struct held_block *block)
{
    const struct site *site = &profile->sites[block->site];
    struct block_figures figures = {
        .address = block->address,
        .bytes = block->bytes,
        .node = profile_node_name(profile, site->node),
        .holder = profile_text(profile, block->holder),
        .source = profile_text(profile, site->source),
        .module = profile_text(profile, block->module),
        .kind = kind_names[block->kind],
        .shape = block->request.shape,
        .is_compiled = site->traits & EXEC_COMPILED,
        .is_freed = block->freed_at != NONE,
        .has_named_holder = framework_of(profile)->names_holders,
        .allocated_ns = block->allocated_at,
        .freed_ns = block->freed_at,
        .lifetime_ns = block->freed_at == NONE ? NONE : block->freed_at - block->allocated_at,
    };
    figures.step = memory_step_at(steps, block->allocated_at);
    figures.freed_step = memory_step_at(steps, block->freed_at);
    if (steps->recording.lacks_times)
        figures.allocated_ns = figures.freed_ns = figures.lifetime_ns = NONE;
    return figures;
}

struct block_figures *memory_largest_blocks(const struct profile *profile,
                                            const struct snapshot *snapshot, int64_t most)
{
    struct held_block *blocks = NULL;
    array_for_each (block, profile->held_blocks) {
        if (snapshot && block->snapshot == snapshot - profile->snapshots)
            arrput(blocks, *block);
    }
    array_sort(blocks, largest_block_first);
    struct block_figures *rows = NULL;
    for (int64_t i = 0; i < MIN(arrlen(blocks), most); i++)
        arrput(rows, memory_block(profile, profile, &blocks[i]));
    arrfree(blocks);
    return rows;
}

const struct step *memory_steady_step(const struct profile *profile, const struct memory *memory,
                                      int64_t *peak)
{
    int64_t first = MIN(WARM_UP_STEPS, arrlen(profile->steps) - 1);
    if (first < 1 || !memory_has_steps(profile) || memory->peak_time >= profile->steps[first].start)
        return NULL;
    const struct step *highest = NULL;
    *peak = NONE;
    for (const struct step *step = profile->steps + first; step <= &arrlast(profile->steps);
         step++) {
        struct step_device row = profile_step_device(profile, step, memory->device);
        int64_t bytes = memory_step_peak(memory, &row);
        if (bytes > *peak && !step->merged_count) {
            *peak = bytes;
            highest = step;
        }
    }
    return *peak < memory->peak_allocated ? highest : NULL;
}

static int fastest_first(const void *a, const void *b)
{
    const struct growth *x = a, *y = b;
    return ORDER(y->bytes_per_step, x->bytes_per_step) ?: ORDER(x->site, y->site);
}

struct growth *memory_growth(const struct profile *profile, const struct memory *memory)
{
    struct growth *rows = NULL;
    array_for_each (growth, profile->growth) {
        if (growth->device == memory->device && growth->level == memory->level)
            arrput(rows, *growth);
    }
    array_sort(rows, fastest_first);
    return rows;
}

struct memory memory_of_device(const struct profile *profile, int64_t device)
{
    array_for_each (memory, profile->memory) {
        if (memory->device == device && profile_is_main_memory(profile, memory))
            return *memory;
    }
    return (struct memory){.peak_allocated = NONE,
                           .peak_reserved = NONE,
                           .last_allocated = NONE,
                           .last_reserved = NONE};
}

/* TensorFlow's files give no totals for the host. A RunMetadata lacks the blocks from before its
 * step, and a memory log may lack the ids that match blocks with their frees. */
bool memory_is_lower_bound(const struct profile *profile, const struct memory *memory)
{
    return memory->device == HOST_DEVICE && (profile_input(profile)->lacks_host_blocks ||
                                             profile_loss(profile, "allocations_without_id"));
}

bool memory_ran_out(const struct profile *profile)
{
    return array_find(snapshot, profile->snapshots,
                      snapshot->purpose == SNAPSHOT_FAILURE && snapshot->is_fatal);
}

int64_t memory_capacity(const struct profile *profile, int64_t device)
{
    const struct device *gpu = array_find(known, profile->devices, known->device == device);
    return gpu ? gpu->memory_bytes : 0;
}

static int most_bytes_first(const void *a, const void *b)
{
    const struct node_bytes *x = a, *y = b;
    return ORDER(MAX(y->requested, y->persistent), MAX(x->requested, x->persistent))
               ?: strcmp(x->node, y->node);
}

struct node_bytes *memory_node_bytes(const struct profile *profile, const struct detail *step,
                                     int64_t device)
{
    enum step_class averaged = profile_averaged_class(profile);
    int64_t steps = step ? 1 : MAX(profile_averaged_count(profile), 1);
    struct node_figures *source = step ? step->figures : profile->node_totals;
    struct node_bytes *rows = NULL;
    struct map index = {0};
    array_for_each (figures, source) {
        bool counts = step || figures->step_class == averaged;
        if (figures->device != device ||
            !(counts ? figures->requested_bytes : figures->most_persistent_bytes))
            continue;
        struct node_bytes *bytes =
            array_at_key(rows, &index, figures->node,
                         (struct node_bytes){.node = profile_node_name(profile, figures->node)});
        bytes->persistent = MAX(bytes->persistent, figures->most_persistent_bytes);
        if (!counts)
            continue;
        bytes->requested += figures->requested_bytes;
        bytes->peak += figures->peak_bytes;
        bytes->residual += figures->residual_bytes;
        bytes->output += figures->residual_bytes - figures->persistent_bytes;
    }
    array_for_each (bytes, rows) {
        bytes->requested /= steps;
        bytes->peak /= steps;
        bytes->residual /= steps;
        bytes->output /= steps;
        bytes->temporary = bytes->requested - bytes->residual;
    }
    map_free(&index);
    array_sort(rows, most_bytes_first);
    return rows;
}
