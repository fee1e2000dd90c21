/* Usage: bench-many-ranks FOLDER RANKS STEPS LATE-RANK
 *
 * Writes a run of many ranks, as their followers would have. Two small jobs go through the real
 * reducer, a late one and a waiting one, and each rank gets the digest of one with its own jitter.
 */
#include "profile/model/digest.h"
#include "profile/model/row_files.h"
#include "tests/unit/script.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
    LAYERS = 200,
    LAYERS_PER_BUCKET = 25,
    KERNEL_NS = 2000,
    TRANSFER_NS = 1000,
    LATENESS_NS = 400000,
    JITTER_NS = 500,
};

static void all_reduce(struct script *s, int64_t duration)
{
    int64_t span = script_begin(s, TAPE_SPAN_COLLECTIVE, "ncclAllReduce");
    script_add(s, TAPE_COLLECTIVE)->collective =
        (struct tape_collective){strings_add_text(&s->names, "0x1234"), NONE, .bytes = 1 << 20};
    script_launch(s, "ncclDevKernel_AllReduce", duration);
    script_end(s, span);
}

static struct profile *train(int64_t steps, bool is_late)
{
    struct script s = script_new();
    for (int64_t step = 0; step < steps; step++) {
        int64_t fetch = script_begin(&s, TAPE_SPAN_LABEL, "enumerate(DataLoader)#");
        s.now += is_late ? LATENESS_NS : 0;
        script_end(&s, fetch);
        for (int layer = 0; layer < LAYERS; layer++) {
            char name[64];
            snprintf(name, sizeof(name), "model::layer_%d", layer);
            int64_t op = script_begin(&s, TAPE_SPAN_OP, name), block = script_allocate(&s, 4096);
            script_launch(&s, "gemm", KERNEL_NS);
            script_free(&s, block, 4096);
            script_end(&s, op);
            int64_t wait = layer == 0 && !is_late ? LATENESS_NS : 0;
            if (layer % LAYERS_PER_BUCKET == 0)
                all_reduce(&s, TRANSFER_NS + wait);
            s.now += wait;
        }
        script_add(&s, TAPE_STEP_MARK);
    }
    script_add(&s, TAPE_END);
    struct profile *profile = script_reduce(&s);
    /* Many ranks share it, and get only a digest each. */
    row_files_clear(profile);
    return profile;
}

static void add_jitter(struct profile *profile, uint64_t seed, int sign)
{
    array_for_each (row, profile->collectives) {
        seed = seed * UINT64_C(6364136223846793005) + 1;
        row->device_sum_ns += sign * (int64_t)((seed >> 33) % JITTER_NS);
    }
}

static bool write_rank(const char *run, struct profile *profile, int64_t rank)
{
    char *folder = must_format("%s/tape-host-%lld", run, (long long)rank);
    struct digest_writer *writer = mkdir(folder, 0777) == 0 ? digest_lock(folder) : NULL;
    free(folder);
    if (!writer)
        return false;
    profile->process.rank = profile->process.pid = rank;
    add_jitter(profile, rank, 1);
    digest_begin(writer, NULL);
    int status = digest_end(writer, profile);
    add_jitter(profile, rank, -1);
    return !status;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    int64_t ranks = strtoll(argv[2], NULL, 10), steps = strtoll(argv[3], NULL, 10);
    int64_t late_rank = strtoll(argv[4], NULL, 10);
    struct profile *late = train(steps, true), *waiting = train(steps, false);
    bool is_written = true;
    for (int64_t rank = 0; is_written && rank < ranks; rank++)
        is_written = write_rank(argv[1], rank == late_rank ? late : waiting, rank);
    if (!is_written)
        perror(argv[1]);
    profile_free(late);
    profile_free(waiting);
    return !is_written;
}
