#include "profile/reduce/time/graph_steps.h"

#include "profile/model/clue_table.h"

static void add_count(struct profile *profile, enum clue_kind kind, int64_t count)
{
    struct clue *clue = clues_row(profile, kind, 0, 0);
    if (clue)
        clue->count += count;
}

void graph_steps_add(struct profile *profile, const struct slice *slice)
{
    const struct detail *detail = &slice->detail;
    const struct step *step = slice->has_graph_launches ? profile_step_of(profile, detail) : NULL;
    /* The counts of a step that is reduced in parts, or that lacks kernels, would be too low. */
    if (!step || step->step_class == CLASS_WARM_UP || step->lacks_kernels ||
        step->start < detail->header.start)
        return;
    int64_t graphs = 0, replayed = 0, others = 0;
    array_for_each (call, detail->calls)
        graphs += call->kind == TAPE_CALL_GRAPH;
    array_for_each (work, detail->work) {
        if (work->call != NONE)
            ++*(detail->calls[work->call].kind == TAPE_CALL_GRAPH ? &replayed : &others);
    }
    add_count(profile, CLUE_GRAPH_STEPS, 1);
    add_count(profile, CLUE_GRAPH_LAUNCHES, graphs);
    add_count(profile, CLUE_WORK_IN_GRAPHS, replayed);
    add_count(profile, CLUE_WORK_BESIDE_GRAPHS, others);
}
