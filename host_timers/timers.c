#include "host_timers/timers.h"

#include "host_timers/loops.h"
#include "host_timers/step_counter.h"
#include "tape/names.h"
#include "tape/rings.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#define STEP_PREFIX "ProfilerStep#"

enum {
    MAX_STEP_DIGITS = 18
};

static TAPE_THREAD_LOCAL uint16_t depths[TIMER_STACK_COUNT];

static bool is_range(const struct tape_span_begin *span)
{
    return span->kind == TAPE_SPAN_LABEL || span->kind == TAPE_SPAN_RANGE;
}

static bool parse_step(const char *name, int64_t *number)
{
    if (strncmp(name, STEP_PREFIX, sizeof(STEP_PREFIX) - 1) != 0)
        return false;
    const char *digits = name + sizeof(STEP_PREFIX) - 1;
    size_t count = strspn(digits, "0123456789");
    if (!count || count > MAX_STEP_DIGITS || digits[count])
        return false;
    for (*number = 0; *digits; digits++)
        *number = *number * 10 + (*digits - '0');
    return true;
}

/* emit_nvtx appends serial numbers, which would make every name unique. */
static size_t length_without_serials(const char *name)
{
    const char *serial = strstr(name, ", seq = ");
    if (!serial)
        serial = strstr(name, ", op_id = ");
    return serial ? (size_t)(serial - name) : strlen(name);
}

/* A step marker, even one that is given after the run, is matched against a label's own text. */
static void put_text(const char *text, size_t length)
{
    struct tape_label_text record = {0};
    memcpy(record.text, text, length < sizeof(record.text) ? length : sizeof(record.text) - 1);
    tape_put(TAPE_LABEL_TEXT, &record);
}

static void put_op(const struct tape_span_begin *span)
{
    loops_begin_span(span, false);
    tape_put(TAPE_SPAN_BEGIN, span);
}

static void put_begin(struct tape_span_begin *span, struct label_name label, const char *text,
                      size_t length)
{
    span->name = label.name;
    if (is_range(span))
        loops_check_for_fetch(label.name);
    if (label.is_folded)
        put_text(text, length);
    if (is_range(span))
        step_counter_put_labelled_begin(span, label.is_folded ? text : NULL);
    else
        put_op(span);
}

/* Returns false for any range but a ProfilerStep#N. */
static bool put_if_step(struct tape_span_begin *span, const char *text)
{
    if (!is_range(span) || !parse_step(text, &span->sequence))
        return false;
    span->kind = TAPE_SPAN_STEP;
    step_counter_put_begin(span);
    return true;
}

void timer_begin_named(struct tape_span_begin *span, struct label_name label, const char *text)
{
    if (!put_if_step(span, text))
        put_begin(span, label, text, strlen(text));
}

/* A framework's ops always get their names, unless the job has made one up around a counter. */
static __attribute__((noinline)) void begin_new_op(struct tape_span_begin *span, const char *name)
{
    size_t length = strlen(name);
    bool is_label = span->kind == TAPE_SPAN_API_OP ||
                    (!strstr(name, "::") && tape_is_counted_label(name, length));
    put_begin(span,
              is_label ? tape_intern_label(name, length)
                       : (struct label_name){.name = tape_intern(name, length)},
              name, length);
}

void timer_begin(struct tape_span_begin *span, const char *name)
{
    name = name ? name : "";
    if (!is_range(span)) {
        span->name = tape_find_name_again(name);
        if (span->name)
            put_op(span);
        else
            begin_new_op(span, name);
    } else if (!put_if_step(span, name)) {
        size_t length = length_without_serials(name);
        put_begin(span, tape_intern_label(name, length), name, length);
    }
}

void timer_phase(int64_t id, enum tape_phase phase)
{
    tape_put(TAPE_SPAN_PHASE, &(struct tape_span_phase){id, phase});
}

void timer_end(int64_t id)
{
    if (id == step_counter_awaited_span)
        step_counter_put_awaited_end();
    else
        tape_put(TAPE_SPAN_END, &(struct tape_span_end){id});
    if (id == loops_outer_span)
        loops_end_outer_span();
}

/* Span ids never collide: frameworks use addresses, these are negative, and those of stacks are
 * addresses shifted out of the address space. */
int64_t timer_new_id(void)
{
    static _Atomic int64_t last;
    return --last;
}

static int64_t id_at_top(int stack)
{
    return (int64_t)((uintptr_t)&depths[stack] << 15 | (depths[stack] & 0x7fff));
}

int64_t timer_push(int stack)
{
    depths[stack]++;
    return id_at_top(stack);
}

int64_t timer_pop(int stack)
{
    if (!depths[stack])
        return 0;
    int64_t id = id_at_top(stack);
    depths[stack]--;
    return id;
}

int timer_depth(int stack)
{
    return depths[stack];
}
