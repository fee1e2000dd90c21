#include "profile/analysis/findings/launch_gaps.h"

#include "profile/frameworks/framework.h"
#include "profile/frameworks/signs.h"
#include "profile/model/clue_table.h"

#include <inttypes.h>

enum {
    /* Kernels that are already queued start at most this far apart. An H100 takes 1.5 to 1.9 us. */
    QUEUED_GAP_NS = 2500,
    TINY_KERNEL_NS = 20000, /* Only between shorter kernels is that spacing worth a remedy. */
    QUEUED_PERCENT = 80,
};

static int64_t count_kernels(const struct time_split *split)
{
    int64_t kernels = 0;
    struct step_device row;
    array_for_each (step, split->profile->steps) {
        if (time_split_covers(split, step, &row))
            kernels += row.events;
    }
    array_for_each (device, split->profile->devices) {
        if (!split->profile->steps && device->device == split->device)
            kernels = device->events;
    }
    return kernels;
}

/* Returns the idle time of a usual step before work that had been launched. */
static int64_t usual_latency(const struct time_split *split, const struct usual_step *usual)
{
    int64_t ns = split->profile->steps ? 0 : split->parts[PART_LAUNCH_GAP];
    struct step_device row;
    array_for_each (step, split->profile->steps) {
        if (usual_step_covers(usual, split, step, &row))
            ns += row.parts[PART_LAUNCH_GAP];
    }
    return ns / usual->steps;
}

/* The category's time in the usual step, with what patterns have claimed of it. */
static int64_t whole_loss(const struct usual_step *usual, enum time_category category)
{
    return usual->categories[category] + usual->claimed[category];
}

static int64_t host_time_in_pageable_copies(const struct time_split *split)
{
    struct map copiers = {0};
    array_for_each (place, split->places) {
        if (place->reason == REASON_PAGEABLE)
            map_put(&copiers, pair_key(place->node, place->source), true);
    }
    int64_t ns = 0;
    array_for_each (row, split->profile->node_totals) {
        if (row->step_class == split->node_class &&
            map_get(&copiers, pair_key(row->node, row->source), false))
            ns += row->host_ns;
    }
    map_free(&copiers);
    return ns / split->node_steps;
}

/* While the host is held up and the GPU still works, the host loses its lead. Without that it would
 * be so much further ahead, and as much of the gaps that follow would not be there. */
static int64_t lead_lost_to(const struct time_split *split, const struct usual_step *usual,
                            enum time_category category, int64_t held_up_ns)
{
    return is_worth_saving(whole_loss(usual, category), usual->wall_ns)
               ? MAX(held_up_ns - split->mean.categories[category], 0)
               : 0;
}

static void measure_gaps(struct launch_gaps *gaps, const struct time_split *split,
                         const struct usual_step *usual)
{
    int64_t all_ns = usual->categories[CATEGORY_LAUNCHES], latency_ns = usual_latency(split, usual);
    int64_t spacing_ns = (int64_t)MIN((__int128)gaps->kernels * QUEUED_GAP_NS, latency_ns);
    int64_t host_ns = MAX(whole_loss(usual, CATEGORY_LAUNCHES) - latency_ns, 0);
    int64_t sync_ns = whole_loss(usual, CATEGORY_SYNC);
    gaps->is_spacing = spacing_ns > (latency_ns + host_ns) / 100 * QUEUED_PERCENT;
    gaps->is_queued = spacing_ns > (latency_ns + host_ns + sync_ns) / 100 * QUEUED_PERCENT;

    /* A launch into an empty queue takes longer to start, and synchronisations empty it too. */
    int64_t side_effects_ns =
        is_worth_saving(sync_ns, usual->wall_ns)
            ? (int64_t)((__int128)(latency_ns - spacing_ns) * sync_ns / (sync_ns + host_ns))
            : 0;
    side_effects_ns +=
        lead_lost_to(split, usual, CATEGORY_INPUT, split->host_input_ns / split->steps) +
        lead_lost_to(split, usual, CATEGORY_PAGEABLE, host_time_in_pageable_copies(split));
    spacing_ns = MIN(spacing_ns, all_ns);
    gaps->own_ns = MAX(all_ns - spacing_ns - side_effects_ns, 0) +
                   (gaps->kernel_ns < TINY_KERNEL_NS ? spacing_ns : 0);
}

static int64_t count_of(const struct profile *profile, enum clue_kind kind)
{
    const struct clue *clue = clues_find(profile, kind);
    return clue ? clue->count : 0;
}

static void find_graphs(struct launch_gaps *gaps, const struct time_split *split)
{
    const struct profile *profile = split->profile;
    int64_t steps = count_of(profile, CLUE_GRAPH_STEPS);
    if (!steps || steps <= split->steps / 2)
        return;
    int64_t beside = count_of(profile, CLUE_WORK_BESIDE_GRAPHS);
    gaps->graphs = (count_of(profile, CLUE_GRAPH_LAUNCHES) + steps / 2) / steps;
    gaps->kernels_beside_graphs = (beside + steps / 2) / steps;
    gaps->is_mostly_graphs = count_of(profile, CLUE_WORK_IN_GRAPHS) > beside;
}

/* Step 0 speaks for steps whose ops were not recorded. Libraries compile some small functions of
 * their own, so the job counts as compiled only if most of its kernels are. */
static void find_fusion(struct launch_gaps *gaps, const struct time_split *split)
{
    const struct profile *profile = split->profile;
    int64_t with_ops = split->node_class == CLASS_NO_OPS ? CLASS_WARM_UP : split->node_class;
    int64_t compiled = 0, eager = 0;
    unsigned all_signs = 0;
    array_for_each (row, profile->node_totals) {
        if (!row->device_events || row->step_class != with_ops)
            continue;
        unsigned signs = signs_of_node(profile, row->node);
        all_signs |= signs;
        if (signs & (SIGN_COMPILED_FUNCTION | SIGN_COMPILED_GRAPH))
            compiled += row->device_events;
        else if (!(signs & SIGN_OPTIMIZER))
            eager += row->device_events;
    }
    gaps->is_pytorch = profile->process.framework && framework_of(profile)->signs;
    gaps->is_compiled = compiled > eager;
    gaps->has_unfused_optimizer =
        (all_signs & (SIGN_FUSABLE_OPTIMIZER | SIGN_FUSED_OPTIMIZER)) == SIGN_FUSABLE_OPTIMIZER;
}

struct launch_gaps launch_gaps_of(const struct time_split *split, const struct usual_step *usual)
{
    int64_t kernels = count_kernels(split);
    struct launch_gaps gaps = {kernels / split->steps,
                               .kernel_ns = split->busy_ns / MAX(kernels, 1)};
    measure_gaps(&gaps, split, usual);
    find_graphs(&gaps, split);
    find_fusion(&gaps, split);
    return gaps;
}

/* The largest loss of a job that is not GPU-bound is its verdict, however little of it is left. */
bool launch_gaps_are_a_finding(const struct launch_gaps *gaps, const struct usual_step *usual)
{
    int64_t losses[CATEGORY_COUNT];
    for (int category = 0; category < CATEGORY_COUNT; category++)
        losses[category] = whole_loss(usual, category);
    return is_worth_saving(gaps->own_ns, usual->wall_ns) ||
           (largest_loss(losses) == CATEGORY_LAUNCHES && !usual_step_is_gpu_bound(usual));
}

struct label launch_gaps_graphs_text(const struct launch_gaps *gaps)
{
    if (!gaps->graphs)
        return (struct label){""};
    int64_t beside = gaps->kernels_beside_graphs;
    return text_label(" A step launches %" PRId64 " CUDA graph%s, and %" PRId64
                      " %s outside graphs.",
                      gaps->graphs, gaps->graphs == 1 ? "" : "s", beside,
                      beside == 1 ? "kernel or copy" : "kernels and copies");
}

/* Such as "fuse kernels (torch.compile)"; empty if the job already does all that PyTorch offers. */
static struct label fusion_text(const struct launch_gaps *gaps)
{
    if (!gaps->is_pytorch)
        return text_label("fuse kernels");
    if (gaps->is_compiled)
        return text_label("%s",
                          gaps->has_unfused_optimizer ? "pass fused=True to the optimizer" : "");
    return text_label("fuse kernels (torch.compile%s)",
                      gaps->has_unfused_optimizer ? ", fused=True in the optimizer" : "");
}

static const char *graphs_remedy(const struct launch_gaps *gaps)
{
    if (gaps->graphs)
        return "capture more of the step in CUDA graphs";
    return gaps->is_compiled ? "replay CUDA graphs (mode=\"reduce-overhead\" in torch.compile)"
                             : "replay CUDA graphs";
}

struct label launch_gaps_around_graphs_remedy(const struct launch_gaps *gaps)
{
    const char *more = "do less on the host between them";
    if (gaps->graphs > 1 || gaps->kernels_beside_graphs > 1)
        more = gaps->is_pytorch ? "capture the whole step in one graph (torch.cuda.graph, with "
                                  "capturable=True in the optimizer)"
                                : "capture the whole step in one graph";
    return text_label(
        "CUDA graphs already launch most kernels, and the GPU waits for the host's work "
        "around the replays. Use larger batches, or %s.",
        more);
}

struct label launch_gaps_remedy(const struct launch_gaps *gaps)
{
    struct label fusion = fusion_text(gaps);
    if (gaps->is_queued || (gaps->is_spacing && gaps->is_mostly_graphs))
        return text_label("%s, but the kernels are tiny. Use larger batches%s%s.",
                          gaps->is_queued ? "The host keeps up"
                                          : "CUDA graphs already avoid the cost of launches",
                          *fusion.text ? ", or " : "", fusion.text);
    if (gaps->is_mostly_graphs)
        return launch_gaps_around_graphs_remedy(gaps);
    return text_label("Use larger batches%s%s, or %s.", *fusion.text ? ", " : "", fusion.text,
                      graphs_remedy(gaps));
}
