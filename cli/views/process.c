#include "cli/views/process.h"

#include "cli/views/efficiency.h"
#include "profile/analysis/time_words.h"

#include <inttypes.h>

enum {
    SHOWN_PAUSES = 3
};

static const struct column step_time_columns[] = {
    {"median_step_ns", NULL, UNIT_TIME, MEMBER(run_times, median_ns)},
    {"exact_median", NULL, UNIT_FLAG, MEMBER(run_times, has_exact_median)},
    {"mean_step_ns", NULL, UNIT_TIME, MEMBER(run_times, mean_ns)},
    {"slowest_step_ns", NULL, UNIT_TIME, MEMBER(run_times, slowest_ns)},
    {"slowest_step", NULL, UNIT_COUNT, MEMBER(run_times, slowest_step)},
    {"step_count", NULL, UNIT_COUNT, MEMBER(run_times, steps)},
    {"timed_steps", NULL, UNIT_COUNT, MEMBER(run_times, timed_steps)},
    {0},
};

const struct column process_columns[] = {
    {NULL, NULL, GROUP(process_figures, run, step_time_columns), .data = ONLY_IN_JSON},
    {"efficiency", NULL, GROUP(process_figures, efficiency, efficiency_columns)},
    {0},
};

static const struct {
    const char *key, *label;
} phases[PHASE_COUNT] = {
    [PHASE_SET_UP] = {"set_up_ns", "set-up"},
    [PHASE_STEPS] = {"steps_ns", "steps"},
    [PHASE_EVALUATIONS] = {"evaluations_ns", "evaluations"},
    [PHASE_SAVES] = {"saves_ns", "saves"},
    [PHASE_PAUSES] = {"pauses_ns", "pauses"},
    [PHASE_UNRECORDED] = {"unrecorded_ns", "not recorded"},
    [PHASE_AFTER_STEPS] = {"after_steps_ns", "after the last step"},
};

static const struct {
    const char *key, *phrase;
} rules[] = {
    {"unknown", "an unknown rule"},
    [RULE_MARKS] = {"marks", "steptape_step()"},
    [RULE_PROFILER_STEP] = {"profiler_step", "ProfilerStep ranges"},
    [RULE_OPTIMIZER] = {"optimizer", "optimizer steps"},
    [RULE_REPEATS] = {"repeats", "a repeating range or graph launch"},
    [RULE_WINDOWS] = {"windows", "1 s windows, since nothing marks steps"},
    [RULE_MARKER] = {"marker", "the step marker "}, /* The marker follows. */
    [RULE_LOADER] = {"loader", "a DataLoader's batches"},
    [RULE_MODEL_CALLS] = {"model_calls", "calls of the model"},
    [RULE_TRAINING_CALLS] = {"training_calls", "calls of a function that trains"},
    [RULE_GRAPH_CALLS] = {"graph_calls", "calls of a compiled function"},
};

/* A later version may have rules that this one lacks. */
#define RULE(rule) rules[(uint64_t)(rule) < COUNT_OF(rules) ? (rule) : 0]

const char *step_rule_key(int64_t rule)
{
    return RULE(rule).key;
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_rule(FILE *out, const struct profile *profile, bool is_inferred)
{
    const struct step *first = profile->steps, *last = &arrlast(profile->steps);
    bool is_mixed = first->rule != last->rule;
    /* The steps of TensorFlow's sessions reach the reducer as ProfilerStep ranges. */
    bool is_given = profile_input(profile)->has_session_steps && last->rule == RULE_PROFILER_STEP;
    int64_t steps = profile_step_count(profile);
    text_line(out, "%" PRId64 " step%s, from %s%s%s%s%s", steps, plural(steps),
              is_mixed ? RULE(first->rule).phrase : "", is_mixed ? ", then " : "",
              is_given ? "TensorFlow's own records" : RULE(last->rule).phrase,
              profile_text(profile, profile->process.step_marker),
              is_inferred ? ", since the trace has no ProfilerStep ranges" : "");
}

void process_print_steps(FILE *out, const struct process_figures *figures)
{
    const struct profile *profile = profile_with_steps(figures->profile);
    const struct run_times *run = &figures->run;
    if (!run->steps) {
        text_line(out, "no steps; figures cover all %s%sthe recording",
                  run->length_ns == NONE ? "" : text_time(run->length_ns).text,
                  run->length_ns == NONE ? "of " : " of ");
        return;
    }
    print_rule(out, profile, figures->profile->loop != NULL);
    if (!run->timed_steps)
        return;
    const struct step *first = profile->steps;
    bool has_set_up = first->step_class == CLASS_WARM_UP;
    if (run->set.quality == TIME_WITH_SET_UP) {
        text_line(out, "step time: %s, with set-up", text_time(run->median_ns).text);
        return;
    }
    bool is_after_set_up = first->starts_at > profile->process.first_time;
    struct label sample = {""};
    if (run->set.quality == TIME_GUESSED)
        sample = text_label(", only estimated since kernels are missing");
    else if (run->set.is_without_ops)
        sample = text_label("; the median is of the %" PRId64 " steps whose ops were not recorded",
                            run->timed_steps);
    else if (run->timed_steps < run->steps - has_set_up)
        sample = text_label(", of the %" PRId64 " step%s whose time is known", run->timed_steps,
                            plural(run->timed_steps));
    text_line(out, "step time: median %s%s, slowest %s (step %" PRId64 ")%s%s%s",
              text_time(run->median_ns).text, run->has_exact_median ? "" : " (to within 0.2%)",
              text_time(run->slowest_ns).text, run->slowest_step, sample.text,
              !has_set_up       ? ""
              : is_after_set_up ? "; step 0, "
                                : "; step 0, with set-up, ",
              has_set_up ? text_time(step_time(profile, first)).text : "");
}

static struct label count_of(const struct phase_time *phase, const char *noun)
{
    return phase->count ? text_label("%" PRId64 " %s%s (%s)", phase->count, noun,
                                     plural(phase->count), text_time(phase->ns).text)
                        : (struct label){""};
}

static struct label place_of(const struct profile *profile, const struct stall *pause)
{
    if (pause->waits_for_user)
        return text_label("between two cells or statements");
    return part_place(pause->part, place_node(profile, pause->node),
                      profile_text(profile, pause->source), profile_text(profile, pause->call));
}

static void print_pauses(FILE *out, const struct profile *profile, const struct run_times *run)
{
    int64_t count = 0;
    array_for_each (pause, profile->stalls) {
        if (!pause->is_pause || count++ >= SHOWN_PAUSES)
            continue;
        struct label place = place_of(profile, pause);
        struct label step = text_label(" in step %" PRId64, pause->step);
        text_line(out, "pause: %s%s%s%s", text_time(pause->ns).text,
                  pause->step == NONE ? "" : step.text, *place.text ? ", " : "", place.text);
    }
    if (run->phases[PHASE_PAUSES].count > SHOWN_PAUSES)
        text_line(out, "(%" PRId64 " more pauses; --json lists them)", count - SHOWN_PAUSES);
}

bool process_has_phases(const struct process_figures *figures)
{
    const struct run_times *run = &figures->run;
    return run->steps && run->length_ns != NONE && !died_in_set_up(figures->profile);
}

void process_print_whole_run(FILE *out, const struct process_figures *figures)
{
    const struct run_times *run = &figures->run;
    char *shares = must_format("%s", "");
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        struct short_text share = text_percent(run->phases[phase].ns, run->length_ns);
        if (run->phases[phase].count || strcmp(share.text, "0.0%") != 0)
            must_append(&shares, "%s %s %s", *shares ? "," : "", phases[phase].label, share.text);
    }
    text_line(out, "whole run: %s, of which%s", text_time(run->length_ns).text, shares);
    free(shares);
}

void process_print_set_apart(FILE *out, const struct process_figures *figures)
{
    const struct run_times *run = &figures->run;
    struct label evaluations = count_of(&run->phases[PHASE_EVALUATIONS], "evaluation");
    struct label saves = count_of(&run->phases[PHASE_SAVES], "checkpoint save");
    if (*evaluations.text || *saves.text)
        text_line(out, "set apart from steps: %s%s%s", evaluations.text,
                  *evaluations.text && *saves.text ? ", " : "", saves.text);
}

void process_print_pauses(FILE *out, const struct process_figures *figures)
{
    print_pauses(out, profile_with_steps(figures->profile), &figures->run);
}

void process_print_phases(FILE *out, const struct process_figures *figures)
{
    if (!process_has_phases(figures))
        return;
    process_print_whole_run(out, figures);
    process_print_set_apart(out, figures);
    process_print_pauses(out, figures);
}

void process_add_json(cJSON *process, const struct process_figures *figures)
{
    const struct profile *profile = profile_with_steps(figures->profile);
    const struct run_times *run = &figures->run;
    columns_json(process, process_columns, figures);
    efficiency_add_classes_json(process, &figures->classes);
    cJSON *whole = cJSON_AddObjectToObject(process, "run");
    json_add_if_known(whole, "wall_ns", run->length_ns);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        json_add_if_known(whole, phases[phase].key,
                          run->length_ns == NONE ? NONE : run->phases[phase].ns);
    cJSON *list = cJSON_AddArrayToObject(process, "pauses");
    array_for_each (pause, profile->stalls) {
        if (!pause->is_pause)
            continue;
        cJSON *row = json_append_object(list);
        json_add_if_known(row, "step", pause->step);
        json_add_if_known(row, "start_ns", pause->start);
        json_add_if_known(row, "ns", pause->ns);
        cJSON_AddBoolToObject(row, "waits_for_user", pause->waits_for_user != 0);
        json_add_text(row, "node", place_node(profile, pause->node));
        json_add_source(row, profile_text(profile, pause->source));
        json_add_text(row, "place", place_of(profile, pause).text);
    }
}
