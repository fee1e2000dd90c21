/* `top` reduces the tapes of a run as they grow, and redraws their latest figures at intervals. */
#include "cli/views/top.h"
#include "cli/commands/command.h"
#include "cli/commands/folding_options.h"
#include "cli/commands/next.h"
#include "cli/format/progress_bar.h"
#include "profile/base/decimal.h"
#include "profile/inputs/tape/tape_input.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[2J"

struct top_options {
    bool once;
    const char *interval;
};

enum {
    JOB_GOES_ON = 3
};

struct watch {
    const struct options *options;
    const char *run_folder;
    bool is_once;
    struct progress_bar bar;
    struct reduce_options reading;
    struct strings seen; /* the paths of `inputs` */
    struct tape_input **inputs;
    char **remote; /* tapes of which only checkpoints can be read, anew for each screen */
};

static void open_new_tapes(struct watch *watch)
{
    char **tapes = input_list_tapes(watch->run_folder);
    input_free_paths(watch->remote);
    watch->remote = NULL;
    array_for_each (tape, tapes) {
        if (strings_find(&watch->seen, *tape))
            continue;
        if (tape_extent(*tape) == TAPE_ABSENT) {
            arrput(watch->remote, must_format("%s", *tape));
            continue;
        }
        strings_add_text(&watch->seen, *tape);
        arrput(watch->inputs, tape_input_open(*tape, &watch->reading, TAPE_WATCH));
    }
    input_free_paths(tapes);
}

static bool may_go_on(const struct process *process)
{
    return process->ending == ENDING_RUNNING || process->ending == ENDING_UNKNOWN;
}

/* Finishes the open tapes and prints one screen. Returns an exit status, or JOB_GOES_ON. */
static int draw(struct watch *watch)
{
    struct input input = {0};
    struct error error;
    array_for_each (each, watch->inputs)
        arrput(input.processes, tape_input_finish(*each));
    arrfree(watch->inputs);
    array_for_each (tape, watch->remote) {
        struct profile *profile;
        if (!tape_input_load(*tape, &reduce_defaults, &profile, &error))
            arrput(input.processes, profile);
    }
    input_put_in_order(&input);
    bool has_processes = arrlen(input.processes) > 0;
    if (!command_choose_processes(watch->options, &input)) {
        input_free(&input);
        return has_processes
                   ? command_fail("no process has that rank or pid; `steptape summary` lists them")
                   : command_fail("none of the recordings in %s can be read yet",
                                  watch->run_folder);
    }
    if (!watch->is_once)
        fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", stdout);
    if (watch->options->json)
        top_print_json(&input);
    else if (watch->options->csv)
        top_print_csv(&input);
    else
        top_print_text(&input);
    bool goes_on =
        !watch->is_once && array_find(each, input.processes, may_go_on(&(*each)->process));
    if (!goes_on)
        NEXT(watch->options, &summary_command, NULL);
    input_free(&input);
    return goes_on ? JOB_GOES_ON : EXIT_DONE;
}

/* A reducer gives its figures only by finishing, so a copy of this process does that. */
static int draw_in_copy(struct watch *watch)
{
    pid_t copy = fork();
    if (copy == 0) {
        int status = draw(watch);
        _exit(fflush(stdout) == 0 ? status : EXIT_BAD_USAGE);
    }
    int status;
    if (copy < 0 || waitpid(copy, &status, 0) != copy)
        return command_fail("cannot start a process: %s", strerror(errno));
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BAD_USAGE;
}

static int refresh(struct watch *watch)
{
    watch->reading.progress = progress_bar_start(&watch->bar);
    open_new_tapes(watch);
    struct error error;
    int status = 0;
    for (int64_t i = 0; !status && i < arrlen(watch->inputs); i++)
        status = tape_input_catch_up(watch->inputs[i], &error);
    progress_bar_erase(&watch->bar);
    if (status)
        return command_fail("%s", error.text);
    return watch->is_once ? draw(watch) : draw_in_copy(watch);
}

static int top(struct options *options)
{
    const struct top_options *own = options->own;
    int64_t interval = SECOND_NS;
    if (own->interval && (!decimal_parse(own->interval, strlen(own->interval), 9, &interval) ||
                          interval < SECOND_NS / 10))
        return command_fail("--interval takes seconds, from 0.1 up, not \"%s\"", own->interval);
    if (own->interval && options->csv)
        return command_fail("--csv prints one table, so it does not go with --interval");
    char run_folder[PATH_MAX];
    if (!command_run_folder(options, run_folder))
        return EXIT_BAD_USAGE;
    struct watch watch = {options, run_folder, .reading = reduce_defaults,
                          .is_once = own->once || options->csv ||
                                     (!own->interval && (options->json || !isatty(STDOUT_FILENO)))};
    watch.reading.needs_no_old_rows = true;
    int status;
    while ((status = refresh(&watch)) == JOB_GOES_ON)
        nanosleep(&(struct timespec){interval / SECOND_NS, interval % SECOND_NS}, NULL);

    array_for_each (input, watch.inputs)
        profile_free(tape_input_finish(*input));
    arrfree(watch.inputs);
    input_free_paths(watch.remote);
    strings_free(&watch.seen);
    return status;
}

const struct command top_command = {
    "top",
    "Watch a running job",
    "Usage: steptape top [--once] [--interval SECONDS] [--unfold] [--depth N] [--json|--csv]\n"
    "                    [--rank N] [--pid N] [DIR]\n\n"
    "Each process's step time, GPU busy share and memory over its last two seconds or five\n"
    "steps, the top nodes of a recent step, and where the threads are if steps have stopped\n"
    "coming. On a terminal it goes on until the job ends. The default is the latest run in\n"
    "./steptape-out.\n\n"
    "  --once               Print one screen and exit. That is the default in a pipe.\n"
    "  --interval SECONDS   The time between screens; by default 1.\n\n"
    "  steptape top out\n"
    "  steptape top --once --json out\n",
    .run = top,
    .options = OPTION_TABLE(JSON_OPTION, CSV_OPTION, PROCESS_OPTIONS, FOLDING_OPTIONS,
                            OWN_OPTION("once", top_options, once),
                            OWN_OPTION("interval", top_options, interval)),
};
