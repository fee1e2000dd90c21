#include "cli/views/caveats.h"

#include "cli/views/ending.h"
#include "profile/analysis/profiler_effects.h"
#include "profile/reduce/steps/step_marker.h"

#include <inttypes.h>

struct label caveats_process_name(const struct profile *profile)
{
    const struct process *process = &profile->process;
    struct label rank = process->rank == NONE ? (struct label){""}
                                              : text_label("rank %" PRId64 ", ", process->rank);
    if (!process_input(process)->follows_process || process->pid == NONE)
        return text_label("%s%s", rank.text, profile->origin);
    return text_label("%s%s, pid %" PRId64 " on %s", rank.text,
                      profile_text(profile, process->program), process->pid,
                      profile_text(profile, process->host));
}

void caveats_print_heading(FILE *out, const char *prefix, const struct profile *profile)
{
    text_line(out, "%s%s", prefix, caveats_process_name(profile).text);
    if (profile_is_simulated(profile))
        text_styled_line(out, STYLE_WARNING, SIMULATED_NOTE);
}

static void print_unmatched_marker(FILE *out, const struct profile *profile)
{
    const char *marker = profile_text(profile, profile->process.step_marker);
    if (!*marker || arrlen(profile->steps))
        return;
    struct error error;
    if (step_marker_check(marker, &error))
        text_line(out, "There are no steps, because %s.", error.text);
    else
        text_line(out, "There are no steps, because no range or op matches the step marker \"%s\".",
                  marker);
    text_line(out,
              "Read the recording with another --step-marker, or with '' for the usual rules.");
}

static void print_selection(FILE *out, const struct profile *profile)
{
    int64_t with_ops = 0, steps = profile_step_count(profile);
    array_for_each (step, profile->steps)
        with_ops += step->lacks_ops ? 0 : step_weight(step);
    int64_t rule = arrlen(profile->steps) ? arrlast(profile->steps).rule : 0;
    if (with_ops < steps)
        text_line(out, "Ops were recorded in %" PRId64 " of the %" PRId64 " steps.%s", with_ops,
                  steps,
                  array_find(step, profile->steps, step->trial)
                      ? " That keeps steptape's overhead within --max-overhead."
                      : "");
    else if (profile->recording.selects_steps && (rule == RULE_REPEATS || rule == RULE_WINDOWS ||
                                                  rule == RULE_LOADER || rule == RULE_MODEL_CALLS))
        text_line(out, "Ops were recorded in every step, because --steps and --every need steps "
                       "that an optimizer, steptape.step() or --step-marker ends.");
}

static void print_events(FILE *out, int64_t count, const char *trouble)
{
    if (count)
        text_line(out, "%" PRId64 " device events %s.", count, trouble);
}

static void print_profiler_effects(FILE *out, const struct profile *profile)
{
    const struct label effects[] = {profiler_inflation_text(profile), profiler_stall_text(profile)};
    for (size_t i = 0; i < COUNT_OF(effects); i++) {
        if (*effects[i].text)
            text_line(out, "%s", effects[i].text);
    }
}

void caveats_print_ending(FILE *out, const struct profile *profile)
{
    const struct process *process = &profile->process;
    struct label ending = ending_text(process, profile_text(profile, process->exception));
    if (*ending.text)
        text_styled_line(out, STYLE_WARNING, "%s", ending.text);
}

void caveats_print_gaps(FILE *out, const struct profile *profile)
{
    const struct process *process = &profile->process;
    print_unmatched_marker(out, profile);
    print_profiler_effects(out, profile);
    if (profile->recording.splits_host_windows)
        text_line(out, "An older steptape analysed this run, and the raw records are gone. So the "
                       "parts of a step add up to its time on the host, and not to the step time.");

    if (profile->recording.kernels_paused_ns)
        text_line(out,
                  "For %s another profiler in the job needed CUPTI to itself. Any kernels from "
                  "that time are missing, and memory that only CUPTI reports has no peak.",
                  text_time(profile->recording.kernels_paused_ns).text);
    if (profile_kernels_off_from(profile)) {
        int64_t after = profile_kernels_off_from(profile) - process->first_time;
        text_line(out, "No kernels were recorded%s%s: %s.", after ? " after the first " : "",
                  after ? text_time(after).text : "",
                  profile_text(profile, process->kernels_off_reason));
    }
    const struct work_totals *totals = &profile->totals;
    print_events(out, totals->unmapped_graph_work,
                 "come from graphs whose capture was not seen, so their ops are unknown");
    if (!process_input(process)->promises_kernels) {
        print_events(out, totals->without_launch,
                     "have no launch in the trace, and belong to no step or node");
        print_events(out, totals->untimed, "have no times, and are left out");
    }
    if (profile->recording.extra_buffer_bytes)
        text_line(out,
                  "CUPTI's buffers took %s more host memory than steptape normally allows them.",
                  text_bytes(profile->recording.extra_buffer_bytes).text);
    print_selection(out, profile);
}

void caveats_print_lost_records(FILE *out, const struct profile *profile)
{
    char *list = must_format("%s", "");
    array_for_each (loss, profile->losses) {
        const char *cause = profile_text(profile, loss->cause);
        if (strcmp(cause, "unknown_device_events") == 0)
            text_styled_line(out, STYLE_WARNING,
                             "Device events of an unknown kind were passed over: %" PRId64
                             ". The device was not idle during them.",
                             loss->count);
        else
            must_append(&list, "%s%s: %" PRId64, *list ? ", " : "", cause, loss->count);
    }
    for (char *c = list; (c = strchr(c, '_'));)
        *c = ' ';
    if (*list)
        text_styled_line(out, STYLE_WARNING, "The recording is incomplete (%s).", list);
    free(list);
}

void caveats_print_losses(FILE *out, const struct profile *profile)
{
    caveats_print_ending(out, profile);
    caveats_print_gaps(out, profile);
    caveats_print_lost_records(out, profile);
}

void caveats_print_warnings(FILE *out, const struct profile *profile)
{
    array_for_each (warning, profile->warnings)
        text_styled_line(out, STYLE_WARNING, "Warning during the run: %s",
                         profile_text(profile, warning->text));
}

void caveats_print_aside(const struct profile *profile)
{
    char *losses;
    size_t size;
    FILE *trial = must_have(open_memstream(&losses, &size));
    caveats_print_losses(trial, profile);
    fclose(trial);
    if (*losses || profile_is_simulated(profile))
        caveats_print_heading(stderr, "steptape: ", profile);
    free(losses);
    caveats_print_losses(stderr, profile);
}

void caveats_add_json(cJSON *object, const struct profile *profile)
{
    cJSON_AddBoolToObject(object, "simulated", profile_is_simulated(profile));
    cJSON *lost = cJSON_AddObjectToObject(object, "lost");
    array_for_each (loss, profile->losses)
        json_add_integer(lost, profile_text(profile, loss->cause), loss->count);
}
