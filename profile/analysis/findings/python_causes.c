#include "profile/analysis/findings/python_causes.h"

#include "profile/analysis/python_time.h"

enum {
    LEAST_PERCENT = 10,     /* of the loss, for one function to be named */
    EXPLAINED_PERCENT = 50, /* of the loss, for all of them together */
};

/* A stack that ends at the loop's own line only says that the loop waited for the loader. */
static bool says_more(const struct profile *profile, const struct python_function *function,
                      enum time_category category)
{
    return category != CATEGORY_INPUT ||
           (stack_parse(profile_text(profile, function->source)).count > 1 &&
            !stack_has(profile_text(profile, function->source), "accelerate/data_loader.py", NULL));
}

/* Returns the wait for a core in a mean step, or 0 unless that is longer than the computing. */
static int64_t core_shortage_ns(const struct time_split *split)
{
    int64_t waiting_ns = 0, computing_ns = 0;
    struct python_function *functions = python_functions(split, NONE);
    array_for_each (function, functions) {
        waiting_ns += function->activity_ns[TAPE_WAITS_FOR_CORE];
        computing_ns += function->activity_ns[TAPE_COMPUTING];
    }
    arrfree(functions);
    bool is_short = waiting_ns > computing_ns && is_worth_saving(waiting_ns, split->wall_ns);
    return is_short ? waiting_ns / split->steps : 0;
}

struct python_causes python_causes_of(const struct detection *detection,
                                      const struct finding *finding)
{
    const struct time_split *split = detection->splits;
    enum time_category category = finding->kind->category;
    int64_t left_out = split->steps - detection->timing->usual.steps, explained_ns = 0;
    struct python_causes causes = {0};
    struct python_function *functions = python_functions(split, category);
    array_for_each (function, functions) {
        if (causes.count == MAX_PYTHON_CAUSES || function->steps <= left_out ||
            function->mean_ns < finding->saving / 100 * LEAST_PERCENT ||
            !says_more(split->profile, function, category))
            continue;
        struct time_total total = {.source = function->source, .ns = function->ns};
        causes.all[causes.count++] = (struct python_cause){
            ranks_place(&detection->findings->ranks, split->profile, &total, split->steps),
            function->activity, python_function_doing(function)};
        explained_ns += function->mean_ns;
    }
    causes.waits_for_workers = functions && !says_more(split->profile, functions, category) &&
                               functions->activity != TAPE_COMPUTING &&
                               functions->mean_ns > finding->saving / 2;
    causes.core_shortage_ns = causes.waits_for_workers ? core_shortage_ns(split) : 0;
    arrfree(functions);
    causes.count = explained_ns < finding->saving / 100 * EXPLAINED_PERCENT ? 0 : causes.count;
    return causes;
}

/* Such as "slow_tokenize()", or "the code at train.py:21" for a line of the loop itself. */
static struct label name_of(const char *source, int64_t activity)
{
    struct stack stack = stack_parse(source);
    struct substring function = stack_function(source);
    if (stack.count && stack.frames[stack.count - 1].is_callee)
        return text_label("the call of %.*s()", SUBSTRING(stack.frames[stack.count - 1].function));
    bool is_in_loop = stack.count == 1 && activity != TAPE_WAITS_FOR_GIL;
    return function.length && *function.start != '<' && !is_in_loop
               ? text_label("%.*s()", SUBSTRING(function))
               : text_label("the code at %s", stack_text(source).text);
}

static struct label remedy_for(int64_t activity, const char *name)
{
    switch (activity) {
    case TAPE_COMPUTING:
        return text_label("Make %s faster or run it less often. If it prepares data, do that "
                          "beforehand or in a data loader's workers.",
                          name);
    case TAPE_SLEEPING:
        return text_label(
            "Take the sleep out of %s, or run it in enough background threads to keep up.", name);
    case TAPE_IN_IO:
        return text_label(
            "Move the I/O of %s to enough background threads to keep up, or do it less often.",
            name);
    case TAPE_WAITS_FOR_GIL:
        return text_label("Another thread holds the GIL in %s. Move that work to a process of its "
                          "own.",
                          name);
    case TAPE_WAITS_FOR_CORE:
        return text_label("The thread was ready, but had no CPU core. Give the job more cores, or "
                          "run fewer processes and threads beside it (data loader workers, "
                          "OMP_NUM_THREADS). Making %s faster also shortens that wait.",
                          name);
    default:
        return text_label("The thread waits in %s for a lock, a queue or another process. Start "
                          "that work earlier, or do not wait for it in every step.",
                          name);
    }
}

struct label python_remedy(const struct framework *framework, const char *source, int64_t activity,
                           enum time_category category)
{
    struct label name = name_of(source, activity);
    if (activity == TAPE_WAITS_FOR_GIL || activity == TAPE_WAITS_FOR_CORE)
        return remedy_for(activity, name.text);
    if (category == CATEGORY_INPUT)
        return text_label(
            "The training thread itself runs %s. Load ahead in workers (%s), or make it cheaper.",
            name.text, framework->workers_settings);
    if (stack_has(source, "torch/serialization.py", "save"))
        return text_label("Call torch.save() less often, or save in the background "
                          "(torch.distributed.checkpoint.async_save).");
    return remedy_for(activity, name.text);
}

void python_causes_describe(const struct python_causes *causes, struct description *text)
{
    const struct framework *framework = text->timing->framework;
    if (causes->core_shortage_ns)
        text->remedy = text_label("CPU cores are short, so give the job more cores first: the "
                                  "training thread itself waits %s a step for one. %s",
                                  text_time(causes->core_shortage_ns).text, text->remedy.text);
    if (causes->waits_for_workers && framework->no_workers_setting)
        text->remedy = text_label("%s To see which function is slow in the workers, record once "
                                  "with %s.",
                                  text->remedy.text, framework->no_workers_setting);
    if (!causes->count)
        return;
    struct label list = {""};
    for (int i = 0; i < causes->count; i++) {
        const struct python_cause *cause = &causes->all[i];
        list = text_label("%s%s%s %s, %s %s", list.text, i ? "; " : "",
                          text_time(cause->place.ns).text, cause->doing.text,
                          cause->activity == TAPE_WAITS_FOR_GIL ? "held in" : "in",
                          stack_named_text(ranks_text(text->ranks, cause->place.source)).text);
    }
    text->evidence = text_label("%s Meanwhile, in a mean step, Python spends %s.",
                                text->evidence.text, list.text);
    const char *source = ranks_text(text->ranks, causes->all->place.source);
    text->remedy =
        python_remedy(framework, source, causes->all->activity, text->finding->kind->category);
}
