#include "profile/analysis/python_time.h"

#include "profile/analysis/time_words.h"
#include "profile/base/map.h"

enum {
    NEARLY_ALL_PERCENT = 85
};

static int longest_first(const void *a, const void *b, void *profile)
{
    const struct python_function *x = a, *y = b;
    return ORDER(y->ns, x->ns)
               ?: strcmp(profile_text(profile, x->source), profile_text(profile, y->source));
}

static void add_total(struct python_function *function, const struct time_total *total)
{
    for (int activity = 0; activity < TAPE_ACTIVITY_COUNT; activity++) {
        function->activity_ns[activity] += total->sampled_ns[activity];
        function->ns += total->sampled_ns[activity];
    }
    int64_t *steps = &function->steps_by_ops[total->step_class != CLASS_NO_OPS];
    *steps = MAX(*steps, total->steps);
    function->steps = function->steps_by_ops[false] + function->steps_by_ops[true];
}

/* Takes ownership of `totals`, an array of pointers. */
static struct python_function *functions_of(const struct time_split *split,
                                            const struct time_total **totals)
{
    struct python_function *functions = NULL;
    struct map indexes = {0};
    array_for_each (total, totals) {
        string_id source = time_total_sampled_stack(*total);
        if ((*total)->device == split->device && time_total_sampled(*total) > 0)
            add_total(array_at_key(functions, &indexes, source,
                                   (struct python_function){source, .wall_ns = split->wall_ns}),
                      *total);
    }
    map_free(&indexes);
    arrfree(totals);
    array_for_each (function, functions) {
        function->mean_ns = function->ns / split->steps;
        function->activity = longest_activity(function->activity_ns, NONE);
    }
    if (functions)
        qsort_r(functions, arrlen(functions), sizeof(*functions), longest_first,
                (void *)split->profile);
    return functions;
}

struct python_function *python_functions(const struct time_split *split, int64_t category)
{
    const struct time_total **totals = NULL;
    array_for_each (total, split->profile->time_totals) {
        if (time_split_has_class(split, total->step_class) &&
            (category == NONE || time_category_of(total->part, total->reason) == category))
            arrput(totals, total);
    }
    return functions_of(split, totals);
}

struct python_function *python_functions_in_non_steps(const struct time_split *split, int64_t kind)
{
    const struct time_total **totals = NULL;
    array_for_each (total, split->profile->non_step_totals) {
        if (total->non_step == kind)
            arrput(totals, total);
    }
    return functions_of(split, totals);
}

static struct label share_text(const struct python_function *function, int64_t activity)
{
    return text_label("%s (%.0f%%)", activity_words[activity].doing,
                      100.0 * (double)function->activity_ns[activity] / (double)function->ns);
}

struct label python_function_doing(const struct python_function *function)
{
    if (function->activity_ns[function->activity] >= function->ns / 100 * NEARLY_ALL_PERCENT)
        return text_label("%s", activity_words[function->activity].doing);
    int64_t second = longest_activity(function->activity_ns, function->activity);
    return text_label("%s or %s", share_text(function, function->activity).text,
                      share_text(function, second).text);
}
