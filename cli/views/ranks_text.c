/* This prints the text of `steptape ranks`: hangs, the late rank, the table and the caveats. */
#include "cli/views/caveats.h"
#include "cli/views/ending.h"
#include "cli/views/ranks.h"
#include "profile/analysis/findings/phrases.h"

#include <inttypes.h>

enum {
    SHOWN_RANKS = 16,
    SHOWN_NOTES = 5,
};

static void print_hang(FILE *out, const struct ranks *ranks, const struct hang *hang)
{
    const struct pending_collective *collective = &hang->collective;
    text_styled_line(out, STYLE_BAD, "%s", ranks_hang_sentence(ranks, hang).text);
    text_line(out, "  Waiting there for %s: %s.", text_time(collective->age_ns).text,
              ranks_list_text(ranks, hang->waiting).text);
    for (int64_t i = 0; i < MIN(arrlen(hang->absent), SHOWN_NOTES); i++) {
        const struct rank *rank = &ranks->all[hang->absent[i]];
        struct label place = activity_place(ranks, &rank->open);
        if (rank->process.ending == ENDING_EXITED)
            text_line(out, "  %s has exited.", rank_name(ranks, rank).text);
        else if (*place.text)
            text_line(out, "  %s was last seen %s, for %s.", rank_name(ranks, rank).text,
                      place.text, text_time(rank->open.ns).text);
        else
            text_line(out, "  %s was last seen outside ops, for %s.", rank_name(ranks, rank).text,
                      text_time(rank->quiet_ns).text);
    }
}

static void print_lateness(FILE *out, const struct ranks *ranks)
{
    const struct rank *late = ranks->late;
    if (!late) {
        text_line(out, "%s",
                  ranks->is_pipeline ? "No stage of the pipeline is slower than the others."
                  : ranks->matched   ? "No rank is late more than the others."
                  : arrlen(ranks->all) > 1
                      ? "No collectives could be matched, so no rank can be called late."
                      : "There is only one process.");
        return;
    }
    text_styled_line(out, STYLE_BAD, "%s", ranks_late_sentence(ranks).text);
    if (ranks->late_count > 1)
        text_line(out, "  About as late: %s.", ranks_also_late(ranks).text);
    array_for_each (excess, ranks->late_excess)
        text_line(out, "  %s %s.", excess->part < PART_COUNT ? "Its GPU" : "It",
                  activity_excess(ranks, excess).text);
    if (!ranks->late_excess && late->has_split)
        text_line(out, "  Nothing in its steps takes much longer than in the others'.");
}

void ranks_print_caveats(FILE *out, const struct ranks *ranks)
{
    int64_t notes = 0, running = 0;
    bool is_simulated = false;
    array_for_each (rank, ranks->all) {
        is_simulated |= rank->is_simulated;
        running +=
            process_input(&rank->process)->follows_process &&
            (rank->process.ending == ENDING_RUNNING || rank->process.ending == ENDING_UNKNOWN);
        if (process_has_failed(&rank->process) && notes++ < SHOWN_NOTES)
            text_line(out, "%s, after %" PRId64 " steps: %s", rank_name(ranks, rank).text,
                      rank->last_step + 1,
                      ending_text(&rank->process, ranks_text(ranks, rank->process.exception)).text);
        if (rank->losses && notes++ < SHOWN_NOTES)
            text_line(out, "%s lost records: %" PRId64 " %s%s.", rank_name(ranks, rank).text,
                      rank->losses->count, ranks_text(ranks, rank->losses->cause),
                      arrlen(rank->losses) > 1 ? ", and more" : "");
    }
    if (notes > SHOWN_NOTES)
        text_line(out, "(%" PRId64 " more such notes; `steptape ranks --json` has them)",
                  notes - SHOWN_NOTES);
    if (running)
        text_line(out, "Processes that have not been seen to end: %" PRId64 ".", running);
    if (ranks->missing)
        text_line(out, "Missing: nothing was recorded of %s.",
                  rank_numbers_text(ranks->missing).text);
    if (is_simulated)
        text_styled_line(out, STYLE_WARNING, SIMULATED_NOTE);
}

void ranks_print_verdict(FILE *out, const struct ranks *ranks)
{
    for (int64_t i = 0; i < MIN(arrlen(ranks->hangs), SHOWN_NOTES); i++)
        print_hang(out, ranks, &ranks->hangs[i]);
    if (arrlen(ranks->hangs) > SHOWN_NOTES)
        text_line(out, "(%td more hangs; `steptape ranks --json` has them)",
                  arrlen(ranks->hangs) - SHOWN_NOTES);
    if (!ranks->hangs || ranks->late)
        print_lateness(out, ranks);
    if (ranks->late_start.rank)
        text_line(out, "%s", ranks_late_start_sentence(ranks).text);
}

void ranks_print(FILE *out, const struct ranks *ranks, bool shows_all)
{
    ranks_print_verdict(out, ranks);
    fputc('\n', out);
    ranks_print_table(out, ranks, shows_all ? INT64_MAX : SHOWN_RANKS);
    fputs(ranks->matched ? "\n" : "", out);
    if (ranks->matched)
        text_line(out,
                  "Over %" PRId64
                  " collectives%s. In a mean step, a rank is \"waiting\" for the last "
                  "one to arrive, and is \"waited for\" where the others arrive before it.",
                  ranks->matched, ranks->matched_by_order ? ", matched by their order" : "");
    if (ranks->unmatched && arrlen(ranks->all) > 1)
        text_line(out,
                  "Left out, because some rank has no record of them: %" PRId64 " collectives.",
                  ranks->unmatched);
    ranks_print_caveats(out, ranks);
}
