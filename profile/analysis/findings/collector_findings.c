/* These findings are about Python's garbage collector: the GPU waits for it, or memory does. */
#include "profile/analysis/findings/collector_findings.h"

#include "profile/analysis/findings/findings.h"
#include "profile/analysis/findings/phrases.h"
#include "profile/analysis/fitting/remedies.h"

#include <inttypes.h>

enum {
    /* Collections that free less of the peak than this, on average, are not needed for memory. */
    NEEDED_PERCENT = 1,
    URGENT_PERCENT = 50,
    /* Collections come up in a step that has at least this fraction of their mean. */
    OCCURRENCE_FRACTION = 4,
};

struct pause_details {
    struct collection_sums sums; /* of the steps that the time split covers */
    int64_t steps;
    int64_t waiting_ns;  /* In a step it waits so long for other ranks' collections. */
    bool is_requested;   /* Most of the idle time is in gc.collect(). */
    int64_t freed_bytes; /* on GPUs, in the whole run; 0 if it is too little to matter */
};

/* A merged row does not say in how many of its steps the collector ran. */
static void add_up_steps(struct finding *finding, const struct detection *detection)
{
    const struct time_split *split = detection->splits;
    const struct usual_step *usual = &detection->timing->usual;
    struct pause_details *details = finding->details;
    struct step_device row;
    array_for_each (step, split->profile->steps) {
        if (time_split_covers(split, step, &row))
            collection_sums_add(&details->sums, &step->collections);
        if (!split->profile->merging.until && usual_step_covers(usual, split, step, &row))
            finding->steps += row.parts[PART_COLLECTOR] > finding->saving / OCCURRENCE_FRACTION;
    }
    finding->of_steps = usual->steps;
    details->steps = split->profile->steps ? split->steps : 0;
    if (!details->steps)
        details->sums = split->profile->collector.all;
}

/* Even a small loss is added, since waiting for the other ranks' collections may make it large. */
static void detect_pauses(const struct detection *detection)
{
    const struct usual_step *usual = &detection->timing->usual;
    const struct time_split *split = detection->splits;
    if (detection->timing->lack || !split->profile->collector.is_recorded)
        return;
    struct finding *finding = findings_put(detection, detection->rank);
    struct pause_details *details = finding->details = must_calloc(1, sizeof(*details));
    finding->device = split->device;
    finding->saving = usual->categories[CATEGORY_COLLECTOR];
    finding->whole = usual->wall_ns;
    add_up_steps(finding, detection);
    const struct time_total *largest =
        usual_place(split, CATEGORY_COLLECTOR, split->steps - usual->steps);
    if (largest)
        finding->place =
            ranks_place(&detection->findings->ranks, split->profile, largest, split->steps);

    const struct collector *collector = &split->profile->collector;
    details->is_requested = detection->rank->requests_collections;
    int64_t collections =
        details->is_requested ? collector->requested_count : collector->all.full_count;
    if (collector->freed_gpu_bytes / MAX(collections, 1) >
        profile_peak_memory(split->profile) / 100 * NEEDED_PERCENT)
        details->freed_bytes = collector->freed_gpu_bytes;
}

/* Waits that compute hides cost nothing. */
static void add_waiting(const struct detection *detection)
{
    const struct findings *findings = detection->findings;
    array_for_each (finding, findings->all) {
        if (finding->kind != detection->kind)
            continue;
        const int64_t *times = findings->timings[finding->process].usual.categories;
        struct pause_details *details = finding->details;
        details->waiting_ns = MIN(findings->ranks.collector_wait_ns, times[CATEGORY_COMMUNICATION]);
        finding->saving += details->waiting_ns;
    }
}

#define FREEZE                                                                                     \
    "gc.freeze() once after set-up, so that collections skip the objects that exist by then."

const char *collector_remedy(bool is_requested, bool has_ranks)
{
    if (is_requested)
        return "Call gc.collect() less often, or not at all. If the job needs it, call " FREEZE;
    if (!has_ranks)
        return "Call " FREEZE;
    return "Call " FREEZE " To have all ranks pause together, also call gc.disable(), and then "
           "gc.collect() in every 100th step.";
}

static struct label remedy_of(const struct description *text)
{
    const struct pause_details *details = text->finding->details;
    if (details->freed_bytes)
        return text_label("Call " FREEZE " Do not just collect less often: collections "
                          "freed %s of GPU memory that reference cycles held.",
                          text_bytes(details->freed_bytes).text);
    /* Freezing does nothing for the young generations, which hold only new objects. */
    if (!details->is_requested && details->sums.full_ns < details->sums.ns / 4)
        return text_label(
            "Most of the time goes to collections of young objects, which run whenever many lists, "
            "tuples or other objects have been made. Make fewer of those in a step, or call "
            "gc.set_threshold(100_000).");
    return text_label("%s", collector_remedy(details->is_requested, arrlen(text->ranks->all) > 1));
}

static void describe_pauses(struct description *text)
{
    const struct finding *finding = text->finding;
    const struct pause_details *details = finding->details;
    const struct collection_sums *sums = &details->sums;
    struct label steps = {""}, full = {""};
    if (details->steps)
        steps = text_label(" in %" PRId64 " steps", details->steps);
    if (sums->full_count)
        full = text_label(" %" PRId64 " of them %s full, and took %s%s.", sums->full_count,
                          sums->full_count == 1 ? "was" : "were",
                          text_time(sums->full_ns / sums->full_count).text,
                          sums->full_count == 1 ? "" : " each");
    text->evidence =
        text_label("%s is idle while Python's garbage collector runs. That took %s%s, for %" PRId64
                   " collection%s.%s",
                   text->device.text, text_time(sums->ns).text, steps.text, sums->count,
                   sums->count == 1 ? "" : "s", full.text);
    int64_t mean_ns = text->timing->mean.categories[CATEGORY_COLLECTOR];
    text->clause = text_label("%s%s", timing_share(text->timing, CATEGORY_COLLECTOR).text,
                              place_if_most(text->ranks, &finding->place, mean_ns).text);
    if (is_worth_saving(details->waiting_ns, finding->whole)) {
        struct short_text share = text_percent(details->waiting_ns, finding->whole);
        text->evidence = text_label("%s Ranks collect in different steps, so each also waits %s a "
                                    "step for the others.",
                                    text->evidence.text, text_time(details->waiting_ns).text);
        text->clause = text_label("%s, and for other ranks' collections for %s", text->clause.text,
                                  share.text);
    }
    text->verdict = text_label("%s: %s %s.", category_words[CATEGORY_COLLECTOR].title,
                               text->device.text, text->clause.text);
    text->remedy = remedy_of(text);
    text->figures[0] = (struct finding_figure){"collections", sums->count};
    text->figures[1] = (struct finding_figure){"collections_ns", sums->ns};
    text->figures[2] = (struct finding_figure){"full_collections", sums->full_count};
    text->figures[3] = (struct finding_figure){"full_collections_ns", sums->full_ns};
    text->figures[4] = (struct finding_figure){"waiting_for_ranks_ns", details->waiting_ns};
}

static const struct snapshot *judged_snapshot(const struct profile *profile,
                                              const struct memory *memory)
{
    const struct snapshot *failure = profile_snapshot(profile, memory, SNAPSHOT_FAILURE);
    return failure && failure->is_fatal ? failure
                                        : profile_snapshot(profile, memory, SNAPSHOT_PEAK);
}

/* Garbage that is most of the peak comes before any loss of time, whose remedy, such as larger
 * batches or fewer collections, could otherwise kill the job. */
static void detect_garbage(const struct detection *detection)
{
    const struct profile *profile = detection->profile;
    array_for_each (memory, profile->memory) {
        struct garbage_figures garbage = garbage_at(profile, judged_snapshot(profile, memory));
        if (!profile_is_main_memory(profile, memory) ||
            !is_worth_saving(garbage.bytes, garbage.of_bytes))
            continue;
        struct finding *finding = findings_put(detection, detection->rank);
        finding->details = memcpy(must_malloc(sizeof(garbage)), &garbage, sizeof(garbage));
        finding->device = memory->device;
        finding->saving = garbage.bytes;
        finding->whole = garbage.of_bytes;
        finding->is_urgent = garbage.bytes >= garbage.of_bytes / 100 * URGENT_PERCENT;
        const struct site *site = &profile->sites[garbage.site];
        finding->place =
            ranks_place(&detection->findings->ranks, profile,
                        &(struct time_total){.node = site->node, .source = site->source}, 1);
    }
}

static void describe_garbage(struct description *text)
{
    const struct garbage_figures *garbage = text->finding->details;
    text->evidence =
        text_label("%s on %s, %s %s", garbage->requested_bytes ? "At the failure" : "At the peak",
                   text->device.text, garbage_sentence(garbage).text, garbage_proof(garbage).text);
    text->verdict = text_label("Uncollected garbage: %s of the peak on %s is %stensors that only "
                               "Python's collector frees.",
                               text_percent(garbage->bytes, garbage->of_bytes).text,
                               text->device.text, garbage->suspected_bytes ? "probably " : "");
    text->verdict_goes_on = text->findings->verdict != VERDICT_NONE;
    text->figures[0] = (struct finding_figure){"collected_bytes", garbage->collected_bytes};
    text->figures[1] = (struct finding_figure){"suspected_bytes", garbage->suspected_bytes};
}

void describe_garbage_at_failure(struct description *text, const struct garbage_figures *garbage)
{
    if (!garbage_caused_failure(garbage))
        return;
    struct label sentence = garbage_sentence(garbage);
    text->verdict = text_label("%s %s", text->verdict.text, sentence.text);
    text->evidence = text_label("%s %s", text->evidence.text, sentence.text);
    if (!text->remedies->ends_growth)
        text->remedy = text_label("%s", garbage_remedy);
}

const struct finding_kind collector_findings[] = {
    {"python_gc", "Python's garbage collector", detect_pauses, add_waiting, describe_pauses,
     .bound = "python_gc", .next_command = "steps", .remedy = "Call " FREEZE},
    {"uncollected_garbage", "Uncollected garbage", detect_garbage, .describe = describe_garbage,
     .saves_memory = true, .next_command = "memory", .remedy = garbage_remedy},
    {0},
};
