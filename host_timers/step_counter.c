#include "host_timers/step_counter.h"

#include "host_timers/selection.h"
#include "tape/names.h"

#include <errno.h>
#include <regex.h>
#include <string.h>

#define OPTIMIZER_STEP "Optimizer.step#"

enum {
    MAX_RUN = 10, /* an optimizer that steps more often in a row is a loop of its own */
    MAX_OPTIMIZERS = 16,
    ITERATIONS_BEFORE_TRUST = 16,
};

enum span_role {
    ROLE_OPTIMIZER,
    ROLE_NUMBERED,
    ROLE_MARKER
};

TAPE_THREAD_LOCAL int64_t step_counter_awaited_span;
static TAPE_THREAD_LOCAL enum span_role awaited_role;
static TAPE_THREAD_LOCAL int64_t awaited_key;

static bool has_marker, is_marker_usable;
static regex_t marker;
static _Atomic uint8_t marker_verdicts[TAPE_MAX_NAMES]; /* 0 until known, then 1 + the match */

/* A thread that finds this taken does not wait, and its event is not counted. */
static atomic_flag is_counting = ATOMIC_FLAG_INIT;
static struct {
    int64_t step;
    _Atomic bool has_marks;
    int64_t after_numbered; /* the step that followed the last ProfilerStep#N, or 0 */
    /* An iteration ends before an optimizer comes back after others. */
    int64_t first_step; /* of the iteration in hand */
    int64_t keys[MAX_OPTIMIZERS], key_count, last_key, run;
    int64_t closing_key, closing_run; /* of the iteration before; 0 if one optimizer repeats */
} count;

void step_counter_prepare(const char *expression)
{
    has_marker = expression != NULL;
    /* Matching allocates, once for each name. Only selection is worth that. */
    is_marker_usable = has_marker && selection_is_configured() &&
                       regcomp(&marker, expression, REG_EXTENDED | REG_NOSUB) == 0;
}

static bool matches_marker(tape_name name)
{
    if (is_marker_usable && !marker_verdicts[name]) {
        int saved_errno = errno;
        marker_verdicts[name] = 1 + (regexec(&marker, tape_name_text(name), 0, NULL, 0) == 0);
        errno = saved_errno;
    }
    return marker_verdicts[name] > 1;
}

static bool has_key(int64_t key)
{
    for (int64_t i = 0; i < count.key_count; i++) {
        if (count.keys[i] == key)
            return true;
    }
    return false;
}

/* Returns the step that the job is in after this optimizer has stepped. */
static int64_t after_optimizer(int64_t key)
{
    if (key != count.last_key && has_key(key)) {
        count.closing_key = count.last_key;
        count.closing_run = count.run;
        count.first_step++;
        count.key_count = 0;
    } else if (key != count.last_key && count.run > MAX_RUN) {
        count.first_step += count.run - 1;
    }
    count.run = key == count.last_key ? count.run + 1 : 1;
    count.last_key = key;
    if (count.run > MAX_RUN) {
        count.first_step += count.key_count > 1;
        count.closing_key = count.key_count = 0;
    }
    if (!has_key(key) && count.key_count < MAX_OPTIMIZERS)
        count.keys[count.key_count++] = key;

    if (!count.closing_key)
        return count.first_step + (count.key_count == 1 ? count.run : 1);
    bool closes = key == count.closing_key && count.run == count.closing_run;
    return closes ? count.first_step + 1 : count.step;
}

static int64_t forget_optimizers(int64_t step)
{
    count.first_step = step;
    count.key_count = count.last_key = count.run = count.closing_key = 0;
    return step;
}

static int64_t after_mark(int64_t unused)
{
    (void)unused;
    /* Until the first mark, the optimizers' count was only a guess. */
    int64_t step =
        count.has_marks || count.step > ITERATIONS_BEFORE_TRUST ? count.step : count.after_numbered;
    count.has_marks = true;
    return step + 1;
}

static int64_t at_numbered_begin(int64_t number)
{
    /* A lone optimizer step between two ranges is no step. */
    int64_t next = count.after_numbered && count.step == count.after_numbered + 1
                       ? count.after_numbered
                       : count.step;
    return forget_optimizers(number > next ? number : next);
}

static int64_t after_numbered_end(int64_t unused)
{
    (void)unused;
    return count.after_numbered = forget_optimizers(count.step + 1);
}

static void put_boundary(enum tape_kind kind, const void *fields, int64_t (*next_step)(int64_t),
                         int64_t argument)
{
    if (atomic_flag_test_and_set(&is_counting)) {
        tape_put(kind, fields);
        return;
    }
    int64_t step = next_step(argument);
    bool is_new = step != count.step;
    count.step = step;
    if (is_new) {
        selection_before_step(step);
        tape_put(TAPE_STEP_COUNT, &(struct tape_step_count){step});
    }
    tape_put(kind, fields);
    if (is_new)
        selection_in_step();
    atomic_flag_clear(&is_counting);
}

void step_counter_put_mark(void)
{
    if (has_marker)
        tape_put(TAPE_STEP_MARK, NULL);
    else
        put_boundary(TAPE_STEP_MARK, NULL, after_mark, 0);
}

static void await(const struct tape_span_begin *span, enum span_role role)
{
    step_counter_awaited_span = span->id;
    awaited_role = role;
    awaited_key = span->object ^ span->name << 48;
}

void step_counter_put_begin(const struct tape_span_begin *span)
{
    if (span->kind == TAPE_SPAN_STEP && !has_marker) {
        await(span, ROLE_NUMBERED);
        if (!count.has_marks) {
            put_boundary(TAPE_SPAN_BEGIN, span, at_numbered_begin, span->sequence);
            return;
        }
    } else if (!step_counter_awaited_span) {
        if (has_marker && matches_marker(span->name))
            await(span, ROLE_MARKER);
        else if (!has_marker &&
                 strncmp(tape_name_text(span->name), OPTIMIZER_STEP, strlen(OPTIMIZER_STEP)) == 0)
            await(span, ROLE_OPTIMIZER);
    }
    tape_put(TAPE_SPAN_BEGIN, span);
}

void step_counter_put_awaited_end(void)
{
    struct tape_span_end end = {step_counter_awaited_span};
    step_counter_awaited_span = 0;
    if (awaited_role == ROLE_MARKER)
        put_boundary(TAPE_SPAN_END, &end, after_mark, 0);
    else if (count.has_marks)
        tape_put(TAPE_SPAN_END, &end);
    else
        put_boundary(TAPE_SPAN_END, &end,
                     awaited_role == ROLE_NUMBERED ? after_numbered_end : after_optimizer,
                     awaited_key);
}

void step_counter_after_fork(void)
{
    memset(&count, 0, sizeof(count));
    atomic_flag_clear(&is_counting);
    step_counter_awaited_span = 0;
}
