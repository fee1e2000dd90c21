#include "cli/render/ranks.h"

static void add_row(struct csv *csv, const struct ranks *ranks, const struct rank *rank)
{
    CSV_IF_KNOWN(csv, rank->process.rank, rank->process.pid);
    CSV_TEXTS(csv, ranks_text(ranks, rank->process.host),
              rank->device == NONE ? "" : text_device(rank->device).text);
    CSV_IF_KNOWN(csv, rank->steps, rank->median_step_ns, rank->peak_bytes, rank->matched,
                 rank->steps_with_collectives, rank->waiting_ns, rank->transfer_ns,
                 rank->arrived_last, rank->caused_ns);
    csv_flag(csv, rank->is_late);
    time_parts_csv(csv, rank->has_split ? rank->parts : NULL, 1);
    csv_text(csv, ranks_text(ranks, rank->origin));
    csv_end_row(csv);
}

void ranks_print_csv(FILE *out, const struct ranks *ranks)
{
    struct csv csv = {.out = out};
    CSV_TEXTS(&csv, "rank", "pid", "host", "device", "steps", "median_step_ns",
              "peak_allocated_bytes", "collectives", "steps_with_collectives", "waiting_ns",
              "transfer_ns", "arrived_last", "waited_for_ns", "late");
    time_parts_csv_heading(&csv);
    csv_text(&csv, "input");
    csv_end_row(&csv);
    array_for_each (rank, ranks->all)
        add_row(&csv, ranks, rank);
    ranks_print_caveats(stderr, ranks);
}
