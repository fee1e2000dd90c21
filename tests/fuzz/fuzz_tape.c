/* The input is a run's files, one after another; each starts at a magic number. The first digest of
 * a process is its digest, and the next its checkpoint. The header's spare word says the rest. */
#include "profile/model/digest.h"
#include "tape/chunk.h"
#include "tape/folder.h"
#include "tests/fuzz/commands.h"
#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <unistd.h>

#define FIRST_TAPE "run/" TAPE_FOLDER_PREFIX "0"

enum {
    AFTER_A_MISSING_SEGMENT = 1,
    OF_THE_NEXT_PROCESS = 2,
    MAX_FILES = 12
};

static const uint8_t *next_file(const uint8_t *from, const uint8_t *end)
{
    const uint8_t *tape = memmem(from, end - from, CHUNK_TAPE_MAGIC, strlen(CHUNK_TAPE_MAGIC));
    end = tape ? tape : end;
    const uint8_t *digest =
        memmem(from, end - from, CHUNK_DIGEST_MAGIC, strlen(CHUNK_DIGEST_MAGIC));
    return digest ? digest : end;
}

static void write_unmarked(const char *path, const uint8_t *data, size_t size)
{
    size_t spare = offsetof(struct chunk_file_header, reserved);
    uint8_t *copy = memcpy(must_malloc(size), data, size);
    if (size > spare)
        copy[spare] = 0;
    write_file(path, copy, size);
    free(copy);
}

/* Returns whether the first process has a digest. */
static bool write_run(const uint8_t *data, const uint8_t *end)
{
    int process = 0, segments = 0, digests = 0;
    for (int files = 0; data < end && files < MAX_FILES; files++) {
        const uint8_t *next = next_file(data + 1, end);
        struct chunk_file_header header = {0};
        memcpy(&header, data, MIN(sizeof(header), (size_t)(next - data)));
        if (header.reserved & OF_THE_NEXT_PROCESS && files) {
            process++;
            segments = digests = 0;
        }
        char folder[PATH_MAX], path[PATH_MAX];
        tape_path(folder, "run/" TAPE_FOLDER_PREFIX "%d", process);
        tape_create_parents(folder);
        if (memcmp(header.magic, CHUNK_DIGEST_MAGIC, sizeof(header.magic)) == 0) {
            tape_path(path, "%s/%s", folder, digests++ ? TAPE_CHECKPOINT_FILE : TAPE_DIGEST_FILE);
        } else {
            segments += (int)(header.reserved & AFTER_A_MISSING_SEGMENT);
            tape_segment_path(path, folder, segments++);
        }
        write_unmarked(path, data, next - data);
        data = next;
    }
    return access(FIRST_TAPE "/" TAPE_DIGEST_FILE, F_OK) == 0;
}

/* The digest's reader checks every index, so it also checks the reducer. */
static void check_own_digest(void)
{
    struct profile *profile;
    struct error error;
    if (access(FIRST_TAPE "/" TAPE_DIGEST_FILE, F_OK) != 0)
        return;
    if (digest_read(FIRST_TAPE, &profile, &error))
        fail("the digest that was made of this tape cannot be read");
    profile_free(profile);
}

void fuzz_tape(const uint8_t *data, size_t size)
{
    clear_scratch();
    bool has_digest = write_run(data, data + size);
    run_some_commands("run", data, size);
    if (!has_digest)
        check_own_digest();
}
