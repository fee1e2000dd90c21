#include "cli/render/caveats.h"
#include "cli/render/ending.h"
#include "cli/render/interludes.h"
#include "cli/render/memory.h"
#include "cli/render/summary.h"
#include "cli/render/table.h"
#include "cli/render/text.h"
#include "cli/render/time_split.h"
#include "profile/rankings.h"

#include <inttypes.h>

enum {
    TOP_NODES = 8,
    TOP_HOLDERS = 5,
    TOP_COLLECTIVES = 3
};

static void print_steps(FILE *out, const struct profile *profile)
{
    if (!arrlen(profile->steps)) {
        text_line(out, "no steps; figures cover all %s of the recording",
                  text_time(profile_length(profile)).text);
        return;
    }
    const struct step *slowest = NULL, *first = profile->steps, *last = &arrlast(profile->steps);
    array_for_each (step, profile->steps) {
        if (profile_is_timed(profile, step) &&
            (!slowest || step->end - step->start > slowest->end - slowest->start))
            slowest = step;
    }
    bool is_mixed = first->rule != last->rule;
    /* The reducer is told of TensorFlow's own steps as of such ranges. */
    bool is_given = profile->process.is_import && last->rule == RULE_PROFILER_STEP &&
                    strcmp(profile_text(profile, profile->process.framework), TAPE_TENSORFLOW) == 0;
    text_line(out, "%td step%s, from %s%s%s%s", arrlen(profile->steps), first == last ? "" : "s",
              is_mixed ? step_rule_phrase(first->rule) : "", is_mixed ? ", then " : "",
              is_given ? "TensorFlow's own records" : step_rule_phrase(last->rule),
              profile_text(profile, profile->process.step_marker));
    char set_up[96] = "";
    if (!profile_is_timed(profile, first))
        snprintf(set_up, sizeof(set_up), "; step 0, with set-up, %s",
                 text_time(first->end - first->start).text);
    if (slowest)
        text_line(out, "step time: median %s, slowest %s (step %" PRId64 ")%s",
                  text_time(profile_median_wall(profile)).text,
                  text_time(slowest->end - slowest->start).text, slowest->number, set_up);
}

static void print_busy(FILE *out, const struct profile *profile, const struct device *device)
{
    int64_t busy = 0, wall = 0, steps = 0;
    array_for_each (step, profile->steps) {
        if (!profile_is_timed(profile, step) || step->lacks_kernels)
            continue;
        busy += profile_step_device(profile, step, device->device).busy_ns;
        wall += step->end - step->start;
        steps++;
    }
    struct short_text name = text_device(device->device);
    int64_t span = device->last_end - device->first_start;
    char sample[64] = "";
    if (steps < arrlen(profile->steps) - 1)
        snprintf(sample, sizeof(sample), " (over %" PRId64 " of %td steps)", steps,
                 arrlen(profile->steps));
    if (steps && busy > wall)
        text_line(out,
                  "%s busy: %s per step%s; the host ran ahead, so step times are only the host's",
                  name.text, text_time(busy / steps).text, sample);
    else if (steps)
        text_line(out, "%s busy: %s per step, %s of the mean step%s", name.text,
                  text_time(busy / steps).text, text_percent(busy, wall).text, sample);
    else
        text_line(out, "%s busy: %s, %s of the time from its first work to its last", name.text,
                  text_time(device->busy_ns).text, text_percent(device->busy_ns, span).text);
}

static void print_cost(FILE *out, const struct profile *profile)
{
    int64_t wall, cost = profile_cost(profile, &wall);
    if (!profile->process.is_import && wall > 0)
        text_line(out, "steptape's own cost: about %s of %s, estimated from its events%s",
                  text_percent(MIN(cost, wall), wall).text,
                  arrlen(profile->steps) ? "step time" : "the run",
                  profile->process.cupti_path ? "; CUPTI's may add to it" : "");
}

static void print_headlines(FILE *out, const char *prefix, const struct profile *profile)
{
    caveats_print_heading(out, prefix, profile);
    print_steps(out, profile);
    interludes_print(out, profile);
    array_for_each (device, profile->devices) {
        if (device->events)
            print_busy(out, profile, device);
    }
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory))
            memory_print_headlines(out, profile, memory);
    }
    print_cost(out, profile);
}

void summary_print_brief(FILE *out, const struct profile *profile)
{
    print_headlines(out, "steptape: ", profile);
    if (profile->totals.count[TAPE_KERNEL])
        text_line(out, "%s", time_verdict(profile).text);
    caveats_print_losses(out, profile);
    ending_print_unended(out, profile);
}

static void print_work_totals(FILE *out, const struct work_totals *totals)
{
    if (totals->count[TAPE_KERNEL] + totals->count[TAPE_COPY] + totals->count[TAPE_MEMSET])
        text_line(out,
                  "in all: %" PRId64 " kernels (%s), %" PRId64 " copies (%s), %" PRId64
                  " memsets (%s)",
                  totals->count[TAPE_KERNEL], text_time(totals->sum_ns[TAPE_KERNEL]).text,
                  totals->count[TAPE_COPY], text_time(totals->sum_ns[TAPE_COPY]).text,
                  totals->count[TAPE_MEMSET], text_time(totals->sum_ns[TAPE_MEMSET]).text);
}

void summary_print_top_nodes(FILE *out, const struct profile *profile, const struct detail *step)
{
    struct ranked_node *nodes = ranked_nodes(profile, step);
    if (!nodes)
        return;
    int64_t device_sum = 0, host_sum = 0;
    array_for_each (node, nodes) {
        device_sum += node->figures.accelerator_ns;
        host_sum += node->figures.host_ns;
    }
    if (step)
        text_title(out, "Top nodes (sums of durations, step %" PRId64 ")",
                   profile_detail_number(profile, step));
    else if (arrlen(profile->steps))
        text_title(out, "Top nodes (sums of durations, mean of %" PRId64 " step%s)",
                   profile_averaged_count(profile),
                   profile_averaged_count(profile) == 1 ? "" : "s");
    else
        text_title(out, "Top nodes (sums of durations)");
    struct table table = {.ends_with_name = true};
    if (device_sum)
        TABLE_ROW(&table, "device", "share", "host", "runs", "node");
    else
        TABLE_ROW(&table, "host", "share", "runs", "node");
    for (int64_t i = 0; i < arrlen(nodes) && i < TOP_NODES; i++) {
        const struct node_figures *figures = &nodes[i].figures;
        if (device_sum)
            TABLE_ROW(&table, text_time(figures->accelerator_ns).text,
                      text_percent(figures->accelerator_ns, device_sum).text,
                      text_time(figures->host_ns).text, text_count(figures->runs).text,
                      nodes[i].name);
        else
            TABLE_ROW(&table, text_time(figures->host_ns).text,
                      text_percent(figures->host_ns, host_sum).text, text_count(figures->runs).text,
                      nodes[i].name);
    }
    table_print(&table, out);
    arrfree(nodes);
}

static void print_collectives(FILE *out, const struct profile *profile)
{
    struct collective_total *totals = ranked_collectives(profile);
    if (!totals)
        return;
    text_title(out, "Top collectives (whole recording)");
    struct table table = {.ends_with_name = true};
    TABLE_ROW(&table, "device", "count", "bytes", "group", "node");
    for (const struct collective_total *total = totals;
         total < totals + MIN(arrlen(totals), TOP_COLLECTIVES); total++)
        TABLE_ROW(&table, text_time(total->device_sum_ns).text, text_count(total->count).text,
                  total->bytes == NONE ? "?" : text_bytes(total->bytes).text,
                  total->group ? profile_text(profile, total->group) : "?",
                  profile_node_name(profile, total->node));
    table_print(&table, out);
    arrfree(totals);
}

void summary_print(FILE *out, const struct profile *profile)
{
    text_styled_line(out, STYLE_STRONG, "%s", time_verdict(profile).text);
    print_headlines(out, "", profile);
    print_work_totals(out, &profile->totals);
    caveats_print_losses(out, profile);
    ending_print_unended(out, profile);
    array_for_each (warning, profile->warnings)
        text_styled_line(out, STYLE_WARNING, "Warning during the run: %s",
                         profile_text(profile, warning->text));
    time_split_print(out, profile);
    summary_print_top_nodes(out, profile, NULL);
    print_collectives(out, profile);
    array_for_each (memory, profile->memory) {
        const struct snapshot *peak = profile_snapshot(profile, memory, SNAPSHOT_PEAK);
        if (peak && peak->allocated && profile_is_main_memory(profile, memory))
            memory_print_holders(out, profile, peak, BY_HOLDER, TOP_HOLDERS);
    }
    memory_print_fatal_failures(out, profile);
}
