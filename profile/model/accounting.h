/* Accounts a step's time and bytes to nodes and devices, by the rules of tfprof's ExecProfile.
 *
 * shares_compute() divides a detail into shares, one for each exec and device. A figure table then
 * sums shares into rows of node figures, for one step or many. Each exec's host time is in exactly
 * one share, and no share mixes the bytes of the host with those of a GPU. */
#pragma once

#include "profile/base/map.h"
#include "profile/model/profile.h"

/* What one exec of a node did on one device. */
struct share {
    int64_t exec, device;
    bool has_host_time; /* true for one share of each exec that is not a scope */
    int64_t device_events, accelerator_ns;
    int64_t requested_bytes;  /* all that the exec allocated */
    int64_t peak_bytes;       /* the most of that which was live at once */
    int64_t residual_bytes;   /* what was still live when it ended */
    int64_t persistent_bytes; /* what of that outlives the next step */
    int64_t next;             /* the exec's next share */
};

struct shares {
    struct share *all;
    int64_t *of_work;  /* an index into `all`, or NONE, for each of the detail's work items */
    int64_t *of_block; /* the same for its block events; a free counts under its allocation */
};

struct shares shares_compute(const struct detail *detail);
void shares_free(struct shares *shares);

/* The microseconds are left at 0, for figure_table_round(). */
struct node_figures share_figures(const struct detail *detail, const struct share *share);

/* Rows of node figures, one for each node, device, step class and source line. */
struct figure_table {
    struct node_figures *rows;
    struct map index;
};

void figure_table_add(struct figure_table *table, const struct node_figures *figures);
void figure_table_add_detail(struct figure_table *table, const struct detail *detail);
void figure_table_add_kernels(struct figure_table *table, const struct detail *detail);

/* Fills in one step's microseconds, so that a node's total on a device is rounded once. */
void figure_table_round(struct figure_table *table);

/* Fills in one step's most_persistent_bytes. */
void figure_table_sum_persistent(struct figure_table *table);
void figure_table_free(struct figure_table *table);

static inline int64_t rounded_micros(int64_t nanoseconds)
{
    return (nanoseconds + 500) / 1000;
}

void node_figures_add(struct node_figures *sum, const struct node_figures *more);
