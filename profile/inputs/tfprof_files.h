/* TensorFlow's profiler files as INPUT: protos, binary or text, gzipped or not, told by content. */
#ifndef PROFILE_INPUTS_TFPROF_FILES_H
#define PROFILE_INPUTS_TFPROF_FILES_H

#include "profile/base/error.h"
#include "profile/inputs/progress.h"
#include "profile/tfprof/model.h"

/* A guess between two of these goes to the earlier. */
enum tfprof_kind {
    TFPROF_PROFILE,
    TFPROF_RUN_METADATA,
    TFPROF_STEP_STATS,
    TFPROF_OP_LOG,
    TFPROF_GRAPH,
    TFPROF_NO_KIND,
};

struct tfprof_file {
    char *path;
    enum tfprof_kind kind;
    int64_t step; /* NONE for its position among the files of steps */
};

/* By its start, so a file that is broken further on still has its kind. */
enum tfprof_kind tfprof_kind_of(const char *path);

/* Reads them all into one model. */
int tfprof_files_read(const struct tfprof_file *files, const struct progress *progress,
                      struct model **model, struct error *error);

#endif
