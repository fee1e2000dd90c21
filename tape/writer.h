/* Moves records from the rings into a tape folder, and keeps that within its size. One thread only.
 */
#pragma once

#include "tape/options.h"
#include "tape/segments.h"

#include <limits.h>

enum {
    TAPE_MAX_LASTING_RECORDS = 96
};

struct tape_writer_settings {
    char run_folder[PATH_MAX];
    const char *spool, *step_marker; /* NULL if not given */
    int64_t runner;
    struct tape_options options;
    /* Fills in an allocator's peak so far, for each device from 0 until it returns false. */
    bool (*read_peak)(int64_t device, struct tape_peak *peak);
};

struct tape_writer {
    const struct tape_writer_settings *settings;
    char folder[PATH_MAX], segments_folder[PATH_MAX];
    bool is_spooled;
    struct tape_segments *segments;
    int64_t max_size; /* as lowered by the allowance */
    int drains_until_allowance;
    uint32_t restated_segment;
    int idle_drains;
    bool found_records;
    /* What a reader must know even if the start of the tape is gone. */
    struct tape_record lasting[TAPE_MAX_LASTING_RECORDS];
    int lasting_count;
};

/* These return 0 or a negative errno. Close the writer whatever they return. */
int tape_writer_open(struct tape_writer *writer, const struct tape_writer_settings *settings,
                     const struct tape_record *identity);
int tape_writer_drain(struct tape_writer *writer);
int tape_writer_end(struct tape_writer *writer, enum tape_end_reason reason);

void tape_writer_close(struct tape_writer *writer);

/* For any thread: how many segments have been begun. */
uint32_t tape_writer_segment(void);
