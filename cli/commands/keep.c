/* `keep` asks a running job to keep its steps in full, by writing a request into the run folder. */
#include "cli/commands/command.h"
#include "cli/commands/next.h"
#include "cli/format/json.h"
#include "cli/format/output.h"
#include "cli/format/text.h"
#include "cli/recording/result_files.h"
#include "profile/inputs/tape/tape_input.h"
#include "tape/folder.h"
#include "tape/rings.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>

struct keep_options {
    int64_t steps;
};

enum {
    DEFAULT_STEPS = 10,
    MOST_STEPS = 500
};

/* A process on another host is taken to run until it has results. */
static int64_t count_running(const char *run_folder)
{
    int64_t count = 0;
    char **tapes = input_list_tapes(run_folder);
    array_for_each (tape, tapes) {
        struct tape_process process;
        count += tape_identify(*tape, &process) && tape_liveness(&process) != TAPE_GONE &&
                 !results_are_written(*tape);
    }
    input_free_paths(tapes);
    return count;
}

/* Returns whether the file is missing, or holds an earlier request and nothing else. */
static bool may_replace(const char *path)
{
    struct stat file;
    if (lstat(path, &file) != 0)
        return true;
    char text[64] = "";
    FILE *in =
        S_ISREG(file.st_mode) && file.st_size < (off_t)sizeof(text) ? fopen(path, "re") : NULL;
    bool is_request = in && fread(text, 1, sizeof(text) - 1, in) &&
                      fnmatch("+([0-9]) +([0-9])\n", text, FNM_EXTMATCH) == 0;
    if (in)
        fclose(in);
    return is_request;
}

static int write_request(const char *run_folder, int64_t steps, struct error *error)
{
    char *path = must_format("%s/" TAPE_KEEP_FILE, run_folder);
    struct label request = text_label("%" PRId64 " %" PRId64 "\n", steps, tape_now());
    int status = may_replace(path) ? output_bytes(path, request.text, strlen(request.text), error)
                                   : error_set(error, -EEXIST,
                                               "%s is not steptape's, but `steptape keep` must "
                                               "write a file of that name; rename yours",
                                               path);
    free(path);
    return status;
}

static int keep(struct options *options)
{
    const struct keep_options *own = options->own;
    int64_t steps = own->steps == NONE ? DEFAULT_STEPS : own->steps;
    if (steps < 1 || steps > MOST_STEPS)
        return command_fail("--steps takes a number from 1 to %d", MOST_STEPS);
    char run_folder[PATH_MAX];
    if (!command_run_folder(options, run_folder))
        return EXIT_BAD_USAGE;
    int64_t running = count_running(run_folder);
    struct error error;
    if (!running)
        return command_fail("nothing is being recorded in %s; `steptape summary` reads it",
                            run_folder);
    if (write_request(run_folder, steps, &error))
        return command_fail("%s", error.text);
    if (options->json) {
        cJSON *document = cJSON_CreateObject();
        json_add_integer(document, "steps", steps);
        json_add_integer(document, "processes", running);
        json_print(document);
    } else {
        text_line(stdout,
                  "Asked %" PRId64 " process%s to keep the last %" PRId64
                  " steps, and to record and keep the next %" PRId64 ".",
                  running, running == 1 ? "" : "es", MIN(steps, (int64_t)KEPT_RECENT_STEPS), steps);
        NEXT(options, &top_command, NULL);
    }
    return EXIT_DONE;
}

const struct command keep_command = {
    "keep",
    "Save the latest steps of a running job in full detail",
    "Usage: steptape keep [--steps N] [--json] [DIR]\n\n"
    "A long recording keeps only some steps in full detail. Run this when a job slows down, to\n"
    "keep its last N steps (10 by default, and at most 20), and to record all ops of the next N.\n"
    "It writes a file in the run folder DIR, so it works from any host. The default is the latest "
    "run in\n"
    "./steptape-out.\n\n"
    "  steptape keep out\n",
    .run = keep,
    .options = OPTION_TABLE(JSON_OPTION, OWN_OPTION("steps", keep_options, steps)),
};
