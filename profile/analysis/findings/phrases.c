#include "profile/analysis/findings/phrases.h"

#include <inttypes.h>
#include <signal.h>

enum {
    LONGEST_LIST = 200
};

const char *signal_name(int64_t signal)
{
    static const char *const names[] = {
        [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL",
        [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",   [SIGKILL] = "SIGKILL",
        [SIGUSR1] = "SIGUSR1", [SIGSEGV] = "SIGSEGV", [SIGUSR2] = "SIGUSR2", [SIGPIPE] = "SIGPIPE",
        [SIGALRM] = "SIGALRM", [SIGTERM] = "SIGTERM", [SIGXCPU] = "SIGXCPU",
    };
    return (uint64_t)signal < COUNT_OF(names) && names[signal] ? names[signal] : "a signal";
}

struct label rank_name(const struct ranks *ranks, const struct rank *rank)
{
    if (rank->process.rank != NONE)
        return text_label("rank %" PRId64, rank->process.rank);
    return rank->process.pid != NONE ? text_label("pid %" PRId64, rank->process.pid)
                                     : text_label("%s", basename(ranks_text(ranks, rank->origin)));
}

struct label device_name(const struct ranks *ranks, const struct rank *rank, int64_t device)
{
    if (arrlen(ranks->all) == 1)
        return text_label("%s", text_device(device).text);
    return text_label("%s of %s", text_device(device).text, rank_name(ranks, rank).text);
}

struct label timed_place_text(const struct ranks *ranks, const struct timed_place *place)
{
    return part_place(place->part, ranks_text(ranks, place->layers ?: place->node),
                      ranks_text(ranks, place->source), ranks_text(ranks, place->call));
}

struct label place_if_most(const struct ranks *ranks, const struct timed_place *place,
                           int64_t whole_ns)
{
    struct label where = timed_place_text(ranks, place);
    return *where.text && place->ns > whole_ns / 2 ? text_label(", mostly %s", where.text)
                                                   : (struct label){""};
}

struct label timed_place_excess(const struct ranks *ranks, const struct timed_place *place)
{
    struct label where = timed_place_text(ranks, place);
    if (place->part >= PART_COUNT)
        return text_label("spends %s a step longer %s", text_time(place->ns).text,
                          part_words[place->part].doing);
    return text_label("spends %s longer %s%s%s", text_time(place->ns).text,
                      part_words[place->part].doing, *where.text ? ", mostly " : "", where.text);
}

struct label rank_numbers_text(const int64_t *numbers)
{
    char *ranges = text_ranges(numbers, LONGEST_LIST);
    struct label label = text_label("rank%s %s", arrlen(numbers) > 1 ? "s" : "", ranges);
    free(ranges);
    return label;
}

struct label ranks_list_text(const struct ranks *ranks, const int64_t *indexes)
{
    int64_t *numbers = NULL;
    array_for_each (index, indexes)
        arrput(numbers, ranks->all[*index].process.rank);
    struct label label = rank_numbers_text(numbers);
    arrfree(numbers);
    return label;
}

struct label ranks_also_late(const struct ranks *ranks)
{
    int64_t *indexes = NULL;
    array_for_each (rank, ranks->all) {
        if (rank->is_late && rank != ranks->late)
            arrput(indexes, rank - ranks->all);
    }
    struct label label = ranks_list_text(ranks, indexes);
    arrfree(indexes);
    return label;
}

struct label ranks_hang_sentence(const struct ranks *ranks, const struct hang *hang)
{
    const struct pending_collective *collective = &hang->collective;
    const char *title = hang->may_pass ? "Hang or pause" : "Hang";
    const char *so_far = hang->may_pass ? ", so far," : "";
    const char *node = ranks_text(ranks, collective->node);
    struct label absent = ranks_list_text(ranks, hang->absent);
    if (collective->direction)
        return text_label("%s: %s never posted%s the %s that is awaited by %s, in %s.", title,
                          absent.text, so_far,
                          collective->direction == DIRECTION_SEND ? "receive" : "send",
                          ranks_list_text(ranks, hang->waiting).text, node);
    if (collective->sequence == NONE)
        return text_label("%s: %s never arrived%s at %s.", title, absent.text, so_far, node);
    return text_label("%s: %s never arrived%s at collective %" PRId64 " of group %s, %s.", title,
                      absent.text, so_far, collective->sequence,
                      ranks_text(ranks, collective->group), node);
}

struct label ranks_late_sentence(const struct ranks *ranks)
{
    const struct rank *late = ranks->late;
    if (ranks->is_pipeline)
        return text_label("Late: %s is the slowest stage of the pipeline, and works %s a step "
                          "longer than the others.",
                          rank_name(ranks, late).text, text_time(late->lateness_ns).text);
    return text_label("Late: %s arrives last in %" PRId64 " of %" PRId64
                      " collectives, and the others wait %s%s for it.",
                      rank_name(ranks, late).text, late->judged.arrived_last, late->matched,
                      text_time(late->lateness_ns).text, late->covered_steps ? " a step" : "");
}

struct label ranks_late_start_sentence(const struct ranks *ranks)
{
    const struct rank *rank = ranks->late_start.rank;
    return text_label("Late start: %s's %s began %s late%s.", rank_name(ranks, rank).text,
                      !rank->covered_steps       ? "recording"
                      : rank->covered_steps == 1 ? "only step"
                                                 : "first compared step",
                      text_time(ranks->late_start.ns).text,
                      rank->is_late ? ", which is not counted as lateness"
                                    : ", but the rank itself is not slow");
}
