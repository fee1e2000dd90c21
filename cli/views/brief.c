#include "cli/views/brief.h"

#include "cli/format/screen.h"
#include "cli/views/caveats.h"
#include "cli/views/efficiency.h"
#include "cli/views/ending.h"
#include "cli/views/findings.h"
#include "cli/views/health.h"
#include "cli/views/memory.h"
#include "cli/views/memory_remedies.h"
#include "cli/views/process.h"
#include "cli/views/python.h"
#include "cli/views/step_kinds.h"
#include "cli/views/summary.h"
#include "profile/analysis/findings/phrases.h"

#include <inttypes.h>

#define PREFIX "steptape: "

/* The parts get their rows in this order. */
enum turn {
    VERDICT,
    CAVEATS,
    ADVICE,
    MAIN_FIGURES,
    EVIDENCE,
    MORE_ADVICE,
    MORE_FIGURES,
    DETAILS,
};

enum {
    SHOWN_REMEDIES = 3,
    SHOWN_OTHER_FINDINGS = 2,
};

/* Returns the finding that the verdict speaks of first, or NULL if it speaks of none. */
static const struct finding *leading_finding(const struct findings *job)
{
    return array_find(finding, job->all,
                      finding == job->loss || *findings_describe(job, finding).verdict.text);
}

/* Skips the sentences at the start of `text` that the verdict has said. */
static const char *beyond_verdict(const char *text, const char *verdict)
{
    while (*text) {
        const char *end = strstr(text, ". ");
        size_t length = end ? (size_t)(end - text) : strlen(text) - 1;
        if (!memmem(verdict, strlen(verdict), text, length))
            break;
        text += length + (end ? 2 : 1);
    }
    return text;
}

static void add_remedies(struct screen *screen, const struct description *text)
{
    struct label remedy = finding_remedy_before_list(text);
    if (*remedy.text)
        text_line(screen_add(screen, ADVICE, 5), "Try: %s", remedy.text);
    for (int64_t i = 0; text->remedies && i < MIN(text->remedies->count, SHOWN_REMEDIES); i++)
        text_line(screen_add(screen, i ? MORE_ADVICE : ADVICE, i ? SCREEN_UNCUT : 5), "%s %s",
                  i ? "Or:" : "Try:", remedy_text(&text->remedies->all[i]).text);
}

static void add_finding(struct screen *screen, const struct profile *profile,
                        const struct findings *job, const struct finding *finding)
{
    struct description text = findings_describe(job, finding);
    struct label verdict = verdict_text(job);
    const char *evidence = beyond_verdict(text.evidence.text, verdict.text);
    if (*text.place.text)
        text_line(screen_add(screen, ADVICE, 3), "Place: %s", text.place.text);
    if (*evidence)
        text_line(screen_add(screen, EVIDENCE, 4), "Evidence: %s", evidence);
    const struct snapshot *failure =
        array_find(each, profile->snapshots, each->purpose == SNAPSHOT_FAILURE && each->is_fatal);
    if (failure && findings_ran_out_of_memory(job)) {
        memory_print_cause(screen_add(screen, ADVICE, 3), profile, failure);
        memory_print_holder_lines(screen_add(screen, EVIDENCE, 4), profile, failure);
    }
    add_remedies(screen, &text);
}

static void add_advice(struct screen *screen, const struct profile *profile,
                       const struct findings *job)
{
    text_line(screen_add(screen, VERDICT, 6), PREFIX "%s", verdict_text(job).text);
    const struct finding *lead = leading_finding(job);
    if (lead)
        add_finding(screen, profile, job, lead);
    verdict_print_notes(screen_add(screen, EVIDENCE, 4), job);
    int64_t shown = 0;
    array_for_each (finding, job->all) {
        /* Lost time can wait until the job runs to its end. */
        bool matters = !findings_died_or_hung(job) || finding->kind->saves_memory;
        if (finding != lead && matters && shown++ < SHOWN_OTHER_FINDINGS)
            text_line(screen_add(screen, MORE_FIGURES, SCREEN_UNCUT), "Also: %s",
                      findings_describe(job, finding).headline.text);
    }
}

static void add_figures(struct screen *screen, const struct profile *profile)
{
    struct process_figures figures = process_figures_of(profile);
    process_print_steps(screen_add(screen, MAIN_FIGURES, 4), &figures);
    step_kinds_print_lines(screen_add(screen, DETAILS, SCREEN_UNCUT), profile);
    const struct phase_time *phases = figures.run.phases;
    if (process_has_phases(&figures) && (phases[PHASE_EVALUATIONS].count ||
                                         phases[PHASE_SAVES].count || phases[PHASE_PAUSES].count)) {
        process_print_whole_run(screen_add(screen, DETAILS, SCREEN_UNCUT), &figures);
        /* The step time leaves these out, so they are not mere details. */
        process_print_set_apart(screen_add(screen, MAIN_FIGURES, SCREEN_UNCUT), &figures);
        process_print_pauses(screen_add(screen, MORE_FIGURES, SCREEN_UNCUT), &figures);
    }
    summary_print_busy(screen_add(screen, MORE_FIGURES, 4), profile);
    efficiency_print_rates(screen_add(screen, MORE_FIGURES, SCREEN_UNCUT), &figures.efficiency);
    FILE *out = screen_add(screen, MAIN_FIGURES, 5);
    array_for_each (memory, profile->memory) {
        if (profile_is_main_memory(profile, memory))
            memory_print_headlines(out, profile, memory);
    }
    health_print_faults(screen_add(screen, EVIDENCE, 4), profile);
}

static void add_unended(struct screen *screen, const struct profile *profile)
{
    ending_print_open_spans(screen_add(screen, MORE_ADVICE, 5), profile);
    python_print_threads(screen_add(screen, DETAILS, SCREEN_UNCUT), profile);
    ending_print_unfinished_launches(screen_add(screen, MORE_ADVICE, 10), profile);
}

static void print_ranks_read(FILE *out, const struct profile *profile, const struct ranks *ranks)
{
    if (arrlen(ranks->all) < profile->process.world_size)
        text_line(out, "The verdict covers only %td of the job's %" PRId64 " ranks.",
                  arrlen(ranks->all), profile->process.world_size);
    int64_t *running = NULL, *losers = NULL;
    array_for_each (rank, ranks->all) {
        if (rank->process.ending == ENDING_RUNNING || rank->process.ending == ENDING_UNKNOWN)
            arrput(running, rank->process.rank);
        if (rank->losses && rank->process.rank != profile->process.rank)
            arrput(losers, rank->process.rank);
    }
    if (losers)
        text_line(out, "Records were lost on %s.", rank_numbers_text(losers).text);
    if (running)
        text_line(out, "The verdict may change, since %s had not ended yet.",
                  rank_numbers_text(running).text);
    arrfree(running);
    arrfree(losers);
}

static void add_caveats(struct screen *screen, const struct profile *profile,
                        const struct findings *job)
{
    if (profile_is_simulated(profile))
        text_line(screen_add(screen, VERDICT, 1), SIMULATED_NOTE);
    caveats_print_lost_records(screen_add(screen, VERDICT, 3), profile);
    print_ranks_read(screen_add(screen, VERDICT, 4), profile, &job->ranks);
    FILE *out = screen_add(screen, CAVEATS, 6);
    /* The verdict has told of a death. */
    if (!process_has_failed(&profile->process) || !findings_died_or_hung(job))
        caveats_print_ending(out, profile);
    caveats_print_gaps(out, profile);
}

void brief_print(FILE *out, const struct profile *profile, const struct findings *job, int rows)
{
    struct screen screen = {0};
    add_advice(&screen, profile, job);
    fputc('\n', screen_add(&screen, MAIN_FIGURES, SCREEN_UNCUT));
    text_line(screen_add(&screen, VERDICT, 2), "%s", caveats_process_name(profile).text);
    add_figures(&screen, profile);
    if (findings_died_or_hung(job) && !findings_ran_out_of_memory(job))
        add_unended(&screen, profile);
    add_caveats(&screen, profile, job);
    screen_finish(&screen, out, rows);
}

struct label brief_next_command(const struct profile *profile, const struct findings *job)
{
    bool has_ranks = arrlen(job->ranks.all) > 1 || profile->process.world_size > 1;
    if (findings_ran_out_of_memory(job))
        return has_ranks && job->all->rank != NONE
                   ? text_label("memory --rank %" PRId64, job->all->rank)
                   : text_label("memory");
    if (!arrlen(job->all))
        return text_label("%s", summary_points_to_efficiency(job) ? "efficiency" : "summary");
    if (job->all->kind->priority == PRIORITY_SAVING)
        return text_label("advise");
    return text_label("%s", has_ranks ? findings_next_command(job) : "summary");
}

bool brief_says_out_of_memory(const char *brief)
{
    return strncmp(brief, PREFIX OUT_OF_MEMORY_ON, strlen(PREFIX OUT_OF_MEMORY_ON)) == 0;
}
