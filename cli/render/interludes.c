#include "cli/render/interludes.h"

#include "cli/render/text.h"

#include <inttypes.h>

const char *interlude_name(const struct step *interlude)
{
    return interlude->interlude == INTERLUDE_SAVE ? "save" : "evaluation";
}

static struct short_text total(const struct profile *profile, enum interlude_kind kind,
                               const char *noun)
{
    int64_t count = 0, wall = 0;
    array_for_each (interlude, profile->interludes) {
        if (interlude->interlude == kind) {
            count++;
            wall += interlude->end - interlude->start;
        }
    }
    struct short_text text = {""};
    if (count)
        snprintf(text.text, sizeof(text.text), "%" PRId64 " %s%s (%.12s)", count, noun,
                 count == 1 ? "" : "s", text_time(wall).text);
    return text;
}

void interludes_print(FILE *out, const struct profile *profile)
{
    struct short_text evaluations = total(profile, INTERLUDE_EVALUATION, "evaluation");
    struct short_text saves = total(profile, INTERLUDE_SAVE, "checkpoint save");
    if (arrlen(profile->interludes))
        text_line(out, "set apart from steps: %s%s%s", evaluations.text,
                  *evaluations.text && *saves.text ? ", " : "", saves.text);
}

const struct step **interludes_among_steps(const struct profile *profile)
{
    const struct step **rows = NULL;
    int64_t next = 0;
    array_for_each (step, profile->steps) {
        arrput(rows, step);
        while (next < arrlen(profile->interludes) &&
               profile->interludes[next].number <= step->number)
            arrput(rows, &profile->interludes[next++]);
    }
    return rows;
}
