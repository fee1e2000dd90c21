/* The digest: a profile on disk, in its tape's folder. docs/formats.md describes it. */
#ifndef PROFILE_DIGEST_H
#define PROFILE_DIGEST_H

#include "profile/base/error.h"
#include "profile/profile.h"

#define DIGEST_FILE "digest"

enum {
    DIGEST_VERSION = 1
};

struct digest_writer;

/* Starts the digest afresh. Returns NULL if another process is writing it, or it cannot be written.
 */
struct digest_writer *digest_begin(const char *tape_folder);

/* Appends the rows that the profile has gained. */
void digest_append(struct digest_writer *writer, const struct profile *profile);

/* Completes the digest from a finished profile, or with NULL leaves it unfinished. Frees the
 * writer. Returns 0 or the negative errno of the first failure. */
int digest_end(struct digest_writer *writer, const struct profile *profile);

/* Returns 0; -ENODATA if the digest is absent, unfinished or damaged, which the tape can mend; or
 * another error, with a message. */
int digest_read(const char *tape_folder, struct profile **result, struct error *error);

#endif
