/* This tells which of TensorFlow's profiler protos a file holds, and then parses it. The kind goes
 * by the start of the content, never by the name, so a file that is broken later still has one. */
#pragma once

#include "tfprof/model/model.h"

/* A guess between two of these goes to the earlier. */
enum tfprof_kind {
    TFPROF_PROFILE,
    TFPROF_RUN_METADATA,
    TFPROF_STEP_STATS,
    TFPROF_OP_LOG,
    TFPROF_GRAPH,
    TFPROF_NO_KIND,
};

struct tfprof_form {
    enum tfprof_kind kind;
    bool is_text;
    size_t start;     /* of a text, after other output */
    bool is_timeline; /* StepStats, but drawn as a Chrome trace */
};

struct tfprof_file {
    char *path;
    struct tfprof_form form;
    int64_t step; /* NONE for its position among the files of steps */
};

static inline bool tfprof_has_steps(enum tfprof_kind kind)
{
    return kind == TFPROF_RUN_METADATA || kind == TFPROF_STEP_STATS;
}

struct tfprof_form tfprof_form_of(const char *path);

/* The message is in the model's arena. The file must not be a timeline. */
int tfprof_file_parse(const struct tfprof_file *file, struct model *model, void **message,
                      char ***warnings, struct error *error);
