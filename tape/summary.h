/* The short summary in a tape folder names no folder, since %q{} may have put any variable into its
 * path, and since results may move. It has these marks instead, which whoever prints it fills in.
 * Each of its sentences is one line, which whoever prints it on a terminal wraps. */
#pragma once

#include <stddef.h>

#define TAPE_SUMMARY_RUN_FOLDER "<run folder>"
#define TAPE_SUMMARY_TAPE_FOLDER "<tape folder>"
/* The tape folder if it has the profile, and otherwise the run folder. */
#define TAPE_SUMMARY_RESULTS_FOLDER "<results folder>"

enum {
    /* This has room for a screen of text, a path, and a path in quotes. */
    TAPE_SUMMARY_LONGEST = 30 << 10
};

enum tape_summary_part {
    TAPE_SUMMARY_TEXT,
    TAPE_SUMMARY_PATH,
    TAPE_SUMMARY_WORD, /* a path in the next command, which needs quoting for a shell */
};

/* Hands `put` the summary piece by piece. Only paths end with a terminator. */
void tape_summary_fill(const char *text, const char *run_folder, const char *tape_folder,
                       void (*put)(void *context, const char *piece, size_t length,
                                   enum tape_summary_part part),
                       void *context);
