/* The digest is a profile on disk, in its tape's folder. schema.c defines its rows, and
 * docs/internals/formats.md describes the file.
 *
 * A writer locks the digest, begins it, writes any number of checkpoints, and ends it. While the
 * job runs the digest holds only names and nodes, which never change. The checkpoint beside it has
 * the rest as of some step, so that reducing can go on from there once the start of the tape is
 * gone. A reader returns only a profile that is sound. */
#pragma once

#include "profile/base/error.h"
#include "profile/model/checkpoint_rows.h"

enum {
    DIGEST_VERSION = 2
};

/* A profile as of some step, and the reducer's state at that step. */
struct checkpoint {
    struct profile *profile;
    struct state_row *state;
    int64_t digest_size; /* the bytes of the digest that it goes with */
    uint32_t version;    /* of that digest */
};

/* Returns 0; -ENODATA if the digest is absent, unfinished or damaged, which the tape can mend; or
 * another error, with a message. */
int digest_read(const char *tape_folder, struct profile **result, struct error *error);

/* Reads as digest_read() does, but leaves out the kept steps, which are most of the file. */
int digest_read_figures(const char *tape_folder, struct profile **result, struct error *error);

/* Returns false if there is no sound one. The caller frees the profile and the state. */
bool digest_read_checkpoint(const char *tape_folder, struct checkpoint *checkpoint);

/* Gives a sound profile of version 1 what version 2 added, as far as its rows tell. */
void digest_migrate(struct profile *profile);

struct digest_writer;

/* Returns NULL if another process is writing the digest, it cannot be written, or it is of a newer
 * version: that may hold steps which the tape no longer does. */
struct digest_writer *digest_lock(const char *tape_folder);

/* Drops what the digest holds beyond the checkpoint, or with NULL everything. */
void digest_begin(struct digest_writer *writer, const struct checkpoint *from);

/* Appends the names and nodes that the profile has gained, and replaces the checkpoint. Returns its
 * size, or 0 if it could not be written. */
int64_t digest_write_checkpoint(struct digest_writer *writer, const struct profile *profile,
                                const struct state_row *state);

/* Instead of digest_begin(): what is there stays until digest_end() has written a profile. */
void digest_begin_replacement(struct digest_writer *writer);

/* Completes the digest from a finished profile, or with NULL leaves it unfinished. Frees the
 * writer. Returns 0 or the negative errno of the first failure. */
int digest_end(struct digest_writer *writer, const struct profile *profile);
