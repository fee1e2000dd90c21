/* This finding is of activation checkpointing in a job that has the memory to do without it. It
 * needs no shapes. Wrong advice would kill the job, so every doubt counts against it. */
#include "profile/analysis/findings/waste.h"
#include "profile/analysis/memory.h"
#include "profile/frameworks/hugging_face.h"
#include "profile/frameworks/pytorch_waste.h"

/* The rest is left for the CUDA context, other libraries and fragmentation. */
#define USABLE_SHARE 0.8

enum {
    VARYING_SHAPES_FACTOR = 2
};

struct checkpointing_details {
    struct waste_details waste;
    int64_t kept_bytes, needed_bytes, capacity_bytes;
};

static bool is_recomputed_on(const struct time_split *split, const struct node_figures *row)
{
    return row->device == split->device &&
           is_recomputed(profile_node_name(split->profile, row->node));
}

/* All that recomputation allocates in a step counts as kept, though some of it is temporary. Where
 * shapes vary, the largest step needs more than the mean, and attention's memory can rise faster
 * than its FLOPs. */
static int64_t activation_bytes(const struct detection *detection)
{
    const struct time_split *split = detection->splits;
    double bytes = 0, flops = 0, most_flops = 0;
    array_for_each (row, split->profile->node_totals) {
        if (row->step_class == split->node_class && is_recomputed_on(split, row))
            bytes += (double)row->requested_bytes / (double)split->node_steps;
    }
    array_for_each (step, split->profile->shaped_steps) {
        flops += (double)step->flops / (double)arrlen(split->profile->shaped_steps);
        most_flops = MAX(most_flops, (double)step->flops);
    }
    if (detection->rank->efficiency.shapes_vary)
        bytes *= VARYING_SHAPES_FACTOR * most_flops / MAX(flops, 1);
    return (int64_t)MIN(bytes, 0x1p60);
}

/* Returns false unless the activations are known to fit beside the recorded peak. */
static bool find_room(const struct detection *detection, struct checkpointing_details *room)
{
    const struct profile *profile = detection->profile;
    int64_t device = detection->splits->device;
    const struct memory *tensors = profile_find_memory(profile, device, LEVEL_TENSORS);
    const struct memory *driver = profile_find_memory(profile, device, LEVEL_DRIVER);
    if (!tensors || tensors->peak_allocated == NONE || tensors->failed_requests ||
        (driver && driver->failed_requests))
        return false;
    room->kept_bytes = activation_bytes(detection);
    room->needed_bytes =
        room->kept_bytes + MAX(MAX(tensors->peak_allocated, tensors->peak_reserved),
                               driver ? driver->peak_allocated : 0);
    const struct gpu_health *health =
        array_find(each, detection->rank->health, each->device == device);
    room->capacity_bytes =
        memory_capacity(profile, device) - (health ? MAX(health->sum.others_bytes, 0) : 0);
    return room->kept_bytes > 0 &&
           (double)room->needed_bytes <= (double)room->capacity_bytes * USABLE_SHARE;
}

static bool is_recomputed_row(const struct cost_total *row)
{
    return row->traits & COST_RECOMPUTED;
}

static void detect_checkpointing(const struct detection *detection)
{
    const struct time_split *split = detection->splits;
    if (detection->timing->lack)
        return;
    struct waste waste = {0};
    array_for_each (row, split->profile->node_totals) {
        double ns = (double)row->accelerator_ns / (double)split->node_steps;
        if (row->step_class == split->node_class && ns > 0 && is_recomputed_on(split, row) &&
            !split->profile->nodes[row->node].is_collective)
            waste_add(&waste, detection->survey, row->node, row->source, ns, ns);
    }
    struct checkpointing_details room = {0};
    if (!waste.places || !find_room(detection, &room)) {
        arrfree(waste.places);
        return;
    }
    waste.shared_ns = waste.saving_ns * waste_claimed_share(detection->survey, is_recomputed_row);
    struct checkpointing_details *details =
        waste_put(detection, &waste, LEAST_SAVING_PERCENT, sizeof(*details));
    if (details) {
        room.waste = details->waste;
        *details = room;
    }
}

/* The setting is one for all ranks, so all must have the room. */
static void check_all_ranks(const struct detection *detection)
{
    struct findings *findings = detection->findings;
    int64_t with_room = 0;
    array_for_each (finding, findings->all)
        with_room += finding->kind == detection->kind;
    if (with_room < arrlen(findings->ranks.all) || arrlen(findings->ranks.missing))
        array_keep_if(finding, findings->all,
                      finding->kind != detection->kind || (free(finding->details), false));
    waste_check_ranks(detection);
}

static void describe_checkpointing(struct description *text)
{
    const struct checkpointing_details *details = text->finding->details;
    text->evidence = text_label(
        "%s spends %s recomputing activations. Keeping them would take up to %s more, so the job "
        "would need up to %s of the %s that it can have.",
        text->device.text, waste_time_text(text).text, text_bytes(details->kept_bytes).text,
        text_bytes(details->needed_bytes).text, text_bytes(details->capacity_bytes).text);
    text->action = text_label("keeping the activations");
    text->figures[0] = (struct finding_figure){"activation_bytes", details->kept_bytes};
    text->figures[1] = (struct finding_figure){"needed_bytes", details->needed_bytes};
    waste_describe(text, "checkpoints with memory to spare");
}

const struct finding_kind checkpointing_findings[] = {
    {"checkpointing", "Checkpointing with memory to spare", detect_checkpointing, check_all_ranks,
     describe_checkpointing, .saves_compute = true, .next_command = "memory",
     .remedy = "Unless later batches are larger, call the layers without "
               "torch.utils.checkpoint, or set " TRAINER_CHECKPOINTING("False") "."},
    {0},
};
