/* These findings are recurring losses of time on a process's busiest GPU. There is one for each
 * category of time that has a remedy, and its saving is that category's time in the usual step. */
#include "profile/analysis/findings/compiler_findings.h"
#include "profile/analysis/findings/findings.h"
#include "profile/analysis/findings/launch_gaps.h"
#include "profile/analysis/findings/library_checks.h"
#include "profile/analysis/findings/phrases.h"
#include "profile/analysis/findings/python_causes.h"
#include "profile/analysis/folded_places.h"
#include "profile/frameworks/names.h"
#include "profile/frameworks/signs.h"
#include "profile/model/own_cost.h"

#include <inttypes.h>

enum {
    /* A loss comes up in a step that has at least this fraction of its mean. */
    OCCURRENCE_FRACTION = 4,
    MOST_PLACES = 16,
};

/* The details of a finding here. Amounts are of a mean step. */
struct loss_details {
    int64_t places;
    /* Only a kind that is corrected once the ranks have been compared has more than the first. */
    struct timed_place largest[MOST_PLACES];
    bool is_in_compiled_code;
    struct launch_gaps gaps;
    int64_t host_input_ns;
    /* What recording ops has added to the steps of the split, and their time. It is NONE if it was
     * not measured and most of them have ops. */
    int64_t own_cost_ns, split_ns;
    struct timed_place behind; /* This is long host work that a synchronisation left uncovered. */
    struct python_causes python;
};

static int64_t merged_steps_over(const struct time_split *split, enum time_category category,
                                 int64_t ns)
{
    struct sample *samples = time_split_bins(split, BIN_CATEGORIES + category);
    int64_t count = 0;
    array_for_each (sample, samples)
        count += sample->value > ns ? sample->count : 0;
    arrfree(samples);
    return count;
}

static void measure_steps(struct finding *finding, const struct time_split *split,
                          const struct usual_step *usual)
{
    enum time_category category = finding->kind->category;
    int64_t least_ns = finding->saving / OCCURRENCE_FRACTION;
    finding->steps = merged_steps_over(split, category, least_ns);
    finding->of_steps = usual->steps;
    struct step_device row;
    array_for_each (step, split->profile->steps) {
        if (usual_step_covers(usual, split, step, &row))
            finding->steps += !step->merged_count && row.categories[category] > least_ns;
    }
}

static void find_place(struct finding *finding, const struct detection *detection)
{
    const struct usual_step *usual = &detection->timing->usual;
    struct loss_details *details = finding->details;
    struct ranks *ranks = &detection->findings->ranks;
    struct time_split split = *detection->splits;
    split.places = usual_places(usual, &split);
    struct folded_place *places =
        folded_places(&split, finding->kind->category, split.steps - usual->steps, MOST_PLACES);
    for (int64_t i = 0; i < arrlen(places) && (!i || finding->kind->detect_in_job); i++) {
        details->largest[i] = ranks_place(ranks, split.profile, &places[i].total, split.steps);
        details->largest[i].layers = strings_add_text(&ranks->strings, places[i].name.text);
    }
    const struct time_total *largest = &places->total;
    finding->place = *details->largest;
    details->places = places->of_places;
    details->is_in_compiled_code = signs_of_node(split.profile, largest->node) &
                                   (SIGN_COMPILED_FUNCTION | SIGN_COMPILED_GRAPH);
    struct time_total behind = {.part = largest->behind.part,
                                .node = largest->behind.node,
                                .source = largest->behind.source};
    if (largest->behind_ns > largest->ns / 2)
        details->behind = ranks_place(ranks, split.profile, &behind, 1);
    arrfree(places);
    arrfree(split.places);
}

static int64_t own_cost_in(const struct time_split *split)
{
    if (!profile_input(split->profile)->has_own_cost || !time_split_has_class(split, CLASS_STEADY))
        return 0;
    int64_t each_ns = own_cost_of(split->profile).per_step_ns;
    if (each_ns == NONE)
        return split->node_steps > split->steps / 2 && split->profile->process.framework ? NONE : 0;
    return (int64_t)MIN((__int128)each_ns * split->node_steps, split->wall_ns);
}

static void detect_loss(const struct detection *detection)
{
    enum time_category category = detection->kind->category;
    const struct usual_step *usual = &detection->timing->usual;
    const struct time_split *split = detection->splits;
    if (detection->timing->lack || !is_worth_saving(usual->categories[category], usual->wall_ns) ||
        !time_split_place(split, category))
        return;
    struct launch_gaps gaps = {0};
    if (category == CATEGORY_LAUNCHES || category == CATEGORY_HOST)
        gaps = launch_gaps_of(split, usual);
    gaps.has_unfused_optimizer &= !detection->timing->tells_of_optimizer;
    if (category == CATEGORY_LAUNCHES && !launch_gaps_are_a_finding(&gaps, usual))
        return;
    struct finding *finding = findings_put(detection, detection->rank);
    struct loss_details *details = finding->details = must_calloc(1, sizeof(*details));
    finding->device = split->device;
    finding->saving = usual->categories[category];
    finding->whole = usual->wall_ns;
    measure_steps(finding, split, usual);
    details->own_cost_ns = category == CATEGORY_LAUNCHES ? own_cost_in(split) : 0;
    details->split_ns = split->wall_ns;
    details->gaps = gaps;
    details->host_input_ns = MAX(split->host_input_ns, 0) / split->steps;
    details->python = python_causes_of(detection, finding);
    find_place(finding, detection);
}

static void detect_turns(const struct detection *detection)
{
    if (detection->timing->gpus_take_turns)
        detect_loss(detection);
}

/* Waiting for other ranks is not the network's fault, and has findings of its own. */
static void discount_waiting(const struct detection *detection)
{
    array_for_each (finding, detection->findings->all) {
        const struct rank *rank = findings_rank(detection->findings, finding->process);
        if (finding->kind != detection->kind || !rank->matched)
            continue;
        finding->saving -= rank_means_of(rank).waiting_ns;
        struct timed_place *places = ((struct loss_details *)finding->details)->largest;
        ranks_discount_waiting(&detection->findings->ranks, rank, places, MOST_PLACES);
        finding->place = *places;
        for (int i = 1; i < MOST_PLACES; i++)
            finding->place = places[i].ns > finding->place.ns ? places[i] : finding->place;
    }
}

static void describe_loss(struct description *text)
{
    const struct finding *finding = text->finding;
    const struct loss_details *details = finding->details;
    enum time_category category = finding->kind->category;
    text->evidence = text_label("%s %s%s.", text->device.text, finding->kind->symptom,
                                finding_frequency(text).text);
    if (*text->place.text && details->places != 1 && finding->place.ns <= finding->saving)
        text->place = text_label("%s (%s, the largest of %" PRId64 " places)", text->place.text,
                                 text_time(finding->place.ns).text, details->places);
    int64_t mean_ns = text->timing->mean.categories[category];
    text->clause = text_label("%s%s", timing_share(text->timing, category).text,
                              place_if_most(text->ranks, &finding->place, mean_ns).text);
    text->verdict = text_label("%s: %s %s.", category_words[category].title, text->device.text,
                               text->clause.text);
}

static void describe_communication(struct description *text)
{
    const struct bandwidth *bandwidth =
        &findings_rank(text->findings, text->finding->process)->bandwidth;
    describe_loss(text);
    text->evidence = text_label("%s%s", text->evidence.text, bandwidth_sentence(bandwidth).text);
    text->figures[0] =
        (struct finding_figure){"bus_bytes_per_second", bandwidth->bus_bytes_per_second};
}

static void describe_input(struct description *text)
{
    const struct loss_details *details = text->finding->details;
    const struct mean_step *mean = &text->timing->mean;
    describe_loss(text);
    if (details->host_input_ns && text->finding->steps == text->finding->of_steps)
        text->evidence = text_label(
            "Fetching batches takes %s of the wall time, and %s of the time that %s is idle.",
            text_percent(details->host_input_ns, mean->wall_ns).text,
            text_percent(mean->categories[CATEGORY_INPUT], mean->wall_ns - mean->busy_ns).text,
            text->device.text);
    text->remedy = text_label("Load ahead in more workers (%s), or make each sample cheaper.",
                              text->timing->framework->workers_settings);
    python_causes_describe(&details->python, text);
}

static void describe_host(struct description *text)
{
    const struct loss_details *details = text->finding->details;
    describe_loss(text);
    /* That code prepares the replays, and is not the user's to change. */
    if (details->gaps.is_mostly_graphs && details->is_in_compiled_code)
        text->remedy = launch_gaps_around_graphs_remedy(&details->gaps);
    python_causes_describe(&details->python, text);
}

/* A transfer to the GPU waits in a synchronisation after its copy. One to the host's pageable
 * memory waits in the copy itself. */
static bool waits_for_copy_to_gpu(const struct description *text)
{
    const struct timed_place *place = &text->finding->place;
    return name_text_has(basename(ranks_text(text->ranks, place->node)), NAME_TRANSFER) &&
           name_text_has(ranks_text(text->ranks, place->call), NAME_SYNCHRONIZE);
}

static void describe_synchronisation(struct description *text)
{
    const struct loss_details *details = text->finding->details;
    const char *copying =
        waits_for_copy_to_gpu(text) ? text->timing->framework->async_copy_advice : NULL;
    const char *advice = copying ?: "keep values on the GPU and read them every few steps";
    describe_loss(text);
    text->remedy =
        copying
            ? text_label("The host waits for a blocking copy to the GPU. To let it run ahead, %s.",
                         copying)
            : text_label("Keep values on the GPU and read them every few steps, so that the host "
                         "can run ahead.");
    python_causes_describe(&details->python, text);
    if (details->python.count)
        text->remedy = text_label("%s Or %s, so that Python runs while the GPU computes.",
                                  text->remedy.text, advice);
    if (!details->behind.part || details->python.count)
        return;
    text->evidence =
        text_label("%s %s%s, mostly during slow host code %s; speeding that up would save as much.",
                   text->device.text, text->finding->kind->symptom, finding_frequency(text).text,
                   timed_place_text(text->ranks, &details->behind).text);
    text->remedy = text_label(
        "Make that host code faster. Or %s, so that it runs while the GPU computes.", advice);
}

static void describe_launches(struct description *text)
{
    const struct loss_details *details = text->finding->details;
    const struct launch_gaps *gaps = &details->gaps;
    describe_loss(text);
    text->evidence = text_label(
        "%s %s between %" PRId64 " kernels and copies, which last %s on average%s.%s",
        text->device.text, text->finding->kind->symptom, gaps->kernels,
        text_time(gaps->kernel_ns).text,
        text->finding->steps == text->finding->of_steps ? "" : finding_frequency(text).text,
        launch_gaps_graphs_text(gaps).text);
    if (details->own_cost_ns == NONE)
        text->evidence =
            text_label("%s Recording ops slows the host, so the gaps are shorter without steptape.",
                       text->evidence.text);
    else if (is_worth_saving(details->own_cost_ns, details->split_ns))
        text->evidence = text_label(
            "%s Recording takes about %s of a step, so the gaps are shorter without steptape.",
            text->evidence.text, text_percent(details->own_cost_ns, details->split_ns).text);
    text->remedy = launch_gaps_remedy(gaps);
}

const struct finding_kind time_findings[] = {
    {"exposed_communication", "Exposed communication", detect_loss, discount_waiting,
     describe_communication, .category = CATEGORY_COMMUNICATION, .next_command = "path",
     .symptom = "computes nothing during collectives",
     .remedy = "Overlap communication with compute (bucket sizes, prefetching), send less (16-bit "
               "gradients), "
               "or accumulate under no_sync()."},
    {"exposed_copies", "Exposed copies", detect_loss, .describe = describe_loss,
     .category = CATEGORY_COPIES, .next_command = "path",
     .symptom = "computes nothing during copies",
     .remedy = "Copy less, or copy on a separate stream so that compute overlaps the copies."},
    {"pageable_copies", "Pageable copies", detect_loss, .describe = describe_loss,
     .category = CATEGORY_PAGEABLE, .next_command = "path",
     .symptom = "computes nothing during copies from or to pageable memory",
     .remedy = "Pin the host memory (pin_memory=True), and copy with non_blocking=True, ideally on "
               "a separate stream."},
    {"input_bound", "Input-bound", detect_loss, .describe = describe_input,
     .category = CATEGORY_INPUT, .next_command = "path",
     .symptom = "is idle while the host fetches a batch", .remedy = ""},
    {"synchronisation", "Synchronisation in the loop", detect_loss,
     .describe = describe_synchronisation, .refine = refine_library_check,
     .category = CATEGORY_SYNC, .next_command = "path",
     .symptom = "is idle after the host has waited for it, because no work is queued",
     .remedy = ""},
    {"launch_bound", "Launch-bound", detect_loss, .describe = describe_launches,
     .category = CATEGORY_LAUNCHES, .next_command = "path", .symptom = "is idle in short gaps",
     .remedy = ""},
    {"host_bound", "Slow host code", detect_loss, .describe = describe_host,
     .category = CATEGORY_HOST, .next_command = "path",
     .symptom = "is idle during long stretches of host work",
     .remedy = "Make that code faster, run it less often, or move it to another thread."},
    {"allocator_churn", "Allocator churn", detect_loss, .describe = describe_loss,
     .category = CATEGORY_ALLOCATOR, .next_command = "path",
     .symptom = "is idle while the driver allocates and frees memory",
     .remedy = "Do not call empty_cache() or pin new host memory in the loop; if sizes vary, try "
               "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
    {"recompilation", "Recompilation", detect_loss, .describe = describe_loss,
     .refine = refine_recompilation, .category = CATEGORY_COMPILATION, .next_command = "path",
     .symptom = "is idle while the compiler works",
     .remedy = "TORCH_LOGS=recompiles says why. Pad to fixed shapes or mark them dynamic, and pass "
               "changing numbers as tensors."},
    {"gpus_take_turns", "GPUs take turns", detect_turns, .describe = describe_loss,
     .category = CATEGORY_OTHER_STREAM, .next_command = "path",
     .symptom = "waits for about as long as the job's other GPUs compute",
     .remedy = "Split each batch into micro-batches so that the GPUs overlap (pipeline "
               "parallelism), or shard the model with FSDP."},
    {0},
};
