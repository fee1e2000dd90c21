#include "tape/rank.h"

#include "tape/folder.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static const struct tape_rank unknown = {-1, 0, TAPE_RANK_UNKNOWN};

static const struct {
    const char *rank, *world_size;
} schedulers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMIX_RANK", "SLURM_NTASKS"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
};

static int64_t number_in(const char *variable, int64_t otherwise)
{
    const char *text = getenv(variable);
    if (!text || !isdigit((unsigned char)*text))
        return otherwise;
    char *end;
    long long number = strtoll(text, &end, 10);
    return !*end && number < TAPE_MAX_RANKS ? number : otherwise;
}

static struct tape_rank scheduler_rank(void)
{
    for (size_t i = 0; i < sizeof(schedulers) / sizeof(*schedulers); i++) {
        int64_t number = number_in(schedulers[i].rank, -1);
        if (number >= 0)
            return (struct tape_rank){number, number_in(schedulers[i].world_size, 0),
                                      TAPE_RANK_FROM_SCHEDULER};
    }
    return unknown;
}

/* Lightning sets no RANK. Past the first node, the size of a node is needed, which it omits too. */
static struct tape_rank rank_by_node(int64_t local_rank, int64_t world_size)
{
    int64_t node = number_in("NODE_RANK", number_in("GROUP_RANK", 0));
    int64_t node_size = number_in("LOCAL_WORLD_SIZE", 0), number = node * node_size + local_rank;
    return (node && !node_size) || number >= world_size
               ? unknown
               : (struct tape_rank){number, world_size, TAPE_RANK_FROM_LAUNCHER};
}

/* A launcher's variables come first, because it often runs as one task of a scheduler. */
struct tape_rank tape_rank_in_environment(void)
{
    int64_t number = number_in("RANK", -1), world_size = number_in("WORLD_SIZE", 0);
    if (number >= 0)
        return (struct tape_rank){number, world_size, TAPE_RANK_FROM_LAUNCHER};
    /* If the sizes agree, the job has only copied the scheduler's variables. */
    struct tape_rank task = scheduler_rank();
    int64_t local_rank = number_in("LOCAL_RANK", -1);
    return local_rank >= 0 && world_size && world_size != task.world_size
               ? rank_by_node(local_rank, world_size)
               : task;
}

int tape_write_late_rank(const char *tape_folder, struct tape_rank rank)
{
    char text[64];
    snprintf(text, sizeof(text), "%d %d %d\n", (int)rank.number, (int)rank.world_size,
             (int)rank.source);
    return tape_replace_small_file(tape_folder, TAPE_RANK_FILE, text);
}

void tape_read_late_rank(const char *tape_folder, struct tape_process *process)
{
    char text[64], *end = text;
    tape_read_small_file(tape_folder, TAPE_RANK_FILE, text, sizeof(text));
    bool is_sound = true;
    int64_t numbers[3];
    for (int i = 0; i < 3; i++) {
        numbers[i] = strtoll(end, &end, 10);
        is_sound &= numbers[i] >= 0 && numbers[i] < TAPE_MAX_RANKS;
    }
    if (!is_sound || *end != '\n')
        return;
    process->rank = numbers[0];
    process->world_size = numbers[1];
    process->rank_source = numbers[2];
}
