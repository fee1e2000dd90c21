#include "profile/reduce/steps/inference.h"

/* A batch is done with when the next is asked for. The fetch that ends an epoch gives none. */
void inference_watch_batches(struct inference *inference, const struct span_event *seen)
{
    if (!seen->is_begin || seen->inside & (NAME_FETCH | NAME_COMPILER))
        return;
    if (is_outermost(seen, NAME_FETCH) &&
        (!inference->fetcher || inference->fetcher == seen->thread)) {
        if (inference->fetcher && inference->has_used_batch)
            arrput(*inference->batch_ends, seen->time);
        inference->has_finished_batch = inference->has_computed;
        inference->fetcher = seen->thread;
        inference->has_used_batch = false;
    } else if (is_outermost(seen, SPAN_OP)) {
        inference->has_computed |=
            inference->fetcher && !(seen->roles & (NAME_SEEDING | NAME_TRANSFER));
        /* Batches that were asked for before any model ran were only prefetched. */
        if (seen->context.module && !inference->has_modules)
            arrfree(*inference->batch_ends);
        inference->has_modules |= seen->context.module != 0;
        inference->has_used_batch |= inference->has_modules ? seen->context.module != 0
                                                            : seen->thread == inference->fetcher &&
                                                                  !(seen->roles & NAME_SEEDING);
    }
}

/* Calls in a row leave no record between them, so a call is known by its first op. A model may
 * use that module again further on, but then from another place. */
static void begin_module_op(struct inference *inference, const struct span_event *seen)
{
    int64_t key = mixed_key(seen->context.module, seen->span.name), site = seen->context.site;
    if (!inference->opening.thread) {
        inference->opening.thread = seen->thread;
        inference->opening.key = key;
        inference->opening.site = site;
    }
    if (key != inference->opening.key)
        return;
    if (inference->has_left_model || site == inference->opening.site ||
        site == inference->opening.last_site) {
        inference_close(inference);
        inference->opening.site = site;
    }
    inference->opening.last_site = site;
}

void inference_watch_calls(struct inference *inference, const struct span_event *seen)
{
    if (!is_outermost(seen, SPAN_OP) || seen->roles & NAME_COMPILER ||
        seen->inside & (NAME_FETCH | NAME_COMPILER) ||
        (inference->opening.thread && inference->opening.thread != seen->thread))
        return;
    if (seen->context.module && seen->is_begin)
        begin_module_op(inference, seen);
    else if (seen->context.module)
        inference->last_op_end = seen->time;
    inference->has_left_model = !seen->context.module;
}

bool inference_has_only_prefetched(const struct inference *inference)
{
    return inference->fetcher && !inference->has_finished_batch && !inference->last_call_end;
}

void inference_note_unseen_work(struct inference *inference)
{
    inference->has_computed |= inference->fetcher != 0;
    inference->has_used_batch = true;
}

void inference_close(struct inference *inference)
{
    if (inference->last_op_end)
        arrput(*inference->call_ends, inference->last_call_end = inference->last_op_end);
    inference->last_op_end = 0;
}
