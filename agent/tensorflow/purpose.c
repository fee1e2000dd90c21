#include "agent/tensorflow/purpose.h"

enum clue {
    TRAINS = 1 << 0,
    SAVES = 1 << 1,
    INITIALISES = 1 << 2,
    PREPARES = 1 << 3, /* as a graph that goes on to use the iterator or table also does */
    ASSIGNS = 1 << 4,
    READS = 1 << 5,
    COMPUTES = 1 << 6,
    DOES_SOMETHING = 1 << 7,
};

static const struct {
    const char *start; /* of an op's type */
    unsigned clues;
} types[] = {
    /* The first match wins. */
    {"Apply", TRAINS},
    {"SparseApply", TRAINS},
    {"ResourceApply", TRAINS},
    {"ResourceSparseApply", TRAINS},
    {"Save", SAVES},
    {"Restore", INITIALISES},
    {"VarIsInitializedOp", INITIALISES},
    {"IsVariableInitialized", INITIALISES},
    {"MakeIterator", PREPARES},
    {"InitializeTable", PREPARES},
    {"LookupTableImport", PREPARES},
    {"AssignAdd", READS | COMPUTES},
    {"AssignSub", READS | COMPUTES},
    {"Assign", ASSIGNS},
    {"ReadVariableOp", READS},
    {"ResourceGather", READS | COMPUTES},
    /* These say nothing, whatever the job has named them. */
    {"Var", 0},
    {"Const", 0},
    {"Placeholder", 0},
    {"Fill", 0},
};

/* tf.gradients and GradientTape put their nodes in these scopes, with a number if it is taken. */
static bool is_gradient_scope(struct string_view part)
{
    size_t length = part.length;
    while (length && part.text[length - 1] >= '0' && part.text[length - 1] <= '9')
        length--;
    if (length && length < part.length && part.text[length - 1] == '_')
        part.length = length - 1;
    return view_is(part, "gradients") || view_is(part, "gradient_tape");
}

static unsigned clues_in_name(struct string_view rest)
{
    for (const char *slash; (slash = memchr(rest.text, '/', rest.length));) {
        size_t length = slash - rest.text;
        if (is_gradient_scope((struct string_view){length, rest.text}))
            return TRAINS;
        rest = (struct string_view){rest.length - length - 1, slash + 1};
    }
    /* How a variable of TensorFlow 1 is read. */
    return view_is(rest, "read") ? READS : 0;
}

unsigned purpose_clues(struct string_view name, struct string_view type)
{
    if (view_is(type, "NoOp"))
        return 0;
    for (size_t i = 0; i < sizeof(types) / sizeof(*types); i++) {
        if (view_starts_with(type, types[i].start))
            return DOES_SOMETHING | types[i].clues;
    }
    return DOES_SOMETHING | (view_is(type, "Identity") ? 0 : COMPUTES) | clues_in_name(name);
}

enum tape_span_kind purpose_of(unsigned clues, bool has_results)
{
    if (clues & TRAINS)
        return TAPE_SPAN_TRAINING_CALL;
    if (clues & SAVES)
        return TAPE_SPAN_SAVING_CALL;
    bool only_prepares = !has_results && (clues & PREPARES || !(clues & DOES_SOMETHING));
    bool only_assigns = clues & ASSIGNS && !(clues & READS && clues & COMPUTES);
    return clues & INITIALISES || only_prepares || only_assigns ? TAPE_SPAN_SET_UP_CALL
                                                                : TAPE_SPAN_GRAPH_CALL;
}
