/* Stands in for libFuzzer where the build has none: it mutates the seeds without looking at
 * coverage, and so gives the same inputs on every run.
 *
 * Usage: fuzz --target=NAME --scratch=DIR RUNS FINDING SEED-FILE...
 * FINDING holds the input that is being run, and so is left by a fault. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/pick.h"

#include <stdio.h>

enum {
    FIRST_SEED = 5,
    ROOM = 1 << 17,
    MAX_MUTATIONS = 4
};

static uint64_t seed;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room)
{
    if (!size)
        return 0;
    size_t at = pick(&seed, (int64_t)size), from = pick(&seed, (int64_t)size);
    size_t length = 1 + pick(&seed, (int64_t)MIN(size - MAX(at, from), 16));
    int64_t number = awkward_number(data[at], &seed);
    switch (pick(&seed, 8)) {
    case 0:
        return pick(&seed, 2) ? at : replace(data, size, room, at, length, "", 0);
    case 1:
        return replace(data, size, room, at, 0, data + from, length);
    case 2:
    case 3:
        data[at] ^= 1U << pick(&seed, 8);
        return size;
    default:
        memcpy(data + at, &number, MIN(length, sizeof(number)));
        return size;
    }
}

static size_t read_seed(uint8_t *data, const char *path)
{
    size_t size;
    void *whole = read_file(path, &size);
    memcpy(data, whole, size = MIN(size, ROOM));
    free(whole);
    return size;
}

int main(int argc, char **argv)
{
    static uint8_t data[ROOM];
    LLVMFuzzerInitialize(&argc, &argv);
    if (argc <= FIRST_SEED)
        fail("there are no seeds");
    long runs = strtol(argv[3], NULL, 10), seeds = argc - FIRST_SEED;
    for (long run = 0; run < seeds + runs; run++) {
        size_t size = read_seed(data, argv[FIRST_SEED + run % seeds]);
        for (int64_t i = run < seeds ? 0 : 1 + pick(&seed, MAX_MUTATIONS); i; i--)
            size = LLVMFuzzerCustomMutator(data, size, ROOM, pick(&seed, INT32_MAX));
        write_file(argv[4], data, size);
        uint8_t *exact = memcpy(must_malloc(size), data, size);
        LLVMFuzzerTestOneInput(exact, size);
        free(exact);
    }
    return remove(argv[4]);
}
