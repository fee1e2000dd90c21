#include "cli/export/timeline_samples.h"

#include "profile/analysis/time_words.h"

#include <inttypes.h>

/* This is a function's call, as far as samples that follow each other show it. */
struct frame_run {
    struct stack_frame frame;
    int64_t start, end;
    const struct python_sample *line; /* If this is not NULL, the run is that sample's last line. */
};

static bool are_equal(struct substring a, struct substring b)
{
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

/* A library's wrappers would make the track dozens of rows high. It has the outermost frame, the
 * innermost function and its callee, and a line's arguments have the whole stack. */
static struct stack ends_of(struct stack stack)
{
    int last = stack.count && stack.frames[stack.count - 1].is_callee ? 2 : 1;
    if (stack.count > 1 + last) {
        memmove(&stack.frames[1], &stack.frames[stack.count - last], last * sizeof(*stack.frames));
        stack.count = 1 + last;
    }
    return stack;
}

/* Returns the runs by start, with each caller before its callees. */
static struct frame_run *runs_of(const struct profile *profile, const struct detail *step,
                                 int64_t thread)
{
    struct frame_run *runs = NULL;
    int64_t *open = NULL; /* the runs of the last sample's frames, outermost first */
    array_for_each (sample, step->samples) {
        if (sample->thread != thread)
            continue;
        struct stack stack = ends_of(stack_parse(profile_text(profile, sample->source)));
        int depth = 0;
        for (; depth < arrlen(open) && depth < stack.count; depth++) {
            struct frame_run *run = &runs[open[depth]];
            if (run->end != sample->start ||
                !are_equal(run->frame.file, stack.frames[depth].file) ||
                !are_equal(run->frame.function, stack.frames[depth].function))
                break;
            run->end = sample->end;
        }
        arrsetlen(open, (size_t)depth);
        for (; depth < stack.count; depth++) {
            arrput(open, arrlen(runs));
            arrput(runs,
                   ((struct frame_run){stack.frames[depth], sample->start, .end = sample->end}));
        }
        if (stack.count > 0)
            arrput(runs, ((struct frame_run){stack.frames[stack.count - 1], sample->start,
                                             sample->end, sample}));
    }
    arrfree(open);
    return runs;
}

void timeline_draw_samples(struct canvas *canvas, struct track *track,
                           const struct profile *profile, const struct detail *step, int64_t thread)
{
    struct frame_run *runs = runs_of(profile, step, thread);
    array_for_each (run, runs) {
        const struct stack_frame *frame = &run->frame;
        struct label file = text_label("%.*s", SUBSTRING(frame->file));
        struct label name =
            text_label("%.*s (%s)", SUBSTRING(frame->function), basename(file.text));
        cJSON *args = cJSON_CreateObject();
        cJSON_AddStringToObject(args, "file", file.text);
        if (run->line) {
            const char *doing = activity_words[run->line->activity].doing;
            name = text_label("line %" PRId64 ", %s", frame->line, doing);
            cJSON_AddStringToObject(
                args, "stack", stack_whole_text(profile_text(profile, run->line->source)).text);
        }
        canvas_slice(canvas, track, "python_sample", name.text, run->start, run->end, args);
    }
    arrfree(runs);
}
