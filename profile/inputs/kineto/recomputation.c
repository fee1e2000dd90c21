/* An op has a sequence number while autograd records. A backward function's own ops have none, so
 * those before them that do are a checkpointed forward. Under create_graph=True its own ops have
 * numbers too, up to the last, and then none is taken for a recomputation. */
#include "profile/inputs/kineto/recomputation.h"

#include "profile/frameworks/names.h"

struct open_op {
    const struct import_op *op;
    int64_t first_child;  /* in its thread's `recorded` */
    bool ends_unrecorded; /* Autograd did not record its latest child. */
};

struct thread_ops {
    struct open_op *open;
    struct import_op **recorded; /* the children of open backward functions that have a number */
};

static void close_until(struct thread_ops *thread, int64_t time)
{
    while (arrlen(thread->open) && arrlast(thread->open).op->end <= time) {
        struct open_op ended = arrpop(thread->open);
        while (arrlen(thread->recorded) > ended.first_child)
            arrpop(thread->recorded)->is_recomputed = ended.ends_unrecorded;
    }
}

static void open_op(struct thread_ops *thread, struct import_op *op, struct names *names)
{
    close_until(thread, op->at.start);
    struct open_op *parent = arrlen(thread->open) ? &arrlast(thread->open) : NULL;
    if (parent && parent->op->kind == TAPE_SPAN_BACKWARD) {
        bool is_recorded = op->kind == TAPE_SPAN_OP && op->sequence >= 0 &&
                           !name_has(names, op->name, NAME_BACKWARD_FRAME);
        if (is_recorded)
            arrput(thread->recorded, op);
        /* An op that takes no tensor never has a number, and so says nothing. */
        if (is_recorded || !name_has(names, op->name, NAME_BARE_ALLOCATION | NAME_FACTORY))
            parent->ends_unrecorded = !is_recorded;
    }
    arrput(thread->open, ((struct open_op){op, .first_child = arrlen(thread->recorded)}));
}

void recomputation_mark(struct import_events *events, const struct profile *profile)
{
    array_sort(events->ops, import_op_order);
    struct names names = {.profile = profile};
    struct thread_ops *threads = NULL;
    struct map indexes = {0};
    array_for_each (op, events->ops) {
        if (op->kind == TAPE_SPAN_OP || op->kind == TAPE_SPAN_BACKWARD)
            open_op(array_at_key(threads, &indexes, op->at.thread, (struct thread_ops){0}), op,
                    &names);
    }
    array_for_each (thread, threads) {
        close_until(thread, INT64_MAX);
        arrfree(thread->open);
        arrfree(thread->recorded);
    }
    arrfree(threads);
    map_free(&indexes);
    names_free(&names);
}
