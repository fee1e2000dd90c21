#include "profile/reduce/steps/step_ranges.h"

enum {
    /* A range that has this many later ones is not looked for when a span ends. */
    MAX_OVERLAPPING = 8
};

static void end_range(struct step_ranges *ranges, const struct tape_record *record)
{
    int64_t count = arrlen(ranges->held);
    for (int64_t i = MAX(count - MAX_OVERLAPPING, 0); i < count; i++) {
        if (ranges->held[i].id == record->span_end.id && ranges->held[i].end == INT64_MAX)
            ranges->held[i].end = record->time;
    }
}

void step_ranges_watch(struct step_ranges *ranges, const struct tape_record *record)
{
    const struct tape_span_begin *span = &record->span_begin;
    if (record->kind == TAPE_SPAN_BEGIN && span->kind == TAPE_SPAN_STEP) {
        arrput(ranges->held, ((struct step_range){.id = span->id,
                                                  .sequence = span->sequence,
                                                  .start = record->time,
                                                  .end = INT64_MAX}));
        ranges->content_before = ranges->last_content;
        ranges->last_content = HOLDS_NOTHING;
    } else if (record->kind == TAPE_SPAN_END) {
        end_range(ranges, record);
    } else if (record->kind == TAPE_GAP && !record->thread && step_ranges_are_open(ranges)) {
        arrlast(ranges->held).is_lost = true;
    }
}

void step_ranges_note(struct step_ranges *ranges, enum range_content content)
{
    if (step_ranges_are_open(ranges))
        ranges->last_content = MAX(ranges->last_content, content);
}

bool step_ranges_end_with_remnant(const struct step_ranges *ranges)
{
    return ranges->last_content < ranges->content_before;
}

bool step_ranges_miss(const struct step_ranges *ranges, const int64_t *ends)
{
    const struct step_range *held = ranges->held;
    int64_t inside = 0;
    array_for_each (end, ends) {
        int64_t begun = bisect(i, arrlen(held), held[i].start <= *end);
        inside += begun && *end <= held[begun - 1].end;
    }
    int64_t outside = arrlen(ends) - inside;
    return inside && outside && (outside >= inside || inside <= arrlen(held));
}
