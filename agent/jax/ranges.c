#include "agent/jax/ranges.h"

#include "agent/jax/plugin.h"
#include "agent/jax/programs.h"
#include "agent/settings.h"
#include "host_timers/selection.h"
#include "tape/rings.h"

#include <stdlib.h>

/* A registered string's handle is a key of programs.h, with its kind in the lowest two bits. XLA
 * also registers the whole text of each instruction, which is not kept. */
enum title_kind {
    TITLE_OF_OP = 1,
    TITLE_OF_NOTHING = 2,
    TITLE_OF_PROGRAM = 3,
    TITLE_KINDS = 3
};

static TAPE_THREAD_LOCAL struct {
    uint16_t program;
    uint8_t depth, op_depth;
    uint32_t op : 31; /* 1 more than the index of the op whose range is open; or 0 */
    uint32_t has_span : 1;
} own;

static int64_t span_id(void)
{
    return (int64_t)(uintptr_t)&own;
}

static void end_op(void)
{
    if (own.has_span)
        tape_put(TAPE_SPAN_END, &(struct tape_span_end){span_id()});
    own.op = own.has_span = 0;
}

static void begin_span(void)
{
    if (!own.op || own.has_span)
        return;
    const struct program_op *op = &programs_at(own.program)->ops[own.op - 1];
    own.has_span = true;
    tape_put(TAPE_SPAN_BEGIN, &(struct tape_span_begin){span_id(), op->path, TAPE_SPAN_GRAPH_NODE,
                                                        .sequence = -1, .domain = op->type});
    tape_put(TAPE_COMPILED_OP, &op->facts);
}

/* A call that builds a graph names a kernel for all of its replays, so it always has its op. */
void ranges_note_call(const struct tape_call *call)
{
    if (own.op && call->kind != TAPE_CALL_SYNC &&
        (selection_wants_ops() || call->kind == TAPE_CALL_OTHER))
        begin_span();
}

static void note_other_range(void)
{
    if (own.op && selection_wants_ops())
        begin_span();
}

void ranges_leave(void)
{
    end_op();
    own.program = own.depth = 0;
}

/* The value of `key` in a title such as "Thunk:#name=jit(f)/add,hlo_op=fusion.1#". It is the last
 * of that name, since the job's own scopes come first and may hold anything. */
static struct string_view value_in(struct string_view title, const char *key)
{
    return view_until(view_after_last(view_after(title, key), key), ",#");
}

static uint64_t register_string(const char *text)
{
    if (!text || (strncmp(text, "Thunk:#", strlen("Thunk:#")) != 0 &&
                  strncmp(text, "XlaModule:#", strlen("XlaModule:#")) != 0))
        return TITLE_OF_NOTHING;
    struct string_view title = view_of(text);
    if (*text == 'T') {
        struct string_view op = value_in(title, ",hlo_op=");
        return (programs_key(op.length ? op : value_in(title, "#hlo_op="), 0) & ~TITLE_KINDS) |
               TITLE_OF_OP;
    }
    struct string_view number = value_in(title, "program_id=");
    return programs_key(value_in(title, "hlo_module="),
                        number.length ? strtoll(number.text, NULL, 10) : -1) |
           TITLE_OF_PROGRAM;
}

static void push(uint64_t title)
{
    if ((title & TITLE_KINDS) == TITLE_OF_PROGRAM) {
        ranges_leave();
        own.program = programs_find(title);
    }
    own.depth++;
    const struct program *program = own.program ? programs_at(own.program) : NULL;
    enum title_kind kind = title & TITLE_KINDS;
    if (!program || kind != (program->is_eager ? TITLE_OF_PROGRAM : TITLE_OF_OP))
        return;
    /* Only the innermost op counts: a loop's range holds those of its body. */
    end_op();
    const struct program_op *op =
        program->is_eager ? program->ops : programs_find_op(program, title | TITLE_KINDS);
    own.op = op ? op - program->ops + 1 : 0;
    own.op_depth = own.depth;
}

static void pop(void)
{
    if (own.op_depth == own.depth)
        end_op();
    own.depth -= own.depth > 0;
    own.program = own.depth ? own.program : 0;
}

static bool accepts(const char *domain, const void *caller)
{
    return strcmp(domain, "TSL") == 0 && !settings_leave_out(TAPE_WITHOUT_OPS) &&
           jax_is_in_plugin(caller);
}

const struct nvtx_guest ranges_guest = {accepts, register_string, push, pop, note_other_range};
