#include "cli/recording/job_findings.h"

#include "cli/input/input.h"
#include "profile/inputs/tape/tape_input.h"

enum {
    /* The job's exit waits for this. */
    MOST_PROCESSES = 64
};

static void take(void *findings, struct profile *profile)
{
    findings_add(findings, profile);
    profile_free(profile);
}

struct findings job_findings(const char *run_folder, const struct profile *ended, bool *is_partial)
{
    struct findings findings = {0};
    struct reduce_options options = reduce_defaults;
    options.on_process = take;
    options.context = &findings;
    findings_add(&findings, ended);
    char **tapes = ended->process.rank == NONE ? NULL : input_list_named_tapes(run_folder);
    if (arrlen(tapes) > MOST_PROCESSES) {
        input_free_paths(tapes);
        tapes = input_list_local_tapes(run_folder);
    }
    array_for_each (tape, tapes) {
        struct tape_process process;
        struct input input;
        struct error error;
        if (arrlen(findings.ranks.all) < MOST_PROCESSES && tape_identify(*tape, &process) &&
            process.rank != NONE && process.rank != ended->process.rank &&
            !input_load(&input, tape, 1, &options, &error))
            input_free(&input);
    }
    input_free_paths(tapes);
    findings_finish(&findings);
    *is_partial = arrlen(findings.ranks.all) < ended->process.world_size;
    return findings;
}
