#include "profile/analysis/findings/moments.h"

#include "profile/analysis/device_fault.h"
#include "profile/frameworks/signs.h"

struct search {
    const struct profile *profile;
    const struct finding *finding;
    const char *node; /* the name of the finding's place; it may be empty */
    enum time_category category;
    const struct usual_step *usual; /* The steps that it leaves out are no part of a finding. */
};

/* It is the best moment of one step, and how much of the finding the whole step has. */
struct candidate {
    struct moment moment;
    int64_t score, amount;
};

static bool is_the_place(const struct search *search, int64_t node)
{
    return node != NONE && *search->node &&
           strcmp(profile_node_name(search->profile, node), search->node) == 0;
}

static bool is_on_the_device(const struct search *search, int64_t device)
{
    return search->finding->device == NONE || search->finding->device == device;
}

static void offer(struct candidate *best, struct moment moment, int64_t score)
{
    if (!best->moment.step || score > best->score) {
        best->moment = moment;
        best->score = score;
    }
}

/* A stretch at the finding's own place beats one elsewhere that is several times as long. */
static struct candidate longest_loss(const struct search *search, const struct detail *step)
{
    struct candidate best = {0};
    array_for_each (lost, step->lost) {
        if (lost->category != search->category || !is_on_the_device(search, lost->device))
            continue;
        int64_t ns = lost->end - lost->start;
        offer(&best, (struct moment){step, MOMENT_LOST_TIME, lost->start, lost->end},
              is_the_place(search, lost->node) ? ns : ns / 4);
        best.amount += ns;
    }
    return best;
}

static struct candidate longest_work(const struct search *search, const struct detail *step)
{
    struct candidate best = {0};
    unsigned signs = search->finding->kind->kernel_signs;
    array_for_each (work, step->work) {
        if (!is_the_place(search, detail_exec(step, work->exec)->node))
            continue;
        bool is_to_blame =
            !signs || signs & signs_of_kernel(profile_text(search->profile, work->name));
        offer(&best, (struct moment){step, MOMENT_WORK, work->start, work->end},
              is_to_blame ? work->end - work->start : 0);
        best.amount += work->end - work->start;
    }
    return best;
}

static struct candidate longest_op(const struct search *search, const struct detail *step)
{
    struct candidate best = {0};
    array_for_each (span, step->spans) {
        if (!is_the_place(search, detail_exec(step, span->exec)->node))
            continue;
        offer(&best, (struct moment){step, MOMENT_OP, span->start, span->end},
              span->end - span->start);
        best.amount += span->end - span->start;
    }
    return best;
}

static struct candidate largest_allocation(const struct search *search, const struct detail *step)
{
    struct candidate best = {0};
    array_for_each (block, step->blocks) {
        if (block->bytes <= 0 || !is_on_the_device(search, block->device) ||
            !is_the_place(search, block->node))
            continue;
        offer(&best, (struct moment){step, MOMENT_ALLOCATION, block->time, block->time},
              block->is_persistent ? block->bytes : 0);
        best.amount += block->bytes;
    }
    return best;
}

/* The typical step serves if it has at least `enough`. Step 0 has the set-up, which is no finding.
 */
static struct moment search_steps(const struct search *search, int64_t enough,
                                  struct candidate (*find)(const struct search *search,
                                                           const struct detail *step))
{
    const struct profile *profile = search->profile;
    const struct detail *typical = profile_kept_for(profile, KEEP_TYPICAL);
    struct candidate best = typical ? find(search, typical) : (struct candidate){0};
    if (best.moment.step && best.amount >= enough)
        return best.moment;
    array_for_each (kept, profile->kept) {
        const struct step *step = profile_step_of(profile, kept);
        if (!step || !profile_is_timed(profile, step) || step_pauses(profile, step) ||
            step->number == search->usual->stalled_step ||
            step->number <= search->usual->last_warm_up_step)
            continue;
        struct candidate next = find(search, kept);
        best = next.amount > best.amount ? next : best;
    }
    return best.moment;
}

static struct moment instant(const struct profile *profile, enum moment_kind kind, int64_t time)
{
    return (struct moment){profile_kept_at(profile, time), kind, time, time};
}

static struct moment moment_of_suspects(const struct profile *profile)
{
    struct strings texts = {0};
    struct device_fault *fault = device_fault_of(profile, &texts);
    const struct named_suspect *culprit = fault ? device_fault_culprit(fault) : NULL;
    struct moment moment = {0};
    if (culprit) {
        moment = instant(profile, MOMENT_SUSPECT, culprit->row.last_launched_at);
    } else if (fault && profile->suspects) {
        int64_t first = INT64_MAX, last = INT64_MIN;
        array_for_each (suspect, profile->suspects) {
            first = MIN(first, suspect->last_launched_at);
            last = MAX(last, suspect->last_launched_at);
        }
        moment = instant(profile, MOMENT_SUSPECTS, last);
        moment.start = moment.step ? MAX(first, moment.step->header.start) : 0;
    }
    free(fault);
    strings_free(&texts);
    return moment;
}

static struct moment moment_of_death(const struct profile *profile, const struct finding *finding)
{
    const struct snapshot *failure =
        array_find(own, profile->snapshots, own->purpose == SNAPSHOT_FAILURE && own->is_fatal);
    if (failure && finding->kind->priority == PRIORITY_OUT_OF_MEMORY)
        return instant(profile, MOMENT_FAILED_REQUEST, failure->time);
    struct moment suspects = moment_of_suspects(profile);
    if (suspects.step)
        return suspects;
    const struct detail *last = arrlen(profile->kept) ? &arrlast(profile->kept) : NULL;
    if (!last)
        return (struct moment){0};
    /* Python takes long to exit after an exception, and nothing of that is the cause. */
    int64_t end = last->header.start;
    array_for_each (span, last->spans)
        end = MAX(end, span->end);
    if (profile->process.exception && arrlen(last->spans))
        return (struct moment){last, MOMENT_LAST_OP, end, end};
    end = profile_seen_until(profile, last);
    return (struct moment){last, MOMENT_END, end, end};
}

static enum time_category category_of(const struct finding *finding)
{
    const struct timed_place *place = &finding->place;
    enum time_category category = finding->category ?: finding->kind->category;
    return category || place->part >= PART_COUNT ? category : time_category_of(place->part, 0);
}

struct moment finding_moment(const struct findings *findings, const struct finding *finding,
                             const struct profile *profile)
{
    if (finding_stops_job(finding))
        return moment_of_death(profile, finding);
    struct search search = {profile, finding, ranks_text(&findings->ranks, finding->place.node),
                            category_of(finding), &findings->timings[finding->process].usual};
    struct moment moment = {0};
    if (finding->kind->saves_memory)
        moment = search_steps(&search, 0, largest_allocation);
    else if (finding->kind->saves_compute || !search.category)
        moment = search_steps(&search, 0, longest_work);
    else if (search.category != CATEGORY_LAUNCHES)
        moment = search_steps(&search, finding->saving / 2, longest_loss);
    /* Short gaps are a matter of the whole step, and no single op is to blame. */
    if (!moment.step && search.category != CATEGORY_LAUNCHES)
        moment = search_steps(&search, 0, longest_op);
    if (moment.step)
        return moment;
    const struct detail *whole =
        profile_kept_for(profile, finding->kind->saves_memory ? KEEP_PEAK_MEMORY : KEEP_TYPICAL);
    return whole ? (struct moment){whole, MOMENT_STEP, whole->header.start, whole->header.end}
                 : moment;
}
