/* This writes Chrome trace JSON that Perfetto reads without complaint. A trace is opened, given
 * processes, and closed. A process has tracks of slices, and counters, and flows join slices.
 * Events are written as they come, so a trace may be of any size. Times are nanoseconds. */
#pragma once

#include "cli/format/json.h"
#include "cli/format/output.h"

struct timeline_counts {
    int64_t slices, flows, counter_values;
};

void timeline_counts_add_json(cJSON *object, const struct timeline_counts *counts);

struct chrome_trace {
    struct output output;
    int64_t origin; /* the time that is written as zero */
    int next_pid, next_tid;
    bool has_events;
    struct timeline_counts counts;
};

/* Viewers show a lane's tid after its name. Ours are above any that Linux gives out. */
enum {
    FIRST_OWN_TID = 10000000
};

struct lane {
    int pid, tid;
};

/* A track is a named row. Slices that overlap without nesting get further lanes, because viewers
 * misdraw them. */
struct track {
    int pid;
    const char *name;
    int tid;    /* for its first lane, or 0 for any */
    bool nests; /* a slice that lies inside another may share its lane */
    struct track_lane {
        int tid;
        int64_t *open_ends;
    } * lanes;
};

/* `metadata` is consumed, as are `args` below. */
int chrome_trace_open(struct chrome_trace *trace, const char *path, int64_t origin, cJSON *metadata,
                      struct error *error);
int chrome_trace_close(struct chrome_trace *trace, struct timeline_counts *counts,
                       struct error *error);

/* Adds a process with that title, and returns its pid. */
int chrome_trace_process(struct chrome_trace *trace, const char *title);

/* A track's slices must come by start time, the longest first. `args` may be NULL. */
struct lane chrome_trace_slice(struct chrome_trace *trace, struct track *track,
                               const char *category, const char *name, int64_t start, int64_t end,
                               cJSON *args);

/* A flow comes after both slices. Each time lies in its slice, and `from_time` is not the later. */
void chrome_trace_flow(struct chrome_trace *trace, const char *name, struct lane from,
                       int64_t from_time, struct lane to, int64_t to_time);

/* Viewers call its track "<name> <series>". */
void chrome_trace_counter(struct chrome_trace *trace, int pid, const char *name, const char *series,
                          int64_t time, int64_t value);

void track_free(struct track *track);
