/* Finds and lists the rows of steps, evaluations and saves.
 *
 * In a long run the profile's tables have merged rows in place of most old ones, and figures of the
 * whole run come from those. What needs an old step's own row gets it here, from the row files.
 * Such a row is valid until the next call for that profile. */
#pragma once

#include "profile/model/profile.h"

/* These return NULL if there is none, or only a merged row is left of it. */
const struct step *profile_find_step(const struct profile *profile, int64_t number);
const struct step *profile_step_at(const struct profile *profile, int64_t time);
/* This gives the last step that had ended by then. */
const struct step *profile_step_before(const struct profile *profile, int64_t time);

/* Whether the number lies within a merged row of steps. */
bool profile_has_merged_step(const struct profile *profile, int64_t number);

/* Goes through the tables in order, and gives merged rows as they are. Zero all but `profile`. */
struct table_walk {
    const struct profile *profile;
    int64_t step, non_step;
};

/* Returns NULL at the end. */
const struct step *table_walk_next(struct table_walk *walk);

/* Goes through the run in order, and gives a merged row only where the rows in it are gone. It
 * holds the row files open, so a second walk gives the same rows, until row_files_release(). */
struct row_walk {
    struct table_walk tables;
    int64_t next, end; /* the serials that are being read from the files */
    int64_t group_end; /* of the last group (see struct merging) that was looked for there */
    bool has_failed;   /* it has ended early, since a file changed while it was read */
};

/* It may leave out rows that end before `since`. */
struct row_walk row_walk_begin(const struct profile *profile, int64_t since);
const struct step *row_walk_next(struct row_walk *walk);
