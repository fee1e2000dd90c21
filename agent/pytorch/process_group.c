/* Learns the rank and size of torch.distributed's default group at the moment when it is made, so
 * that they are known whether the job later destroys the group or is killed.
 *
 * init_process_group() constructs a c10d::ProcessGroup and then gives its rank to
 * c10::SetGlobalRank(). A release without that function has its first group taken for the default.
 */
#include "agent/pytorch/adapter.h"
#include "agent/symbols.h"
#include "tape/own_rank.h"

#include <stdint.h>

#define TORCH_LIBRARY "libtorch_cpu.so"
#define SET_GLOBAL_RANK "_ZN3c1013SetGlobalRankEl"
#define STORE                                                                                      \
    "N3c1013intrusive_ptrINS_5StoreENS1_6detail34intrusive_target_default_null_typeIS3_EEEE"
#define CONSTRUCT "_ZN4c10d12ProcessGroupC1E" STORE "ii"
#define CONSTRUCT_WITH_OPTIONS                                                                     \
    "_ZN4c10d12ProcessGroupC1ERK" STORE "iiNS2_INS0_7OptionsENS5_ISA_EEEE"

static _Atomic int newest_rank = -1, newest_size;

static void note_group(int rank, int size, const void *original)
{
    newest_rank = rank;
    newest_size = size;
    if (tape_own_rank().source != TAPE_RANK_FROM_GROUP && !symbols_find(SET_GLOBAL_RANK, original))
        tape_own_rank_set_group(rank, size);
}

/* Classes that are passed by value arrive as pointers. */
void pytorch_construct_group(void *group, void *store, int rank, int size) EXPORTED_AS(CONSTRUCT);
void pytorch_construct_group(void *group, void *store, int rank, int size)
{
    FIND_ORIGINAL(pytorch_construct_group, CONSTRUCT, TORCH_LIBRARY);
    note_group(rank, size, original);
    original(group, store, rank, size);
}

void pytorch_construct_old_group(void *group, void *store, int rank, int size, void *options)
    EXPORTED_AS(CONSTRUCT_WITH_OPTIONS);
void pytorch_construct_old_group(void *group, void *store, int rank, int size, void *options)
{
    FIND_ORIGINAL(pytorch_construct_old_group, CONSTRUCT_WITH_OPTIONS, TORCH_LIBRARY);
    note_group(rank, size, original);
    original(group, store, rank, size, options);
}

/* Destroying the group gives -1, which changes nothing here. */
void pytorch_set_global_rank(int64_t rank) EXPORTED_AS(SET_GLOBAL_RANK);
void pytorch_set_global_rank(int64_t rank)
{
    FIND_ORIGINAL(pytorch_set_global_rank, SET_GLOBAL_RANK, C10_LIBRARY);
    tape_own_rank_set_group(rank, rank == newest_rank ? newest_size : 0);
    original(rank);
}
