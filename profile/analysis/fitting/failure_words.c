#include "profile/analysis/fitting/failure_words.h"

#include "profile/analysis/fitting/planned_memory.h"
#include "profile/frameworks/framework.h"
#include "profile/model/stacks.h"
#include "profile/model/step_rows.h"

#include <inttypes.h>

const char *memory_phase_key(enum memory_phase phase)
{
    static const char *const keys[MEMORY_PHASE_COUNT] = {
        NULL, "set_up", "forward", "backward", "optimizer", "evaluation", "save"};
    return keys[phase];
}

struct label prediction_text(struct prediction prediction)
{
    return text_label("%s %s", prediction.is_lower_bound ? "at least" : "about",
                      text_bytes(prediction.bytes).text);
}

struct label shape_text(const struct shape *shape)
{
    if (!shape_bytes(shape))
        return (struct label){""};
    struct label text = text_label("%s[", tape_dtype(shape->dtype).name);
    for (int64_t i = 0; i < shape->rank; i++)
        text = text_label("%s%" PRId64 "%s", text.text, shape->sizes[i],
                          i + 1 < shape->rank ? ", " : "]");
    return text;
}

static struct label moment_outside_steps(const struct profile *profile, enum memory_phase phase,
                                         int64_t time)
{
    if (phase == DURING_SET_UP)
        return text_label("during set-up, before the first step");
    const char *what = phase == DURING_SAVE ? "while saving" : "during evaluation";
    /* In a job that only infers, the calls of its model are the steps. */
    const struct step *call = profile_step_at(profile, time);
    if (call && call->rule == RULE_MODEL_CALLS && phase == DURING_EVALUATION)
        return text_label("%s, in step %" PRId64, what, call->number);
    const struct step *step = memory_has_steps(profile) ? profile_step_before(profile, time) : NULL;
    return step ? text_label("%s after step %" PRId64, what, step->number) : text_label("%s", what);
}

struct label failure_moment_text(const struct profile *profile, const struct snapshot *failure)
{
    static const char *const passes[MEMORY_PHASE_COUNT] = {[DURING_FORWARD] = "forward pass",
                                                           [DURING_BACKWARD] = "backward pass",
                                                           [DURING_OPTIMIZER] = "optimizer step"};
    enum memory_phase phase = failure_phase(profile, failure);
    const char *pass = passes[phase];
    if (phase && !pass)
        return moment_outside_steps(profile, phase, failure->time);
    bool has_steps = memory_has_steps(profile);
    const struct step *step = has_steps ? profile_step_at(profile, failure->time) : NULL;
    if (step)
        return pass ? text_label("in the %s of step %" PRId64, pass, step->number)
                    : text_label("in step %" PRId64, step->number);
    step = has_steps ? profile_step_before(profile, failure->time) : NULL;
    if (step)
        return pass ? text_label("in the %s after step %" PRId64, pass, step->number)
                    : text_label("after step %" PRId64, step->number);
    return pass ? text_label("in the first step's %s", pass) : text_label("before the first step");
}

static struct label batch_change_text(const struct batch_change *change)
{
    const struct shape *now = &change->now, *before = &change->before;
    if (!now->rank)
        return (struct label){""};
    bool is_longer =
        now->rank == 3 && now->sizes[0] == before->sizes[0] && now->sizes[2] == before->sizes[2];
    return text_label(
        "The failing batch was %.3g times as %s as an earlier one: a tensor of %s had "
        "become %s.",
        batch_change_ratio(change), is_longer ? "long" : "large", shape_text(before).text,
        shape_text(now).text);
}

static struct label pass_change_text(const struct remedies *remedies)
{
    const struct dtype_change *dtypes = &remedies->dtype_change;
    struct label batch = batch_change_text(&remedies->batch_change);
    const char *space = *batch.text ? " " : "";
    if (dtypes->is_known)
        return text_label("%s%s%s ran in %s, and earlier ones in %s%s.", batch.text, space,
                          dtypes->is_throughout ? "The failing pass" : "Part of the failing pass",
                          tape_dtype(dtypes->now).name, tape_dtype(dtypes->before).name,
                          dtypes->has_left_autocast ? " under autocast" : "");
    if (remedies->is_unlike_earlier)
        return text_label(
            "%s%sThe failing pass kept different tensors from earlier passes, as after a "
            "change of checkpointing, of frozen layers or of the code that runs.",
            batch.text, space);
    return batch;
}

struct label failure_growth_text(const struct profile *profile, const struct remedies *remedies)
{
    if (!remedies->gathering_count)
        return pass_change_text(remedies);
    const struct gathering *top = remedies->gatherings;
    const struct site *site = &profile->sites[top->site];
    const char *node = profile_node_name(profile, site->node);
    struct label stack = stack_whole_text(profile_text(profile, site->source));
    struct label place = text_label("%s%s", *stack.text ? ", at " : "", stack.text);
    if (remedies->cache.bytes)
        return text_label(
            "The model's cache grows with each token, by %s, and holds %s. One part of "
            "it is from %s%s.",
            text_bytes(remedies->cache.bytes_per_token).text,
            text_bytes(remedies->cache.bytes).text, node, place.text);
    bool is_evaluation = remedies->phase == DURING_EVALUATION;
    return text_label("Memory grew within the %s: %s has %s %s, about %s more with each %s%s.%s",
                      is_evaluation ? "evaluation" : "step", node,
                      top->is_concatenation ? "joined" : "piled up",
                      text_bytes(top->live_bytes).text, text_bytes(top->bytes_per_round).text,
                      is_evaluation && !(top->is_concatenation && site->module) ? "batch" : "round",
                      place.text, remedies->gathering_count > 1 ? " Other places grew too." : "");
}

struct label failure_advice_text(const struct profile *profile, const struct snapshot *failure,
                                 const struct remedies *remedies)
{
    if (remedies->ends_growth || remedies->cause == CAUSE_FRAGMENTATION)
        return (struct label){""};
    if (framework_of(profile)->memory_remedies)
        return planned_memory_advice(profile, failure, remedies->cause);
    if (remedies->cause == CAUSE_REQUEST_TOO_LARGE)
        return text_label("That tensor alone is larger than the GPU. Check its shape, or compute "
                          "it in chunks.");
    if (remedies->cause == CAUSE_OUTSIDE)
        return text_label("The job had less than the whole GPU. Look for other processes on it "
                          "with nvidia-smi, and for a memory fraction that the job sets.");
    if (remedies->model_bytes)
        return text_label(
            "The batch is not the problem: parameters, gradients and %s alone take "
            "%s%s. Make those smaller, or shard them over more GPUs with FSDP.",
            remedies->assumes_adam ? "Adam's state, if that is the optimizer," : "optimizer state",
            remedies->assumes_adam ? "" : "at least ", text_bytes(remedies->model_bytes).text);
    if (remedies->phase == DURING_SET_UP)
        return text_label("The model had not run yet. Load its weights in 16 bits or fewer, shard "
                          "them, or keep the data on the host.");
    if (remedies->phase == DURING_SAVE)
        return text_label("Save without a second copy on the GPU: move each tensor to the host by "
                          "itself, or under FSDP use a sharded or offloaded state dict.");
    return (struct label){""};
}
