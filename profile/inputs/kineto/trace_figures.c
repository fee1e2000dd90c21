#include "profile/inputs/kineto/trace_figures.h"

#include "profile/base/containers.h"
#include "profile/base/overflow.h"
#include "profile/inputs/io/input_limits.h"
#include "tape/rank.h"

#include <errno.h>
#include <stdio.h>

enum {
    LARGEST_ELEMENT_BYTES = 16
};

static const struct amount {
    const char *name;
    int64_t limit;
    enum trace_key key;
    bool is_summed;
} amounts[] = {
    {"bytes", MAX_AMOUNT, KEY_COPY_BYTES, true},
    {"Bytes", MAX_AMOUNT, KEY_BLOCK_BYTES, true},
    {"Total Allocated", MAX_AMOUNT, KEY_ALLOCATED, false},
    {"Total Reserved", MAX_AMOUNT, KEY_RESERVED, false},
    {"In msg nelems", MAX_AMOUNT / LARGEST_ELEMENT_BYTES, KEY_ELEMENTS, true},
};

void trace_figures_skip(struct trace_figures *figures, const struct trace_object *event,
                        const char *key)
{
    if (!figures->skipped++)
        snprintf(figures->first_skipped, sizeof(figures->first_skipped),
                 "the event \"%.80s\" has an impossible \"%s\"", trace_text(event, KEY_NAME), key);
}

static const char *impossible_key(const struct trace_object *event, bool is_work)
{
    int64_t start = trace_number(event, KEY_START, INPUT_MAX_TIME);
    if (start >= INPUT_MAX_TIME || (start < 0 && !is_work))
        return "ts";
    /* Work that CUPTI gave no start lasts from 1970, and is counted as untimed. */
    if (trace_number(event, KEY_DURATION, 0) >=
        (is_work && start <= 0 ? INPUT_MAX_TIME : MAX_AMOUNT))
        return "dur";
    for (const struct amount *amount = amounts; amount < amounts + COUNT_OF(amounts); amount++) {
        if (!is_within(trace_number(event, amount->key, 0), amount->limit))
            return amount->name;
    }
    return NULL;
}

bool trace_figures_check_event(struct trace_figures *figures, const struct trace_object *event,
                               bool is_work)
{
    const char *key = impossible_key(event, is_work);
    if (key) {
        trace_figures_skip(figures, event, key);
        return false;
    }
    int64_t start = event->numbers[KEY_START], duration = trace_number(event, KEY_DURATION, 0);
    if (is_work && (start <= 0 || duration < 0))
        return true;
    sum_stays_possible(&figures->sum_ns, MAX(duration, 0));
    for (const struct amount *amount = amounts; amount < amounts + COUNT_OF(amounts); amount++) {
        if (amount->is_summed && trace_has(event, amount->key))
            sum_stays_possible(&figures->sum_bytes,
                               event->numbers[amount->key] * (MAX_AMOUNT / amount->limit));
    }
    if (!figures->last_end || start < figures->first_start)
        figures->first_start = start;
    figures->last_end = MAX(figures->last_end, start + MAX(duration, 1));
    return true;
}

void trace_figures_check_header(struct trace_figures *figures, const struct trace_object *header)
{
    static const struct {
        const char *name;
        int64_t least, limit;
        enum trace_key key;
    } keys[] = {
        {"baseTimeNanoseconds", -INPUT_MAX_TIME, 2 * INPUT_MAX_TIME, KEY_BASE_TIME},
        {"rank", -1, TAPE_MAX_RANKS, KEY_RANK},
        {"world_size", -1, TAPE_MAX_RANKS + 1, KEY_WORLD_SIZE},
        {"totalGlobalMem", 0, MAX_AMOUNT, KEY_MEMORY_SIZE},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        int64_t value = trace_number(header, keys[i].key, 0);
        if (value < keys[i].least || value >= keys[i].limit)
            figures->header_fault = keys[i].name;
    }
}

int trace_figures_check_file(const struct trace_figures *figures, const char *path,
                             struct error *error)
{
    if (figures->header_fault)
        return error_set(error, -ERANGE, "%s has an impossible \"%s\"", path,
                         figures->header_fault);
    if (figures->sum_ns >= MAX_SUM_OF_FIGURES)
        return error_set(error, -ERANGE, "%s has impossible times: " INPUT_TOO_MUCH_TIME, path);
    if (figures->sum_bytes >= MAX_SUM_OF_FIGURES)
        return error_set(error, -ERANGE, "%s has impossible sizes: " INPUT_TOO_MANY_BYTES, path);
    if (figures->last_end - figures->first_start >= INPUT_MAX_SPAN)
        return error_set(error, -ERANGE,
                         "%s has impossible times: its events are over a year apart, from \"ts\" "
                         "%lld to %lld",
                         path, (long long)figures->first_start / 1000,
                         (long long)figures->last_end / 1000);
    return 0;
}

void trace_figures_warn(const struct trace_figures *figures, const char *path, char ***warnings)
{
    if (figures->skipped)
        arrput(*warnings, must_format("%s: %s; %lld such %s skipped", path, figures->first_skipped,
                                      (long long)figures->skipped,
                                      figures->skipped == 1 ? "event is" : "events are"));
}
