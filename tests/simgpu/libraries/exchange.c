#include "tests/simgpu/libraries/exchange.h"
#include "tests/simgpu/common/base.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

struct exchange_post {
    _Atomic uint64_t round;
    _Atomic pid_t process;
    /* Rounds alternate, since a rank can be one round ahead of a reader, but never two. */
    _Alignas(8) uint8_t offers[2][EXCHANGE_BYTES];
};

static size_t size_of(const struct exchange *exchange)
{
    size_t ranks = (size_t)exchange->ranks;
    return ranks * sizeof(struct exchange_post) + ranks * ranks * sizeof(struct mailbox);
}

bool exchange_open(struct exchange *exchange, uint64_t id, int rank, int ranks)
{
    char name[64];
    snprintf(name, sizeof(name), "/simgpu-nccl-%016" PRIx64, id);
    *exchange = (struct exchange){.rank = rank, .ranks = ranks, .posts = MAP_FAILED};
    int file = shm_open(name, O_RDWR | O_CREAT, 0600);
    if (file < 0)
        return false;
    if (ftruncate(file, (off_t)size_of(exchange)) == 0)
        exchange->posts =
            mmap(NULL, size_of(exchange), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (exchange->posts != MAP_FAILED) {
        exchange->posts[rank].process = getpid();
        exchange_swap(exchange, NULL, 0);
    }
    shm_unlink(name);
    return exchange->posts != MAP_FAILED;
}

void exchange_close(struct exchange *exchange)
{
    munmap(exchange->posts, size_of(exchange));
}

struct mailbox *exchange_mailbox(const struct exchange *exchange, int from, int to)
{
    return (struct mailbox *)(exchange->posts + exchange->ranks) +
           (ptrdiff_t)from * exchange->ranks + to;
}

bool exchange_has_ended(const struct exchange *exchange, int rank)
{
    pid_t process = exchange->posts[rank].process;
    return process && kill(process, 0) != 0 && errno == ESRCH;
}

void exchange_give_up(const struct exchange *exchange, int rank)
{
    fprintf(stderr, "simgpu: NCCL rank %d waits for rank %d, which has ended\n", exchange->rank,
            rank);
    _exit(1);
}

static void wait_for(const struct exchange *exchange, int rank)
{
    const struct exchange_post *post = &exchange->posts[rank];
    while (post->round < exchange->round) {
        if (exchange_has_ended(exchange, rank) && post->round < exchange->round)
            exchange_give_up(exchange, rank);
        sleep_ns(EXCHANGE_POLL_NS);
    }
}

void exchange_swap(struct exchange *exchange, const void *offer, size_t bytes)
{
    struct exchange_post *own = &exchange->posts[exchange->rank];
    exchange->round++;
    if (bytes)
        memcpy(own->offers[exchange->round % 2], offer, bytes);
    own->round = exchange->round;
    for (int rank = 0; rank < exchange->ranks; rank++)
        wait_for(exchange, rank);
}

const void *exchange_offer_of(const struct exchange *exchange, int rank)
{
    return exchange->posts[rank].offers[exchange->round % 2];
}
