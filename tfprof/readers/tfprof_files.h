/* This reads files of known kinds, binary or text, into one finished model. It refuses files that
 * do not go together, such as a whole profile with anything else. The caller frees the model, also
 * after a failure. */
#ifndef TFPROF_READERS_TFPROF_FILES_H
#define TFPROF_READERS_TFPROF_FILES_H

#include "profile/base/error.h"
#include "profile/base/progress.h"
#include "tfprof/model/model.h"
#include "tfprof/readers/tfprof_kinds.h"

struct tfprof_file {
    char *path;
    struct tfprof_form form;
    int64_t step; /* NONE for its position among the files of steps */
};

int tfprof_files_read(const struct tfprof_file *files, const struct progress *progress,
                      struct model **model, char ***warnings, struct error *error);

#endif
