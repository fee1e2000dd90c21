/* Gives ops their FLOPs and bytes from their operands, and says which op a kernel works for.
 *
 * Ops nest, as aten::linear holds aten::addmm, which under autocast holds a cast and another
 * aten::addmm. Work belongs to the innermost op around its launch that has a formula, and only the
 * innermost of nested products counts. So a DTensor's product counts with its local sizes. An op
 * that is captured into a graph counts in each replay. A compiled kernel is its own op. */
#pragma once

#include "profile/frameworks/costs/op_cost.h"
#include "profile/reduce/host/host.h"

struct priced_ops {
    struct host *host;
    struct op_formulas formulas;
    struct map shape_texts;     /* by a hash of the operands */
    struct priced_op *captured; /* those that graphs replay */
};

/* Call this after host_begin(). */
void priced_ops_begin_span(struct priced_ops *ops, const struct tape_record *record);
void priced_ops_add_operand(struct priced_ops *ops, const struct tape_record *record);

/* For an op or a call whose compiler has said what it costs. */
void priced_ops_add_compiled(struct priced_ops *ops, const struct tape_record *record);

/* Fills in the state of a call that the thread begins. */
void priced_ops_begin_call(struct priced_ops *ops, struct host_thread *thread,
                           struct call_state *state);

/* Returns the `priced_op` of a capture that the call has made. */
int64_t priced_ops_capture(struct priced_ops *ops, struct slice *slice, int64_t call);

/* Returns the `priced_op` of a piece of the call's work, which may be a replay of `capture`. */
int64_t priced_ops_of_work(struct priced_ops *ops, struct slice *slice, int64_t call,
                           const struct capture *capture);

void priced_ops_save(const struct priced_ops *ops, struct state_row **rows);

/* Returns false if the row is unsound. */
bool priced_ops_restore(struct priced_ops *ops, const struct state_row *row);

void priced_ops_free(struct priced_ops *ops);

/* Gives the execs of a slice that has ended their shapes, for its timeline. */
void priced_ops_close_slice(struct slice *slice);
