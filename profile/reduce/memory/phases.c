#include "profile/reduce/memory/phases.h"

/* A model in evaluation mode is part of the step if most steps call one, as they do a teacher, or
 * if it is the one being trained. Hugging Face loads its models in that mode. */
static bool is_evaluation(const struct phase_state *state)
{
    if (state->trains_in_eval_mode)
        return false;
    if (!state->steps)
        return !state->step.has_grad;
    return state->steps_in_eval_mode < 2 || 2 * state->steps_in_eval_mode <= state->steps;
}

static enum memory_phase phase_in_module(struct phase_state *state,
                                         const struct phase_request *request)
{
    int64_t traits = request->exec->traits;
    state->step.forward_thread = request->thread;
    state->step.has_grad |= (traits & EXEC_WITH_GRAD) != 0;
    *(traits & EXEC_EVALUATING ? &state->step.has_eval_mode : &state->step.has_training_mode) =
        true;
    /* It takes up a graph that awaits its backward pass, as a perceptual loss does. */
    bool joins_graph = traits & EXEC_WITH_GRAD && state->step.has_training_mode &&
                       !state->step.has_trained && state->steps_in_eval_mode == state->steps;
    return traits & EXEC_EVALUATING && !joins_graph && is_evaluation(state) ? DURING_EVALUATION
                                                                            : DURING_FORWARD;
}

static enum memory_phase next_phase(struct phase_state *state, const struct phase_request *request)
{
    const struct exec *exec = request->exec;
    if (exec->traits & (EXEC_BACKWARD | EXEC_RECOMPUTED)) {
        state->trains_in_eval_mode = state->step.has_eval_mode && !state->step.has_training_mode;
        return DURING_BACKWARD;
    }
    /* An optimizer may call the model through a closure. */
    if (exec->module)
        return phase_in_module(state, request);
    if (exec->traits & EXEC_OPTIMIZER &&
        !(exec->traits & EXEC_WITH_GRAD && state->step.phase == DURING_FORWARD))
        return DURING_OPTIMIZER;
    /* Without ops, backward shows as a thread that has no Python frames. */
    if (exec->traits & EXEC_UNSEEN && !exec->source && state->step.phase == DURING_FORWARD &&
        state->step.forward_thread && request->thread != state->step.forward_thread)
        return DURING_BACKWARD;
    if (state->step.phase == DURING_EVALUATION)
        return DURING_EVALUATION;
    /* A model may have no modules. */
    if (exec->traits & EXEC_WITH_GRAD && request->op & NAME_BLAS)
        return DURING_FORWARD;
    if (state->step.phase)
        return state->step.phase;
    return state->has_looped || state->steps ? DURING_FORWARD : DURING_SET_UP;
}

/* The allocator rounds a block up by as much as a megabyte, which would hide small extensions. */
static int64_t tensor_bytes(const struct shape *shape, int64_t block_bytes)
{
    return shape_bytes(shape) ?: block_bytes;
}

static int64_t count_extensions(struct phases *phases, const struct phase_request *request)
{
    int64_t site = request->site, largest = map_get(&phases->largest, site, 0);
    int64_t bytes = tensor_bytes(&request->shape, request->bytes);
    bool holds_largest = largest && request->held_by_site >= largest;
    /* One line may also concatenate something smaller, such as the labels beside the logits. */
    if (holds_largest && bytes < largest)
        return 0;
    /* A request that failed may be tried again. */
    if (bytes == largest)
        return map_get(&phases->extensions, site, 0);
    map_put(&phases->largest, site, bytes);
    if (!holds_largest) {
        map_put(&phases->first, site, bytes);
        map_put(&phases->extensions, site, 0);
    }
    return map_add(&phases->extensions, site, holds_largest);
}

struct request_facts phases_follow(struct phases *phases, const struct phase_request *request)
{
    /* What follows a save goes on with the phase before it. */
    if (request->exec->traits & EXEC_SAVING)
        return (struct request_facts){.phase = DURING_SAVE, .shape = request->shape};
    struct step_so_far *step = &phases->state.step;
    struct request_facts facts = {.phase = next_phase(&phases->state, request),
                                  .shape = request->shape};
    step->start = step->start ?: request->time;
    if (!step->period_start || step->phase == DURING_SET_UP ||
        (facts.phase == DURING_EVALUATION) != (step->phase == DURING_EVALUATION)) {
        step->period_start = request->time;
        phases_free(phases);
    }
    step->phase = facts.phase;
    step->has_trained |= facts.phase == DURING_BACKWARD || facts.phase == DURING_OPTIMIZER;
    /* Without ops, any line outside the model may be one that concatenates. */
    if (request->op & NAME_CONCATENATION ||
        (request->exec->traits & EXEC_UNSEEN && request->exec->source && !request->exec->module))
        facts.extensions = count_extensions(phases, request);
    return facts;
}

void phases_end_step(struct phases *phases, enum step_rule rule, int64_t events)
{
    struct phase_state *state = &phases->state;
    bool is_of_loop = step_is_of_a_loop(&(struct step){.rule = rule});
    state->has_looped |= is_of_loop;
    /* Activations that await their backward pass are still activations. */
    if (is_of_loop &&
        (rule == RULE_OPTIMIZER || state->step.has_trained || !state->step.has_grad)) {
        for (int i = 0; i < ENDS_OF_PERSISTENCE; i++)
            state->events_at_ends[i] =
                i + 1 < ENDS_OF_PERSISTENCE ? state->events_at_ends[i + 1] : events;
    }
    /* These rules may take a micro-batch for a step. */
    bool is_guess = rule == RULE_REPEATS || rule == RULE_WINDOWS || rule == RULE_LOADER ||
                    rule == RULE_MODEL_CALLS;
    if (rule != RULE_OPTIMIZER && (is_guess || !state->step.has_trained))
        return;
    state->steps++;
    state->steps_in_eval_mode += state->step.has_eval_mode != 0;
    state->step = (struct step_so_far){0};
    phases_free(phases);
}

void phases_restore_block(struct phases *phases, const struct live_block *block)
{
    int64_t start = phases->state.step.period_start;
    int64_t bytes = tensor_bytes(&block->request.shape, block->bytes);
    if (start && block->time >= start && bytes > map_get(&phases->largest, block->site, 0)) {
        map_put(&phases->first, block->site, block->first_bytes ?: bytes);
        map_put(&phases->largest, block->site, bytes);
        map_put(&phases->extensions, block->site, block->request.extensions);
    }
}

enum snapshot_purpose phase_peak(enum memory_phase phase, int64_t exec_traits)
{
    switch (phase) {
    case DURING_FORWARD:
        return SNAPSHOT_FORWARD;
    case DURING_BACKWARD:
        return SNAPSHOT_BACKWARD;
    case DURING_OPTIMIZER:
        return SNAPSHOT_OPTIMIZER;
    case DURING_EVALUATION:
        return exec_traits & EXEC_EVALUATING ? SNAPSHOT_EVALUATION : 0;
    default:
        return 0;
    }
}

enum snapshot_purpose phase_earlier_peak(enum snapshot_purpose purpose)
{
    return purpose == SNAPSHOT_FORWARD    ? SNAPSHOT_EARLIER_FORWARD
           : purpose == SNAPSHOT_BACKWARD ? SNAPSHOT_EARLIER_BACKWARD
                                          : 0;
}

void phases_free(struct phases *phases)
{
    map_free(&phases->first);
    map_free(&phases->largest);
    map_free(&phases->extensions);
}
