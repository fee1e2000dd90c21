#include "cli/recording/follower.h"

#include "cli/recording/results.h"
#include "profile/inputs/input.h"
#include "tape/folder.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    LOW_PRIORITY = 10
};

void follower_init(struct follower *follower, const char *run_folder)
{
    *follower = (struct follower){.run_folder = run_folder, .lock = -1};
    setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), LOW_PRIORITY));
}

/* The tapes of this host that nobody has finished and we have not opened. */
static char **find_new_tapes(struct follower *follower)
{
    char **tapes = input_list_tapes(follower->run_folder), **found = NULL;
    array_for_each (tape, tapes) {
        struct tape_process process;
        if (strings_find(&follower->seen, *tape) || !tape_input_identify(*tape, &process))
            continue;
        if (results_are_written(*tape) || tape_liveness(&process) == TAPE_ELSEWHERE)
            strings_add_text(&follower->seen, *tape);
        else
            arrput(found, must_format("%s", *tape));
    }
    input_free_paths(tapes);
    return found;
}

static void open_new_tapes(struct follower *follower)
{
    char **tapes = find_new_tapes(follower);
    if (tapes && follower->lock < 0)
        follower->lock = tape_lock_follower(follower->run_folder);
    struct tape_process first;
    if (tapes && follower->lock >= 0 && follower->sets_aside &&
        tape_input_identify(tapes[0], &first))
        free(results_set_aside(follower->run_folder, first.rank, false));
    follower->sets_aside &= follower->lock < 0;
    for (int64_t i = 0; follower->lock >= 0 && i < arrlen(tapes); i++) {
        strings_add_text(&follower->seen, tapes[i]);
        arrput(follower->open, tape_input_open(tapes[i], &reduce_defaults, true));
    }
    input_free_paths(tapes);
}

/* Returns whether the tape is done with. */
static bool advance(struct follower *follower, struct tape_input *input)
{
    struct error error;
    int status = tape_input_advance(input, &error);
    if (!status && !tape_input_is_over(input))
        return false;
    struct profile *profile = tape_input_finish(input);
    char *summary = status ? must_format("steptape: warning: %s\n", error.text)
                           : results_write(follower->run_folder, profile);
    arrput(follower->finished, ((struct finished){profile->process.rank, summary}));
    profile_free(profile);
    return true;
}

bool follower_poll(struct follower *follower)
{
    open_new_tapes(follower);
    int64_t still_open = 0;
    array_for_each (input, follower->open) {
        if (!advance(follower, *input))
            follower->open[still_open++] = *input;
    }
    arrsetlen(follower->open, (size_t)still_open);
    return still_open;
}

void follower_finish(struct follower *follower)
{
    /* A process that starts just as we leave finds the lock taken and counts on us, so we look
     * once more after letting go of it. */
    for (follower_poll(follower); follower->lock >= 0; follower_poll(follower)) {
        while (follower_poll(follower))
            usleep(FOLLOWER_POLL_MS * 1000);
        close(follower->lock);
        follower->lock = -1;
    }
    array_for_each (finished, follower->finished)
        free(finished->summary);
    arrfree(follower->finished);
    arrfree(follower->open);
    strings_free(&follower->seen);
}
