/* The reduced recording of one process: what the reducer makes, the digest stores, and every
 * analysis reads. Include this header for all of it.
 *
 * A profile is a set of tables, which tables.h lists. Their rows are described by subject, in
 * process.h, nodes.h, steps.h, merged_steps.h, time_parts.h, memory.h, collectives.h and detail.h.
 * This header has the operations on a whole profile, in the same order.
 *
 * An input creates a profile, the reducer or the digest fills it, and it is then only read. Rows
 * from a file have been checked against schema.c, so their indexes can be followed unchecked. */
#pragma once

#include "profile/model/stacks.h"
#include "profile/model/tables.h"

/* The first is for a tape, and the second for another tool's file. */
struct profile *profile_create(const char *origin);
struct profile *profile_create_import(const char *origin, enum input_kind kind,
                                      const char *framework);
void profile_free(struct profile *profile);

static inline const char *profile_text(const struct profile *profile, string_id id)
{
    return strings_get(&profile->strings, id);
}

/* The process. */

static inline const struct input_traits *profile_input(const struct profile *profile)
{
    return process_input(&profile->process);
}

/* Since when CUPTI has been off, or 0 if it is on, though it may have had pauses. */
static inline int64_t profile_kernels_off_from(const struct profile *profile)
{
    return profile->recording.kernels_paused_ns ? profile->recording.kernels_off_again
                                                : profile->process.kernels_off_since;
}

/* The time from its first record to the end of its last, device work included. */
int64_t profile_length(const struct profile *profile);

void profile_add_loss(struct profile *profile, const char *cause, int64_t count);
int64_t profile_loss(const struct profile *profile, const char *cause);

/* Nodes and devices. */

static inline const char *profile_node_name(const struct profile *profile, int64_t node)
{
    return profile_text(profile, profile->nodes[node].name);
}

/* The row of a device, added if it is new. It is valid until the next one is added. */
struct device *profile_device(struct profile *profile, int64_t device);

bool profile_is_simulated(const struct profile *profile);

/* Steps and their time. */

/* The profile to take step times from: `loop` for a trace that marks no steps, or else this one. */
static inline const struct profile *profile_with_steps(const struct profile *profile)
{
    return profile->loop ? profile->loop : profile;
}

/* The count includes the steps in merged rows. */
int64_t profile_step_count(const struct profile *profile);

/* The class of the steps that averages use, and how many steps it has. */
enum step_class profile_averaged_class(const struct profile *profile);
int64_t profile_averaged_count(const struct profile *profile);

/* Step 0 has the set-up, and so is compared with nothing, unless it is the only step. */
static inline bool profile_is_timed(const struct profile *profile, const struct step *step)
{
    return step->step_class != CLASS_WARM_UP || arrlast(profile->steps).step_class == CLASS_WARM_UP;
}

/* The time of the pauses that begin in [start, end). */
int64_t pauses_in(const struct profile *profile, int64_t start, int64_t end);

/* The time of the pauses in a step or a non-step. A merged row has none. */
int64_t step_pauses(const struct profile *profile, const struct step *step);

/* The step time, which leaves out pauses. For a merged row it is the sum. */
int64_t step_time(const struct profile *profile, const struct step *step);

/* The first of the step's `device_count` rows, with their pauses still in them. */
const struct step_device *step_devices_of(const struct profile *profile, const struct step *step);

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator. */
#define step_for_each_device(item, profile, step)                                                  \
    for (const struct step_device *item##_first = step_devices_of(profile, step),                  \
                                  *item = item##_first;                                            \
         item && item < item##_first + (step)->device_count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A step's row for a device, without pauses, and with NONE for the peaks of a trace that has no
 * totals. */
struct step_device profile_step_device(const struct profile *profile, const struct step *step,
                                       int64_t device);

/* Memory. */

/* These return NULL if there is none. */
const struct memory *profile_find_memory(const struct profile *profile, int64_t device,
                                         enum memory_level level);
const struct snapshot *profile_snapshot(const struct profile *profile, const struct memory *memory,
                                        enum snapshot_purpose purpose);

/* One level speaks for each GPU. The host's does only without a GPU, or in a memory log. */
bool profile_is_main_memory(const struct profile *profile, const struct memory *memory);

/* The highest peak of any GPU, or in a job without one the host's. It is NONE if unknown. */
int64_t profile_peak_memory(const struct profile *profile);

/* Kept steps. */

/* These return NULL if there is none. */
const struct detail *profile_kept_for(const struct profile *profile, enum keep_reason reason);
const struct detail *profile_kept_step(const struct profile *profile, int64_t number);
const struct detail *profile_kept_at(const struct profile *profile, int64_t time);

/* A detail that is no step goes by the next number, so a recording without steps is step 0. */
int64_t profile_detail_number(const struct profile *profile, const struct detail *detail);

/* What was still open at the end of the detail is known to have lasted until then. */
static inline int64_t profile_seen_until(const struct profile *profile, const struct detail *detail)
{
    int64_t end = detail->header.end;
    return detail->header.is_cut_short ? MAX(end, profile->recording.seen_until) : end;
}

/* Returns NULL for a detail that is no step. */
static inline const struct step *profile_step_of(const struct profile *profile,
                                                 const struct detail *detail)
{
    return detail->header.row == NONE ? NULL : &profile->steps[detail->header.row];
}

/* The level that describes a device in this step. */
enum memory_level detail_memory_level(const struct detail *detail, int64_t device);

/* Frees the arrays, and leaves them empty. */
void detail_free(struct detail *detail);
