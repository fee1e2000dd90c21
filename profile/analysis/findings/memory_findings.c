/* These findings are about memory: it grows with each step, is held twice, or has run out. */
#include "profile/analysis/findings/collector_findings.h"
#include "profile/analysis/findings/findings.h"
#include "profile/analysis/findings/health_findings.h"
#include "profile/analysis/fitting/failure_words.h"
#include "profile/analysis/fitting/planned_memory.h"
#include "profile/analysis/folded_memory.h"
#include "profile/frameworks/framework.h"

#include <inttypes.h>

static struct timed_place place_of_site(const struct detection *detection, int64_t index)
{
    const struct site *site = &detection->profile->sites[index];
    struct time_total place = {.node = site->node, .source = site->source};
    return ranks_place(&detection->findings->ranks, detection->profile, &place, 1);
}

struct growth_details {
    int64_t bytes_per_step; /* of the site that grows fastest */
    const char *doubt;
};

static void detect_growth(const struct detection *detection)
{
    const struct profile *profile = detection->profile;
    array_for_each (memory, profile->memory) {
        struct strings *names = &detection->findings->ranks.strings;
        struct folded_growth *rows =
            profile_is_main_memory(profile, memory) ? folded_growth(profile, memory, names) : NULL;
        if (!rows)
            continue;
        struct finding *finding = findings_put(detection, detection->rank);
        struct growth_details *details = finding->details = must_malloc(sizeof(*details));
        details->doubt = garbage_doubt(profile, &rows->sum);
        details->bytes_per_step = rows->sum.bytes_per_step;
        finding->device = memory->device;
        finding->saving = 0;
        array_for_each (row, rows)
            finding->saving += row->sum.live_bytes;
        finding->whole = memory->peak_allocated;
        finding->place = place_of_site(detection, rows->sum.site);
        finding->place.layers = finding->place.node ? strings_add_text(names, rows->name) : 0;
        finding->steps = rows->sum.last_step - rows->sum.first_step + 1;
        finding->of_steps = profile_step_count(profile);
        arrfree(rows);
    }
}

static void describe_growth(struct description *text)
{
    const struct growth_details *details = text->finding->details;
    struct label growth = text_label("%s holds %s more with each step", text->device.text,
                                     text_bytes(details->bytes_per_step).text);
    text->evidence = text_label("%s, over %" PRId64 " steps.", growth.text, text->finding->steps);
    if (is_worth_saving(text->finding->saving, text->finding->whole))
        text->verdict = text_label("Memory growth: %s.", growth.text);
    text->verdict_goes_on = text->findings->verdict != VERDICT_NONE;
    if (*details->doubt)
        text->remedy = text_label("%s %s", text->remedy.text, details->doubt);
}

static void detect_undonated(const struct detection *detection)
{
    const struct profile *profile = detection->profile;
    array_for_each (peak, profile->snapshots) {
        if (peak->purpose != SNAPSHOT_PEAK || !framework_of(profile)->memory_remedies)
            continue;
        struct undonated_state state = planned_memory_undonated(profile, peak);
        if (!is_worth_saving(state.bytes, peak->allocated))
            continue;
        struct finding *finding = findings_put(detection, detection->rank);
        finding->device = peak->device;
        finding->saving = state.bytes;
        finding->whole = peak->allocated;
        finding->follows_losses = true;
        finding->place = place_of_site(detection, state.site);
    }
}

static void describe_undonated(struct description *text)
{
    text->evidence = text_label("At its peak, %s holds %s of new parameters and optimizer state "
                                "beside the old ones.",
                                text->device.text, text_bytes(text->finding->saving).text);
}

struct failure_details {
    int64_t requested, allocated;
    struct garbage_figures garbage;
    struct label moment, tensor, growth;
    struct label remedy; /* empty unless the cause or the phase has its own */
    struct remedies remedies;
    bool is_elsewhere; /* The finding's place is not that of the request. */
};

/* Says what the ranked remedies do not. */
static struct label remedy_of(const struct profile *profile, const struct snapshot *failure,
                              const struct remedies *remedies)
{
    if (failure->device == HOST_DEVICE)
        return text_label("Keep less on the host, or give the job more memory. `steptape memory` "
                          "shows who held it.");
    if (remedies->cause == CAUSE_FRAGMENTATION && !remedies->count)
        return text_label("Free memory is in small pieces. Set %s.",
                          framework_of(profile)->fragmentation_remedy);
    return failure_advice_text(profile, failure, remedies);
}

static void detect_out_of_memory(const struct detection *detection)
{
    const struct profile *profile = detection->profile;
    const struct snapshot *failure =
        array_find(own, profile->snapshots, own->purpose == SNAPSHOT_FAILURE && own->is_fatal);
    if (!failure)
        return;
    struct finding *finding = findings_put(detection, detection->rank);
    struct failure_details *details = finding->details = must_malloc(sizeof(*details));
    *details = (struct failure_details){.requested = failure->requested,
                                        .allocated = failure->allocated,
                                        .garbage = garbage_at(profile, failure),
                                        .moment = failure_moment_text(profile, failure),
                                        .tensor = shape_text(&failure->request.shape),
                                        .remedies = remedies_of(profile, failure)};
    const struct remedies *remedies = &details->remedies;
    details->remedy = remedy_of(profile, failure, remedies);
    details->growth = failure_growth_text(profile, remedies);
    finding->device = failure->device;
    const struct remedy *best = remedies->count ? remedies->all : NULL;
    /* Where memory grew, the request that happened to fail is not to blame. */
    int64_t site = remedies->gathering_count ? remedies->gatherings->site : failure->site;
    site = best && best->blames_site ? best->site : site;
    site = garbage_caused_failure(&details->garbage) ? details->garbage.site : site;
    finding->place = place_of_site(detection, site);
    details->is_elsewhere = site != failure->site;
}

static void describe_out_of_memory(struct description *text)
{
    const struct failure_details *details = text->finding->details;
    text->verdict = text_label(OUT_OF_MEMORY_ON "%s %s.", text->device.text, details->moment.text);
    struct label tensor = *details->tensor.text
                              ? text_label(", a tensor of %s,", details->tensor.text)
                              : (struct label){""};
    text->evidence = text_label("%s A request for %s%s failed while tensors held %s.%s%s",
                                text->verdict.text, text_bytes(details->requested).text,
                                tensor.text, text_bytes(details->allocated).text,
                                *details->growth.text ? " " : "", details->growth.text);
    if (details->is_elsewhere && *text->place.text)
        text->place = text_label("%s, which took the memory; the request that failed came later",
                                 text->place.text);
    text->remedies = &details->remedies;
    const struct remedy *best = details->remedies.count ? details->remedies.all : NULL;
    if (best)
        text->remedy = text_label("%s%s%s The peak is then %s.", details->remedy.text,
                                  *details->remedy.text ? " " : "", best->action.text,
                                  prediction_text(best->peak).text);
    else if (*details->remedy.text)
        text->remedy = details->remedy;
    describe_garbage_at_failure(text, &details->garbage);
}

const struct finding_kind memory_findings[] = {
    {"growth", "Memory growth", detect_growth, .describe = describe_growth, .saves_memory = true,
     .next_command = "memory",
     .remedy = "Something keeps these tensors alive, often a list of losses or outputs. The place "
               "is where they are made; look for where they go next. Keep .item() or "
               ".detach().cpu() instead. A slice keeps the whole tensor "
               "alive, unless you clone() it."},
    {"undonated_state", "State is not donated", detect_undonated, .describe = describe_undonated,
     .saves_memory = true, .next_command = "memory", .remedy = ""},
    {"out_of_memory", "Out of memory", detect_out_of_memory, .describe = describe_out_of_memory,
     .refine = refine_with_other_processes, .priority = PRIORITY_OUT_OF_MEMORY,
     .next_command = "memory",
     .remedy = "Use a smaller micro-batch with gradient accumulation, activation checkpointing, or "
               "16-bit weights. `steptape memory` shows who held the memory."},
    {0},
};
