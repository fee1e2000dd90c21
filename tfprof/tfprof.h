/* This library reads and writes the files of TensorFlow's profiler, tfprof, and gives its views and
 * checkers for any input.
 *
 * Those files hold more than a profile does: a graph, and figures by tfprof's own accounting. A
 * model keeps that, and is opaque outside this folder. A model is loaded from files or made from a
 * profile. It can then be described, drawn as a timeline, and exported. Its steps go by their
 * numbers.
 *
 * The only other public headers are views/view.h and checkers.h. Their operations take a profile
 * and a model that may be NULL, and choose between the two themselves. */
#pragma once

#include "profile/base/error.h"
#include "profile/reduce/options.h"

#include <stdio.h>

struct model;
struct tfprof_file;

/* These are tfprof's figures for a node. All but the last two are measured in each step. */
enum figure {
    FIGURE_EXEC,
    FIGURE_ACCELERATOR,
    FIGURE_CPU,
    FIGURE_EXEC_COUNT,
    FIGURE_REQUESTED,
    FIGURE_PEAK,
    FIGURE_RESIDUAL,
    FIGURE_OUTPUT,
    FIGURE_PARAMETERS,
    FIGURE_FLOAT_OPS,
    FIGURE_COUNT
};

/* Adds the file to an array for tfprof_load(), or returns false if it is none of tfprof's. A `step`
 * of NONE numbers the file by its position. */
bool tfprof_take_file(struct tfprof_file **files, const char *path, int64_t step);

/* Given the paths in a folder, this adds its RunMetadata with their graph and op log, or else its
 * profile, or else its timelines. Returns false if it has none of those. */
bool tfprof_take_folder(struct tfprof_file **files, char **paths);

/* Reads the files, with those that the options name, as one model and one process. That process is
 * added to `processes`, and cannot be joined with any that is there. The caller frees the model,
 * also after a failure. */
int tfprof_load(struct tfprof_file **files, const struct reduce_options *options,
                struct model **model, struct profile ***processes, char ***warnings,
                struct error *error);
void tfprof_files_free(struct tfprof_file *files);

/* Reads TensorFlow's __LOG_MEMORY__ lines, amid any other output, into a profile without a model.
 * Returns -ENOMSG if the file has no such line. */
int memory_log_input_load(const char *path, const struct reduce_options *options,
                          struct profile **profile, char ***warnings, struct error *error);

/* The model has the step `only`, or with NULL each complete step that the profile has kept. It
 * borrows the profile's names of kernels. */
struct model *model_from_profile(const struct profile *profile, const struct detail *only);
void model_free(struct model *model);

struct model_facts {
    const int64_t *steps; /* their numbers in order, borrowed from the model */
    int64_t step_count;
    double coverage;       /* the share of the graph's nodes that ran; negative if unknown */
    bool has_source_lines; /* which come from an op log */
    bool lacks_kernels;    /* a step ran on a GPU, but has no stream:all */
    bool has_set_up_step;  /* step 0 is one of several, so exact means leave it out */
};

struct model_facts model_facts(const struct model *model);

/* Fails if the model lacks step `*number`. NONE is replaced by the step of median length. */
int model_choose_step(const struct model *model, int64_t *number, struct error *error);

/* This says how busy and how full each device was, which tfprof's sums cannot tell. */
struct model_use {
    int64_t wall_ns; /* per step, from its first start to its last end */
    struct device_use {
        int64_t device;
        int64_t busy_ns;    /* the union of its kernels and copies, per step */
        int64_t peak_bytes; /* the most at any moment; NONE if unknown */
    } * devices;            /* the caller frees the array */
};

/* With a step of NONE, times are means without the set-up step, and peaks are of all steps. */
struct model_use model_use_of(const struct model *model, int64_t number);

struct model_slice {
    const char *category, *name;
    int64_t start, end;
    const char *op, *kernel;      /* NULL if unknown */
    int64_t thread, output_bytes; /* 0 if unknown */
};

/* A timeline is drawn on a canvas, in nanoseconds. Slices and counters belong to the latest group,
 * and a flow names its slices by their order, from 0. */
struct model_canvas {
    void *context;
    void (*group)(void *context, const char *title);
    void (*slice)(void *context, const struct model_slice *slice);
    void (*flow)(void *context, const char *name, int64_t from, int64_t from_time, int64_t to,
                 int64_t to_time);
    void (*counter)(void *context, const char *name, const char *series, int64_t time,
                    int64_t value);
};

/* These two take a step that the model has. It is drawn in the lanes of tfprof's own timeline. */
int64_t model_step_start_ns(const struct model *model, int64_t number);
void model_draw(const struct model *model, int64_t number, const struct model_canvas *canvas);

enum model_format {
    FORMAT_PROFILE_PROTO,
    FORMAT_RUN_METADATA, /* holds one step */
    FORMAT_COST_GRAPH,
    FORMAT_MEMORY_LOG,
};

/* Writes a step that the model has, or with NONE all of them. An export of one step may take the
 * others out of the model. */
void model_export(FILE *out, struct model *model, enum model_format format, int64_t number);
