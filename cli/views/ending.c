#include "cli/views/ending.h"

#include "cli/views/device_fault.h"
#include "cli/views/python.h"
#include "profile/analysis/device_fault.h"
#include "profile/analysis/findings/phrases.h"
#include "profile/frameworks/kernel_names.h"

#include <inttypes.h>

enum {
    SHOWN_THREADS = 8,
    SHOWN_LAUNCHES = 3,
    SHOWN_PLACES = 19, /* The smallest of CUPTI's buffers holds this many kernels. */
    SHOWN_DEPTH = 4
};

static const struct {
    const char *key, *phrase;
} stop_reasons[] = {
    {"", "for a reason that this version does not know"},
    [TAPE_END_EXEC] = {"exec", "because the process called exec()"},
    [TAPE_END_STOP_FILE] = {"stop_file", "because the run folder had a stop file"},
    [TAPE_END_LOW_SPACE] = {"low_space", "because the disk ran low on free space (--min-free)"},
};

static size_t stop_reason_of(const struct process *process)
{
    return (uint64_t)process->stop_reason < COUNT_OF(stop_reasons) ? process->stop_reason : 0;
}

struct label ending_text(const struct process *process, const char *exception)
{
    if (!process_input(process)->follows_process)
        return (struct label){""};
    if (process->ending == ENDING_STOPPED)
        return text_label("Recording ended before the process did, %s.",
                          stop_reasons[stop_reason_of(process)].phrase);
    if (process->signal)
        return text_label("The process was killed by %s (%" PRId64
                          "); its last moments may be missing.",
                          signal_name(process->signal), process->signal);
    if (process->ending == ENDING_CUT_OFF && process->exit_status != NONE)
        return text_label("The process exited with status %" PRId64
                          ", but its recording ends before that.",
                          process->exit_status);
    if (process->exception)
        return text_label("The process died of an uncaught %s.", exception);
    if (process->ending == ENDING_CUT_OFF)
        return text_label("The process was killed or crashed; its last moments may be missing.");
    if (process->ending == ENDING_RUNNING)
        return text_label("The process is still running; this is what it has recorded so far.");
    if (process->ending == ENDING_UNKNOWN)
        return text_label("The recording has no end: the process is still running on another host, "
                          "or was killed.");
    if (process->exit_status > 0)
        return text_label("The process exited with status %" PRId64 ".", process->exit_status);
    return (struct label){""};
}

static int64_t age_of(const struct profile *profile, const struct unended *row)
{
    return MAX(profile->recording.seen_until, profile->process.last_time) - row->start;
}

static struct short_text age_text(const struct profile *profile, const struct unended *row)
{
    int64_t age = age_of(profile, row);
    return age ? text_time(age) : (struct short_text){"an instant"};
}

static const char *thread_name(const struct profile *profile, int64_t thread)
{
    string_id name = 0;
    array_for_each (named, profile->threads)
        name = named->thread == thread ? named->name : name;
    return profile_text(profile, name);
}

static void print_place(FILE *out, const struct profile *profile, const struct unended *row)
{
    if (row->node != ROOT_NODE || row->source)
        text_line(out, "    in %s%s%s", profile_node_name(profile, row->node),
                  row->source ? " at " : "",
                  stack_text_with_path(profile_text(profile, row->source)).text);
}

static void print_thread(FILE *out, const struct profile *profile, const struct unended *first,
                         const struct unended *last)
{
    bool is_cut = last - first >= SHOWN_DEPTH;
    char *chain = must_format("%s", is_cut ? " ..." : "");
    for (const struct unended *row = is_cut ? last - SHOWN_DEPTH + 1 : first; row <= last; row++)
        must_append(&chain, "%s %s", *chain ? " >" : "", profile_text(profile, row->name));
    const char *name = thread_name(profile, last->thread);
    text_line(out, "  thread %" PRId64 "%s%s%s, for %s:%s", last->thread, *name ? " (" : "", name,
              *name ? ")" : "", age_text(profile, last).text, chain);
    print_place(out, profile, last);
    free(chain);
}

void ending_print_open_spans(FILE *out, const struct profile *profile)
{
    const struct unended *first = profile->open_spans;
    int64_t threads = 0;
    bool is_running = profile->process.ending == ENDING_RUNNING;
    if (first)
        text_line(out, is_running ? "Running now:" : "Still running when the recording ended:");
    array_for_each (row, profile->open_spans) {
        if (row < &arrlast(profile->open_spans) && row[1].thread == row->thread)
            continue;
        if (threads++ < SHOWN_THREADS)
            print_thread(out, profile, first, row);
        first = row + 1;
    }
    if (threads > SHOWN_THREADS)
        text_line(out, "  (%" PRId64 " more threads; --json lists them)", threads - SHOWN_THREADS);
}

static void print_launch(FILE *out, const struct profile *profile, const struct unended *launch)
{
    char *kernel = kernel_short_name(profile_text(profile, launch->kernel));
    text_line(out, "  %s%s%s, %s %s", profile_text(profile, launch->name), *kernel ? " of " : "",
              kernel, age_text(profile, launch).text,
              profile->process.ending == ENDING_RUNNING ? "ago" : "before the end");
    print_place(out, profile, launch);
    free(kernel);
}

static bool is_first_of_its_place(const struct unended *first, const struct unended *launch)
{
    while (first->node != launch->node || first->source != launch->source)
        first++;
    return first == launch;
}

/* CUPTI delivers a buffer once all its kernels have ended. Any may be stuck, so each place is
 * named. */
static void print_overtaken(FILE *out, const struct profile *profile, const struct unended *first,
                            const struct unended *end)
{
    int64_t places = 0;
    text_line(out, "Some were overtaken by later launches. One stuck kernel holds back the records "
                   "of others, so the stuck one may be any of these:");
    for (const struct unended *launch = first; launch < end; launch++) {
        if (is_first_of_its_place(first, launch) && places++ < SHOWN_PLACES)
            print_launch(out, profile, launch);
    }
    if (places > SHOWN_PLACES)
        text_line(out, "  (%" PRId64 " more places; --json lists them)", places - SHOWN_PLACES);
}

/* Prints the first few launches and the last. */
static void print_newest(FILE *out, const struct profile *profile, const struct unended *first,
                         const struct unended *last)
{
    for (int64_t i = 0; i < MIN(last - first, SHOWN_LAUNCHES - 1); i++)
        print_launch(out, profile, first + i);
    if (last - first >= SHOWN_LAUNCHES)
        text_line(out, "  (%td more; --json lists them)", last - first - SHOWN_LAUNCHES + 1);
    print_launch(out, profile, last);
}

/* Returns the first launch that is not stuck. */
static const struct unended *print_stuck(FILE *out, const struct profile *profile)
{
    const struct unended *first = profile->unfinished_launches, *launch = first;
    for (; launch < first + arrlen(first) && launch->is_stuck; launch++) {
        if (launch == first)
            text_line(out, "Kernels that had not ended when steptape stopped waiting for them, the "
                           "first on each stream:");
        if (launch - first < SHOWN_PLACES)
            print_launch(out, profile, launch);
    }
    if (launch - first > SHOWN_PLACES)
        text_line(out, "  (%td more; --json lists them)", launch - first - SHOWN_PLACES);
    return launch;
}

void ending_print_unfinished_launches(FILE *out, const struct profile *profile)
{
    /* After a fault, kernels lack records because the GPU has stopped, and none is stuck. */
    if (!arrlen(profile->unfinished_launches) || profile_has_device_error(profile))
        return;
    const struct unended *first = print_stuck(out, profile), *newest = first;
    const struct unended *last = &arrlast(profile->unfinished_launches);
    if (first > last)
        return;
    while (newest <= last && newest->is_overtaken)
        newest++;
    const struct unended *shown = newest;
    while (shown < last && shown->precedes_sync && !last->precedes_sync)
        shown++;
    text_line(out, "Launches with no record of their kernel: %" PRId64 "%s",
              profile->totals.unfinished_launches,
              shown == newest ? "" : "; since the last synchronisation:");
    if (shown <= last)
        print_newest(out, profile, shown, last);
    if (first < newest)
        print_overtaken(out, profile, first, newest);
}

void ending_print_unended(FILE *out, const struct profile *profile)
{
    ending_print_open_spans(out, profile);
    python_print_threads(out, profile);
    device_fault_print(out, profile);
    ending_print_unfinished_launches(out, profile);
}

static void add_unended(cJSON *object, const char *key, const struct profile *profile,
                        const struct unended *rows)
{
    cJSON *list = cJSON_AddArrayToObject(object, key);
    array_for_each (row, rows) {
        cJSON *item = json_append_object(list);
        json_add_integer(item, "thread", row->thread);
        json_add_text(item, "name", profile_text(profile, row->name));
        cJSON_AddBoolToObject(item, "cuda_call", row->is_call != 0);
        json_add_text(item, "node", profile_node_name(profile, row->node));
        json_add_source(item, profile_text(profile, row->source));
        json_add_integer(item, "start_ns", row->start);
        json_add_integer(item, "age_ns", age_of(profile, row));
        if (rows != profile->unfinished_launches)
            continue;
        char *kernel = kernel_demangled(profile_text(profile, row->kernel));
        json_add_text(item, "kernel", kernel);
        free(kernel);
        cJSON_AddBoolToObject(item, "precedes_sync", row->precedes_sync != 0);
        cJSON_AddBoolToObject(item, "overtaken", row->is_overtaken != 0);
        cJSON_AddBoolToObject(item, "stuck", row->is_stuck != 0);
    }
}

void ending_add_status_json(cJSON *object, const struct process *process, const char *exception)
{
    static const char *const endings[] = {"unknown", "exited", "cut_off", "running", "stopped"};
    size_t ending = (uint64_t)process->ending < COUNT_OF(endings) ? process->ending : 0;
    cJSON_AddStringToObject(object, "ending", endings[ending]);
    json_add_if_known(object, "exit_status", process->exit_status);
    json_add_if_known(object, "signal", process->signal ? process->signal : NONE);
    json_add_text(object, "exception", exception);
}

void ending_add_json(cJSON *object, const struct profile *profile)
{
    const struct process *process = &profile->process;
    ending_add_status_json(object, process, profile_text(profile, process->exception));
    json_add_text(object, "stop_reason", stop_reasons[stop_reason_of(process)].key);
    add_unended(object, "open_ops", profile, profile->open_spans);
    python_add_threads_json(object, profile);
    add_unended(object, "unfinished_launches", profile, profile->unfinished_launches);
    device_fault_add_json(object, profile);
}
