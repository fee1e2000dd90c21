#include "profile/analysis/findings/library_checks.h"

#include "profile/analysis/findings/phrases.h"
#include "profile/frameworks/signs.h"
#include "profile/model/stacks.h"

enum {
    LEAST_NOTED_PERCENT = 1
};

void refine_library_check(struct description *text)
{
    const struct timed_place *place = &text->finding->place;
    const char *source = ranks_text(text->ranks, place->source);
    struct stack stack = stack_parse(source);
    if (stack.count == stack.has_users_line)
        return;
    text->pattern = "library_check";
    const char *remedy = library_check_remedy(source, ranks_text(text->ranks, place->node));
    const struct stack_frame *frame = &stack.frames[stack.count - 1];
    text->remedy =
        remedy ? text_label("%s", remedy)
               : text_label("The wait is inside a library, in %.*s at %.*s. Look there for a "
                            "setting that turns it off, or call that less often. If it only "
                            "inspects inputs, such as lengths or a mask, pass those on the CPU.",
                            SUBSTRING(frame->function), SUBSTRING(frame->location));
}

struct label library_check_note(const struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    const struct timing *timing = findings->representative;
    const struct timed_place *place = &timing->known_check;
    if (!place->ns || place->ns < timing->mean.wall_ns / 100 * LEAST_NOTED_PERCENT ||
        array_find(finding, findings->all,
                   finding->kind->refine == refine_library_check &&
                       finding->place.source == place->source))
        return (struct label){""};
    return text_label(
        "For %s of %s, %s is idle %s. %s", text_percent(place->ns, timing->mean.wall_ns).text,
        timing_whole(timing),
        device_name(ranks, findings_representative_rank(findings), timing->device).text,
        timed_place_text(ranks, place).text,
        library_check_remedy(ranks_text(ranks, place->source), ranks_text(ranks, place->node)));
}
