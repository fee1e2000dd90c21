/* These findings are of memory-bound kernels that could be fewer: an optimizer that loops over its
 * tensors, and runs of ops that a compiler would fuse. */
#include "profile/analysis/findings/waste.h"
#include "profile/frameworks/pytorch_waste.h"
#include "profile/frameworks/signs.h"

#include <inttypes.h>

enum {
    FEWEST_TENSORS = 8,
    /* A fused Adam goes through seven tensors, and the longest op of its loop through four. */
    FUSED_OVER_LONGEST = 2,
    KERNEL_OVERHEAD_NS = 1500,
    /* Most eager models could gain a few percent, which is not worth the time to compile. */
    LEAST_FUSION_PERCENT = 10,
};

/* A loop over parameters. It needs no shapes. */

enum loop_kind {
    LOOP_OF_FUSABLE_OPTIMIZER,
    LOOP_OF_OTHER_OPTIMIZER,
    LOOP_BY_HAND,
};

struct loop_details {
    struct waste_details waste;
    enum loop_kind kind;
    int64_t kernels;
};

/* The kernels of one op at one line, in a mean step. */
struct looped_op {
    int64_t node;
    string_id source;
    bool is_in_optimizer;
    int64_t kernels, ns;
};

static const char *op_name(const struct profile *profile, int64_t node)
{
    return profile_text(profile, profile->nodes[node].op);
}

/* What a mean step's backward passes say about the ops outside them. */
struct backward {
    int64_t gradients; /* that reach parameters */
    struct map lines;  /* whose ops it differentiates */
};

static struct backward backward_of(const struct time_split *split)
{
    struct backward backward = {0};
    array_for_each (row, split->profile->node_totals) {
        if (row->step_class != split->node_class)
            continue;
        if (op_accumulates_gradient(op_name(split->profile, row->node)))
            backward.gradients += row->device == HOST_DEVICE ? row->execs : 0;
        else if (row->source && signs_of_node(split->profile, row->node) & SIGN_BACKWARD)
            map_put(&backward.lines, row->source, true);
    }
    backward.gradients /= split->node_steps;
    return backward;
}

/* Outside an optimizer, a loop is over the parameters if it runs as often as gradients arrive. A
 * line may have several such ops, and a step several backward passes. Without its line, an op that
 * runs less often could be the model's own. */
static bool follows_gradients(const struct backward *backward, const struct looped_op *op)
{
    if (backward->gradients < FEWEST_TENSORS || map_get(&backward->lines, op->source, false))
        return false;
    return op->kernels % backward->gradients == 0 ||
           (op->source && backward->gradients % op->kernels == 0);
}

static struct looped_op *looped_ops(const struct time_split *split)
{
    const struct profile *profile = split->profile;
    struct backward backward = backward_of(split);
    struct looped_op *ops = NULL;
    bool updates[2] = {false}; /* by `is_in_optimizer` */
    array_for_each (row, profile->node_totals) {
        const char *name = op_name(profile, row->node);
        struct looped_op op = {row->node, row->source,
                               .kernels = row->device_events / split->node_steps,
                               row->accelerator_ns / split->node_steps};
        if (row->step_class != split->node_class || row->device != split->device ||
            op.kernels < FEWEST_TENSORS || !op_passes_over_one_tensor(name))
            continue;
        unsigned signs = signs_of_node(profile, row->node);
        op.is_in_optimizer = signs & SIGN_OPTIMIZER;
        if (signs & (SIGN_BACKWARD | SIGN_COMPILED_GRAPH) ||
            is_recomputed(profile_node_name(profile, row->node)) ||
            !(op.is_in_optimizer || follows_gradients(&backward, &op)))
            continue;
        updates[op.is_in_optimizer] |= op_updates_in_place(name);
        arrput(ops, op);
    }
    array_keep_if(op, ops, updates[op->is_in_optimizer]);
    map_free(&backward.lines);
    return ops;
}

static int64_t gaps_in_loops(const struct detection *detection, bool has_optimizer)
{
    const struct time_split *split = detection->splits;
    const struct usual_step *usual = &detection->timing->usual;
    struct time_total *places = usual_places(usual, split);
    int64_t ns = 0;
    array_for_each (place, places) {
        if (time_category_of(place->part, place->reason) == CATEGORY_LAUNCHES &&
            (map_get(&detection->survey->loops, pair_key(place->node, place->source), false) ||
             (has_optimizer && signs_of_node(split->profile, place->node) & SIGN_OPTIMIZER)))
            ns += place->ns;
    }
    arrfree(places);
    return MIN(ns / split->steps, usual->categories[CATEGORY_LAUNCHES]);
}

/* A loop within a fused optimizer's step is a hook's. */
static enum loop_kind kind_of_loop(const struct profile *profile, const struct looped_op *op)
{
    int64_t step = profile->nodes[op->node].scope;
    if (!op->is_in_optimizer ||
        array_find(node, profile->nodes,
                   node->scope == step &&
                       signs_of_node(profile, node - profile->nodes) & SIGN_FUSED_OPTIMIZER))
        return LOOP_BY_HAND;
    return signs_of_node(profile, op->node) & SIGN_FUSABLE_OPTIMIZER ? LOOP_OF_FUSABLE_OPTIMIZER
                                                                     : LOOP_OF_OTHER_OPTIMIZER;
}

static void put_loop(const struct detection *detection, const struct looped_op *ops)
{
    const struct usual_step *usual = &detection->timing->usual;
    const struct looped_op *longest = ops;
    int64_t ns = 0, kernels = 0;
    array_for_each (op, ops) {
        map_put(&detection->survey->loops, pair_key(op->node, op->source), true);
        longest = op->ns > longest->ns ? op : longest;
        ns += op->ns;
        kernels += op->kernels;
    }
    enum loop_kind kind = kind_of_loop(detection->splits->profile, longest);
    int64_t idle_ns = gaps_in_loops(detection, kind != LOOP_BY_HAND);
    /* The advice on short gaps already offers fused=True to a job that they hold up. */
    if (!ns || ns + idle_ns < usual->categories[CATEGORY_COMPUTE] / 100 * LEAST_SMALL_PERCENT ||
        (kind == LOOP_OF_FUSABLE_OPTIMIZER && !usual_step_is_gpu_bound(usual) &&
         largest_loss(usual->categories) == CATEGORY_LAUNCHES))
        return;
    int64_t saving_ns =
        MAX(ns - FUSED_OVER_LONGEST * longest->ns, MIN(kernels * KERNEL_OVERHEAD_NS, ns / 2));
    struct waste waste = {.idle_ns = (double)idle_ns};
    array_for_each (op, ops)
        waste_add(&waste, detection->survey, op->node, op->source, (double)op->ns,
                  (double)op->ns * (double)saving_ns / (double)ns);
    struct loop_details *details = waste_put(detection, &waste, 1, sizeof(*details));
    if (!details)
        return;
    details->kind = kind;
    details->kernels = kernels;
    detection->timing->tells_of_optimizer =
        kind == LOOP_OF_FUSABLE_OPTIMIZER && !arrlast(detection->findings->all).is_latent;
}

static void detect_loop(const struct detection *detection)
{
    struct looped_op *ops = detection->timing->lack ? NULL : looped_ops(detection->splits);
    if (arrlen(ops))
        put_loop(detection, ops);
    arrfree(ops);
}

static void describe_loop(struct description *text)
{
    static const char *const remedies[] = {
        [LOOP_OF_FUSABLE_OPTIMIZER] = "Pass fused=True to the optimizer, in place of any "
                                      "foreach=False. torch.optim's Adam, AdamW and SGD take it.",
        [LOOP_OF_OTHER_OPTIMIZER] =
            "Compile the optimizer's step: torch.compile(optimizer.step). "
            "If the optimizer takes foreach=True, that gives part of the saving.",
        [LOOP_BY_HAND] = "Update all tensors in one call, as in torch._foreach_add_(parameters, "
                         "gradients, alpha=-lr), or use an optimizer of torch.optim with "
                         "fused=True.",
    };
    const struct loop_details *details = text->finding->details;
    struct label gaps = {""};
    if (details->waste.idle_ns > details->waste.ns / 10)
        gaps = text_label(" The saving includes %s of short gaps between them.",
                          text_time(details->waste.idle_ns).text);
    text->evidence =
        text_label("%s updates one tensor at a time, in %" PRId64 " kernels that take %s on %s.%s",
                   details->kind == LOOP_BY_HAND ? "A loop over the parameters" : "The optimizer",
                   details->kernels, waste_time_text(text).text, text->device.text, gaps.text);
    text->remedy = text_label("%s", remedies[details->kind]);
    text->action = text_label("a fused optimizer");
    text->figures[0] = (struct finding_figure){"kernels", details->kernels};
    waste_describe(text, "updates its parameters one tensor at a time");
}

/* Runs of memory-bound ops. */

/* Attention and loops have better remedies, and a compiler never sees autograd's own sums. */
static bool would_be_compiled(const struct waste_survey *survey, const struct cost_total *row)
{
    const struct profile *profile = survey->profile;
    return (row->work_class == WORK_ELEMENTWISE || row->work_class == WORK_REDUCTION ||
            row->work_class == WORK_LAYOUT) &&
           row->traits & COST_KNOWN && !(row->traits & COST_COMPILED) &&
           !(row->traits & COST_ON_SCORES && survey->claimed[row - survey->costs.rows] > 0) &&
           !map_get(&survey->loops, pair_key(row->node, row->source), false) &&
           !op_accumulates_gradient(op_name(profile, row->node));
}

static void detect_fusable(const struct detection *detection)
{
    const struct waste_survey *survey = detection->survey;
    struct waste waste = {0};
    array_for_each (row, survey->costs.rows) {
        if (would_be_compiled(survey, row))
            waste_add_row(&waste, survey, row, (double)row->fusable_ns);
    }
    waste_put(detection, &waste, LEAST_FUSION_PERCENT, sizeof(struct waste_details));
}

static void describe_fusable(struct description *text)
{
    text->evidence =
        text_label("%s spends %s in element-wise ops, norms and reductions that each go through "
                   "memory. The saving assumes that consecutive ops on tensors of one size become "
                   "one kernel, which takes as long as the slowest of them.",
                   text->device.text, waste_time_text(text).text);
    text->action = text_label("torch.compile");
    waste_describe(text, "runs memory-bound ops one by one");
}

const struct finding_kind fusion_findings[] = {
    {"optimizer_loop", "The optimizer loops over tensors", detect_loop, waste_check_ranks,
     describe_loop, .saves_compute = true, .next_command = "efficiency", .remedy = ""},
    {"unfused_ops", "Unfused ops", detect_fusable, waste_check_ranks, describe_fusable,
     .saves_compute = true, .next_command = "efficiency",
     .remedy = "Compile the model, and with it the loss: model = torch.compile(model). The first "
               "step then takes longer."},
    {0},
};
