#include "profile/analysis/findings/claims.h"

#include "profile/analysis/findings/phrases.h"

#include <inttypes.h>

/* Places are sums over all steps, and the usual step leaves some out. So a claim gets that share of
 * a category's usual time which its places have of all those that recur. */
static int64_t usual_share(int64_t usual_ns, int64_t claimed_ns, int64_t recurring_ns)
{
    return recurring_ns > 0 ? (int64_t)((__int128)usual_ns * claimed_ns / recurring_ns) : 0;
}

struct finding *claim_places(const struct detection *detection, claim_test *test,
                             const void *context, int64_t compute_ns)
{
    struct time_split *split = detection->splits;
    struct usual_step *usual = &detection->timing->usual;
    int64_t claimed[CATEGORY_COUNT] = {0}, recurring[CATEGORY_COUNT] = {0}, steps = 0;
    struct claim claim = {.categories[CATEGORY_COMPUTE] =
                              MIN(compute_ns, usual->categories[CATEGORY_COMPUTE])};
    struct time_total *rest = NULL;
    const struct time_total *largest = NULL;
    array_for_each (place, split->places) {
        enum time_category category = time_category_of(place->part, place->reason);
        bool recurs = category != CATEGORY_COMPUTE && place->steps > split->steps - usual->steps;
        recurring[category] += recurs ? place->ns : 0;
        if (!recurs || !test(&(struct candidate){split->profile, place, category,
                                                 signs_of_node(split->profile, place->node)},
                             context)) {
            arrput(rest, *place);
            continue;
        }
        claimed[category] += place->ns;
        claim.places++;
        claim.each_ns += place->ns;
        steps = MAX(steps, place->steps);
        largest = largest ?: place;
    }
    claim.each_ns /= MAX(steps, 1);
    int64_t saving = 0;
    for (int category = 0; category < CATEGORY_COUNT; category++)
        saving += claim.categories[category] +=
            usual_share(usual->categories[category], claimed[category], recurring[category]);
    if (!is_worth_saving(saving, usual->wall_ns)) {
        arrfree(rest);
        return NULL;
    }

    struct finding *finding = findings_put(detection, detection->rank);
    finding->device = split->device;
    finding->saving = saving;
    finding->whole = usual->wall_ns;
    finding->steps = claim.categories[CATEGORY_COMPUTE] ? usual->steps : MIN(steps, usual->steps);
    finding->of_steps = usual->steps;
    finding->category = largest ? largest_loss(claim.categories) : detection->kind->category;
    if (largest)
        finding->place =
            ranks_place(&detection->findings->ranks, split->profile, largest, split->steps);
    finding->details = memcpy(must_malloc(sizeof(claim)), &claim, sizeof(claim));
    arrfree(split->places);
    split->places = rest;
    for (int category = 0; category < CATEGORY_COUNT; category++) {
        usual->categories[category] -= claim.categories[category];
        usual->claimed[category] += claim.categories[category];
    }
    return finding;
}

const struct node_figures *recurring_op(const struct detection *detection, unsigned signs)
{
    const struct time_split *split = detection->splits;
    if (detection->timing->lack)
        return NULL;
    return array_find(row, split->profile->node_totals,
                      row->step_class == split->node_class && row->execs > split->node_steps / 2 &&
                          (signs_of_node(split->profile, row->node) & signs) == signs);
}

void describe_claim(struct description *text)
{
    const struct finding *finding = text->finding;
    const struct finding_kind *kind = finding->kind;
    const struct claim *claim = finding->details;
    /* A verdict gives a share that the table under it has too. */
    text->clause =
        text_label("%s. %s", timing_share(text->timing, finding->category).text, kind->title);
    text->verdict = text_label("%s: %s %s.", category_words[finding->category].title,
                               text->device.text, text->clause.text);
    text->evidence =
        text_label("%s %s%s.", text->device.text, kind->symptom, finding_frequency(text).text);
    if (*text->place.text && claim->places > 1 && finding->place.ns <= finding->saving)
        text->place = text_label("%s (%s, the largest of %" PRId64 " places)", text->place.text,
                                 text_time(finding->place.ns).text, claim->places);
}
