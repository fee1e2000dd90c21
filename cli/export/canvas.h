/* A canvas is what a timeline is drawn on: a file for Perfetto, or the report's page.
 *
 * It is given processes. A process has tracks of slices, and counters, and flows join slices. The
 * canvas puts each slice into a lane, and passes everything on to its form as it comes. Times are
 * nanoseconds. */
#pragma once

#include "cli/format/json.h"

struct timeline_counts {
    int64_t slices, flows, counter_values;
};

void timeline_counts_add_json(cJSON *object, const struct timeline_counts *counts);

/* Viewers show a lane's tid after its name. Ours are above any that Linux gives out. */
enum {
    FIRST_OWN_TID = 10000000
};

/* This is where a slice was drawn. */
struct lane {
    int pid, tid;
    int64_t slice; /* So many slices came before it. */
};

struct canvas;

/* These functions store what is drawn. They get times from the origin, and consume `args`. No
 * text that they get outlasts the call. */
struct canvas_form {
    void (*process)(struct canvas *canvas, int pid, const char *title);
    void (*lane)(struct canvas *canvas, struct lane lane, const char *name);
    void (*slice)(struct canvas *canvas, struct lane lane, const char *category, const char *name,
                  int64_t start, int64_t end, cJSON *args);
    void (*flow)(struct canvas *canvas, const char *name, struct lane from, int64_t from_time,
                 struct lane to, int64_t to_time);
    void (*counter)(struct canvas *canvas, int pid, const char *name, const char *series,
                    int64_t time, int64_t value);
    bool lacks_holders; /* It wants only the totals of memory. */
};

/* It is the first member of its form's own struct, and starts with only `form` and `origin` set. */
struct canvas {
    const struct canvas_form *form;
    int64_t origin; /* the time that becomes zero */
    int process_count, own_tid_count;
    struct timeline_counts counts;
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

/* Adds a process with that title, and returns its pid. */
int canvas_process(struct canvas *canvas, const char *title);

/* A track's slices must come by start time, the longest first. `args` is consumed, or NULL. */
struct lane canvas_slice(struct canvas *canvas, struct track *track, const char *category,
                         const char *name, int64_t start, int64_t end, cJSON *args);

/* A flow comes after both slices. Each time lies in its slice, and `from_time` is not the later. */
void canvas_flow(struct canvas *canvas, const char *name, struct lane from, int64_t from_time,
                 struct lane to, int64_t to_time);

/* Viewers call its track "<name> <series>". A series' values must come by time. */
void canvas_counter(struct canvas *canvas, int pid, const char *name, const char *series,
                    int64_t time, int64_t value);

void track_free(struct track *track);
