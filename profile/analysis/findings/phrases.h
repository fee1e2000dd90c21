/* These are the words for ranks, places, hangs and signals that findings share with the `ranks`
 * command and the summary, so that all of them say the same. The comments give examples. */
#pragma once

#include "profile/analysis/ranks/ranks.h"

/* Such as "SIGKILL"; "a signal" for an unusual one. */
const char *signal_name(int64_t signal);

/* Such as "rank 3"; a process without a rank goes by its pid or its file. */
struct label rank_name(const struct ranks *ranks, const struct rank *rank);

/* Such as "gpu:0", or among several processes "gpu:1 of rank 3" or "gpu:0 of pid 812". */
struct label device_name(const struct ranks *ranks, const struct rank *rank, int64_t device);

/* Such as "ranks 0-3, 7": of an array of rank numbers, of one of indexes into `ranks->all`, and of
 * the late ranks other than `ranks->late`. */
struct label rank_numbers_text(const int64_t *numbers);
struct label ranks_list_text(const struct ranks *ranks, const int64_t *indexes);
struct label ranks_also_late(const struct ranks *ranks);

/* Such as "in the DataLoader"; empty if the place is unknown. */
struct label timed_place_text(const struct ranks *ranks, const struct timed_place *place);

/* Such as ", mostly in the DataLoader"; empty unless the place has most of `whole_ns`. */
struct label place_if_most(const struct ranks *ranks, const struct timed_place *place,
                           int64_t whole_ns);

/* Such as "spends 20 ms longer waiting for input data, mostly in the DataLoader". */
struct label timed_place_excess(const struct ranks *ranks, const struct timed_place *place);

/* Each gives one sentence. The second needs `ranks->late`, and the third `ranks->late_start`. */
struct label ranks_hang_sentence(const struct ranks *ranks, const struct hang *hang);
struct label ranks_late_sentence(const struct ranks *ranks);
struct label ranks_late_start_sentence(const struct ranks *ranks);
