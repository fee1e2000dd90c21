/* What a profile has open of its row files: their descriptors, and the block that was read last.
 *
 * Each profile owns one cache. Only row_files.c fills it, and it changes even under a const
 * profile. A step in the cache has the complement of an index into `devices` as its `first_device`,
 * which tells it from a step in the profile's tables. */
#pragma once

#include "profile/base/map.h"
#include "profile/model/steps.h"

/* The temporary file's number. That file holds new blocks until row_files_adopt(). */
enum {
    TEMPORARY_ROW_FILE = NONE
};

struct row_cache {
    enum {
        ROWS_TO_TEMPORARY_FILE,
        ROWS_TO_FOLDER,
        ROWS_TO_NOWHERE,
    } destination;          /* of new blocks */
    struct map descriptors; /* by file: the temporary one, and those that are held */
    struct step *rows;
    struct step_device *devices;
    bool has_devices;
};

/* Frees the block and closes the files. Closing the temporary one loses the blocks in it. */
void row_cache_clear(struct row_cache *cache, bool closes_temporary);
