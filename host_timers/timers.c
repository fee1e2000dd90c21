#include "host_timers/timers.h"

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

/* emit_nvtx appends serial numbers, which would make every name unique and fill the table. */
static size_t length_without_serials(const char *name)
{
    const char *serial = strstr(name, ", seq = ");
    if (!serial)
        serial = strstr(name, ", op_id = ");
    return serial ? (size_t)(serial - name) : strlen(name);
}

void timer_begin(struct tape_span_begin *span, const char *name)
{
    bool is_range = span->kind == TAPE_SPAN_LABEL || span->kind == TAPE_SPAN_RANGE;
    if (!name)
        name = "";
    if (is_range && parse_step(name, &span->sequence))
        span->kind = TAPE_SPAN_STEP;
    else
        span->name =
            is_range ? tape_intern(name, length_without_serials(name)) : tape_intern_again(name);
    if (is_range)
        step_counter_put_begin(span);
    else
        tape_put(TAPE_SPAN_BEGIN, span);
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
