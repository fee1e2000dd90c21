/* The comparison of ranks. */
#ifndef CLI_VIEWS_RANKS_H
#define CLI_VIEWS_RANKS_H

#include "cli/views/time_split.h"
#include "profile/analysis/ranks/ranks.h"

void ranks_print(FILE *out, const struct ranks *ranks, bool shows_all);
void ranks_print_csv(FILE *out, const struct ranks *ranks);
cJSON *ranks_json(const struct ranks *ranks);

/* If there are over `most`, those that are waited for longest. */
void ranks_print_table(FILE *out, const struct ranks *ranks, int64_t most);

/* A rank's figures: as members of an object, or as an array to go with one of their keys. */
void rank_add_json(cJSON *object, const struct ranks *ranks, const struct rank *rank);
cJSON *rank_json_keys(void);
cJSON *rank_json_values(const struct ranks *ranks, const struct rank *rank);

/* One sentence each, for a hang, `ranks->late` and `ranks->late_start.rank`. Those two must be set.
 */
struct label ranks_hang_sentence(const struct ranks *ranks, const struct hang *hang);
struct label ranks_late_sentence(const struct ranks *ranks);
struct label ranks_late_start_sentence(const struct ranks *ranks);

/* Hangs, which rank is late, and which began late. */
void ranks_print_verdict(FILE *out, const struct ranks *ranks);

/* That a rank is missing, has died or lost records, or that the run was simulated. */
void ranks_print_caveats(FILE *out, const struct ranks *ranks);

/* "simulated" and "lost", of all ranks together. */
void ranks_add_caveats_json(cJSON *object, const struct ranks *ranks);

/* "rank 3", or for a process without one its pid or file. */
struct label rank_name(const struct ranks *ranks, const struct rank *rank);

/* Such as "ranks 9-15". */
struct label ranks_also_late(const struct ranks *ranks);

struct label activity_place(const struct ranks *ranks, const struct activity *activity);

/* Such as "20 ms longer waiting for input data, in the DataLoader". */
struct label activity_excess(const struct ranks *ranks, const struct activity *activity);

/* "node", "source" and "cuda_call". */
void activity_add_json(cJSON *object, const struct ranks *ranks, const struct activity *activity);

#endif
