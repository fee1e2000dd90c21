/* `follow` is the follower of a job that preloads the agent itself, without `steptape run`. */
#include "cli/commands/command.h"
#include "cli/recording/follower.h"
#include "cli/recording/job.h"

#include <signal.h>

static int follow(struct options *options)
{
    if (options->operand_count != 1)
        return command_fail("follow needs one run folder");
    /* A scheduler signals every process of a job, and the job's results are still to come. */
    job_ignore_signals();
    /* The agent starts us from a thread that blocks every signal. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    struct follower follower;
    follower_init(&follower, options->operands[0]);
    follower_finish(&follower);
    return EXIT_DONE;
}

const struct command follow_command = {
    "follow",
    NULL,
    "Usage: steptape follow DIR\n\n"
    "Reduces this host's unfinished tapes in a run folder until their processes end, and writes\n"
    "their results. The agent starts this itself.\n",
    .run = follow,
};
