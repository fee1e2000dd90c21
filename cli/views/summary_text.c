#include "cli/format/table.h"
#include "cli/format/text.h"
#include "cli/views/caveats.h"
#include "cli/views/ending.h"
#include "cli/views/memory.h"
#include "cli/views/ranks.h"
#include "cli/views/run_times.h"
#include "cli/views/summary.h"
#include "cli/views/time_split.h"
#include "cli/views/verdict.h"
#include "profile/analysis/rankings.h"

#include <inttypes.h>

enum {
    TOP_NODES = 8,
    TOP_HOLDERS = 5,
    TOP_COLLECTIVES = 3,
    SHOWN_RANKS = 8,
};

static void print_busy(FILE *out, const struct time_split *split)
{
    const struct profile *profile = split->profile;
    struct short_text name = text_device(split->device);
    struct short_text share = text_percent(split->busy_ns, split->wall_ns);
    if (!profile->steps) {
        text_line(out, "%s busy: %s, %s of the recording", name.text,
                  text_time(split->busy_ns).text, share.text);
        return;
    }
    struct label sample = {""};
    int64_t steps = profile_step_count(profile);
    if (split->steps < steps - !profile_is_timed(profile, profile->steps))
        sample = text_label(" (over %" PRId64 " of %" PRId64 " steps)", split->steps, steps);
    text_line(out, "%s busy: %s per step, %s of the mean step%s", name.text,
              text_time(split->mean.busy_ns).text, share.text, sample.text);
}

static void print_cost(FILE *out, const struct profile *profile, const struct run_times *run)
{
    if (profile_input(profile)->has_own_cost && run->timed_ns > 0)
        text_line(out, "steptape's own cost: about %s of %s, estimated from its events%s",
                  text_percent(MIN(run->recording_cost_ns, run->timed_ns), run->timed_ns).text,
                  run->steps ? "step time" : "the run",
                  profile->process.cupti_path ? "; CUPTI's may add to it" : "");
}

static void print_headlines(FILE *out, const char *prefix, const struct profile *profile,
                            const struct time_split *splits)
{
    struct run_times run = run_times_of(profile_with_steps(profile));
    caveats_print_heading(out, prefix, profile);
    run_times_print_steps(out, profile, &run);
    run_times_print_phases(out, profile, &run);
    array_for_each (split, splits)
        print_busy(out, split);
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory))
            memory_print_headlines(out, profile, memory);
    }
    print_cost(out, profile, &run);
}

void summary_print_brief(FILE *out, const struct profile *profile, const struct findings *job)
{
    struct time_split *splits = time_splits(profile);
    print_headlines(out, "steptape: ", profile, splits);
    time_splits_free(splits);
    if (profile->totals.count[TAPE_KERNEL] || arrlen(job->all) || job->ranks.late)
        verdict_print(out, job);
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
    struct ranked_node *nodes = profile->recording.lacks_times ? NULL : ranked_nodes(profile, step);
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
                      text_time(figures->host_ns).text, text_count(figures->execs).text,
                      nodes[i].name);
        else
            TABLE_ROW(&table, text_time(figures->host_ns).text,
                      text_percent(figures->host_ns, host_sum).text,
                      text_count(figures->execs).text, nodes[i].name);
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

static void print_warnings(FILE *out, const struct profile *profile)
{
    caveats_print_losses(out, profile);
    ending_print_unended(out, profile);
    array_for_each (warning, profile->warnings)
        text_styled_line(out, STYLE_WARNING, "Warning during the run: %s",
                         profile_text(profile, warning->text));
}

void summary_print(FILE *out, const struct profile *profile)
{
    struct findings findings = findings_of(profile);
    struct time_split *splits = time_splits(profile);
    verdict_print(out, &findings);
    print_headlines(out, "", profile, splits);
    print_work_totals(out, &profile->totals);
    print_warnings(out, profile);
    time_split_print(out, splits);
    time_splits_free(splits);
    findings_free(&findings);
    summary_print_top_nodes(out, profile, NULL);
    print_collectives(out, profile);
    array_for_each (memory, profile->memory) {
        const struct snapshot *peak = profile_snapshot(profile, memory, SNAPSHOT_PEAK);
        if (peak && peak->allocated && profile_is_main_memory(profile, memory))
            memory_print_holders(out, profile, peak, BY_HOLDER, TOP_HOLDERS);
    }
    memory_print_fatal_failures(out, profile);
}

void summary_print_job(FILE *out, const struct profile *subject, const struct findings *job)
{
    verdict_print(out, job);
    fputc('\n', out);
    ranks_print_table(out, &job->ranks, SHOWN_RANKS);
    ranks_print_caveats(out, &job->ranks);
    fputc('\n', out);
    struct time_split *splits = time_splits(subject);
    print_headlines(out, "", subject, splits);
    print_warnings(out, subject);
    time_split_print(out, splits);
    time_splits_free(splits);
    memory_print_fatal_failures(out, subject);
}
