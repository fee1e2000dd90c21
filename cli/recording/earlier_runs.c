#include "cli/recording/earlier_runs.h"

#include "cli/recording/manifest.h"
#include "cli/recording/result_files.h"
#include "profile/inputs/io/paths.h"
#include "profile/inputs/tape/tape_files.h"
#include "tape/process.h"
#include "tape/rank.h"

#include <errno.h>
#include <sys/stat.h>

static bool has_rank(const char *folder, int64_t rank)
{
    struct tape_process process;
    char **tapes = input_list_tapes(folder);
    bool is_found =
        array_find(tape, tapes,
                   !tape_identify(*tape, &process) || process.rank == NONE || process.rank == rank);
    input_free_paths(tapes);
    return is_found;
}

/* Whether an existing subfolder can take this rank too. One that another host has only just made is
 * still empty. */
static bool may_join(const char *folder, int64_t rank)
{
    if (rank == NONE || !input_is_plain_folder(folder))
        return false;
    char **tapes = input_list_tapes(folder);
    char **files = input_list_files(folder), **folders = input_list_folders(folder);
    bool is_ours = tapes || (!files && !folders);
    input_free_paths(tapes);
    input_free_paths(files);
    input_free_paths(folders);
    /* The results at the top of the folder are rank 0's. */
    bool has_room = rank || !(result_has_any(folder) || result_exists(folder, RESULT_REPORT_FILE));
    return is_ours && has_room && !has_rank(folder, rank);
}

/* Each host moves its own ranks, so this reuses a subfolder that has the same run's other ranks. */
static char *choose_subfolder(const char *run_folder, int64_t rank)
{
    for (int number = 1;; number++) {
        char *folder = must_format("%s/" EARLIER_RUN_PREFIX "%d", run_folder, number);
        int error = mkdir(folder, 0777) == 0 ? 0 : errno;
        if (!error || (error == EEXIST && may_join(folder, rank)))
            return folder;
        free(folder);
        if (error != EEXIST)
            return NULL;
    }
}

static bool have_one_runner(const struct tape_process *a, const struct tape_process *b)
{
    return a->runner && a->runner == b->runner && a->pid_space == b->pid_space;
}

struct ended_tape {
    const char *folder;
    struct tape_process process;
};

static struct ended_tape *list_ended(char **folders, const struct tape_process *successor)
{
    struct ended_tape *tapes = NULL;
    array_for_each (folder, folders) {
        struct ended_tape tape = {.folder = *folder};
        if (tape_identify_own(*folder, &tape.process) &&
            (successor ? results_are_written(*folder) && !have_one_runner(&tape.process, successor)
                       : results_are_written(*folder) || tape_liveness(&tape.process) == TAPE_GONE))
            arrput(tapes, tape);
    }
    return tapes;
}

/* Whether a new process of that rank replaces this one. Ranks that one `steptape run` started are
 * moved together. */
static bool is_replaced(const struct ended_tape *tapes, const struct tape_process *process,
                        int64_t rank)
{
    if (rank == NONE)
        return process->pid_space == tape_pid_space();
    return process->rank == rank ||
           array_find(tape, tapes,
                      tape->process.rank == rank && have_one_runner(&tape->process, process));
}

/* `*subfolder` is made only once there is something to move. */
static bool move(const char *run_folder, const char *name, int64_t rank, char **subfolder)
{
    if (!*subfolder)
        *subfolder = choose_subfolder(run_folder, rank);
    return *subfolder && result_move(run_folder, name, *subfolder);
}

char *earlier_run_set_aside(const char *run_folder, const struct tape_process *successor)
{
    int64_t rank = successor ? successor->rank : tape_rank_in_environment().number;
    char *subfolder = NULL;
    char **folders = input_list_tapes(run_folder), *result_tapes[RESULT_FILE_COUNT] = {0};
    struct ended_tape *tapes = list_ended(folders, successor);
    bool moves_top = rank <= 0, has_moved_main = false;
    array_for_each (tape, tapes)
        moves_top |= tape->process.rank <= 0 && is_replaced(tapes, &tape->process, rank);
    /* Look the results up while their tapes are still beside them. */
    for (int i = 0; moves_top && i < RESULT_FILE_COUNT; i++)
        result_tapes[i] = manifest_find(run_folder, result_file(i));
    array_for_each (tape, tapes) {
        if (is_replaced(tapes, &tape->process, rank) &&
            move(run_folder, basename(tape->folder), rank, &subfolder))
            has_moved_main |= tape->process.rank <= 0;
    }
    /* A result goes with its tape, also if the user has deleted that. The report has all tapes. */
    for (int i = 0; i < RESULT_FILE_COUNT; i++) {
        bool is_report = i == RESULT_PROCESS_FILE_COUNT;
        if (result_tapes[i] &&
            (!result_exists(run_folder, result_tapes[i]) || (is_report && has_moved_main)) &&
            move(run_folder, result_file(i), rank, &subfolder))
            manifest_add(subfolder, result_file(i), result_tapes[i]);
        free(result_tapes[i]);
    }
    arrfree(tapes);
    input_free_paths(folders);
    return subfolder;
}
