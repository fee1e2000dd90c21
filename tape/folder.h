/* Where things are in a run folder. Every path buffer has PATH_MAX bytes, and every function
 * returns 0 or a negative errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TAPE_DEFAULT_PARENT "steptape-out"
#define TAPE_FOLDER_PREFIX "tape-"
#define TAPE_SEGMENT_SUFFIX ".segment"
/* In a tape folder. The follower writes the summary last, and the agent or `run` prints it. */
#define TAPE_SUMMARY_FILE "summary.txt"
#define TAPE_CHECKPOINT_FILE "checkpoint"
#define TAPE_DIGEST_FILE "digest"
#define TAPE_RANK_FILE "rank"
#define TAPE_SPOOL_LINK "spool"
#define TAPE_PROFILE_FILE "profile.pb"
/* Beside the segments, which may be in a spool. */
#define TAPE_ALLOWANCE_FILE "allowance"
/* In a run folder, for the agents. The second holds a count of steps, then anything that is new. */
#define TAPE_STOP_FILE "stop"
#define TAPE_KEEP_FILE "keep"

enum {
    /* Once a tape has been given back, this segment holds only the start of its last one, which
     * says whose tape it was. */
    TAPE_STUB_SEGMENT = 999999999
};

int tape_path(char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Makes `pattern` absolute and expands %h, %p, %q{VAR} and %%. NULL or "" gives a new name under
 * TAPE_DEFAULT_PARENT. Creates nothing. -EINVAL: a bad % sequence; -ENOKEY: VAR is not set. */
int tape_run_folder(char *path, const char *pattern);

/* Explains an error of tape_run_folder(). */
const char *tape_run_folder_error(int error);

/* Puts a result of tape_run_folder() into the environment, so that child processes share it. */
int tape_export_path(const char *variable, const char *path,
                     int (*set)(const char *, const char *, int));

static inline int tape_export_run_folder(const char *run_folder,
                                         int (*set)(const char *, const char *, int))
{
    return tape_export_path("STEPTAPE_OUTPUT", run_folder, set);
}

int tape_create_parents(const char *folder);

/* Creates the run folder, with its parents, and in it a new tape folder for this process. */
int tape_create_folder(char *path, const char *run_folder);

int tape_segment_path(char *path, const char *tape_folder, uint32_t index);

/* Returns a descriptor. It follows no link and waits on no pipe, since others may write there. */
int tape_open_in(const char *folder, const char *name, int flags);

/* Reads the start of a small file as a string, which is empty if there is no such file. */
void tape_read_small_file(const char *folder, const char *name, char *text, size_t size);

/* Readers see either the old text or the new one. */
int tape_replace_small_file(const char *folder, const char *name, const char *text);

/* Returns a descriptor that holds this host's follower lock, or -EWOULDBLOCK if it is taken. */
int tape_lock_follower(const char *run_folder);

/* Only looks: had the job taken the lock, a fork at that moment would keep it for ever. */
bool tape_has_follower(const char *run_folder);
