#include "cli/views/memory.h"

static void start_row(struct csv *csv, const struct profile *profile, int64_t device)
{
    CSV_IF_KNOWN(csv, profile->process.rank, profile->process.pid);
    csv_device(csv, device);
}

void memory_csv_holders_heading(struct csv *csv, enum holder_grouping grouping)
{
    static const char *const names[] = {"node", "module", "source", "kind", "op"};
    CSV_TEXTS(csv, "rank", "pid", "device", "bytes", "blocks", names[grouping],
              grouping == BY_HOLDER ? "source" : NULL);
    csv_end_row(csv);
}

void memory_csv_holders(struct csv *csv, const struct profile *profile,
                        const struct snapshot *snapshot, enum holder_grouping grouping)
{
    struct holder *holders = memory_holders(profile, snapshot, grouping);
    struct holder rest = {"(allocation not recorded)", "",
                          .bytes = memory_unattributed(profile, snapshot), .blocks = NONE};
    if (rest.bytes)
        arrput(holders, rest);
    array_for_each (holder, holders) {
        start_row(csv, profile, snapshot->device);
        csv_integer(csv, holder->bytes);
        csv_if_known(csv, holder->blocks);
        CSV_TEXTS(csv, holder->name, grouping == BY_HOLDER ? holder->source : NULL);
        csv_end_row(csv);
    }
    arrfree(holders);
}

void memory_csv_nodes_heading(struct csv *csv)
{
    CSV_TEXTS(csv, "rank", "pid", "device", "requested_bytes", "peak_bytes", "residual_bytes",
              "temporary_bytes", "output_bytes", "persistent_bytes", "node");
    csv_end_row(csv);
}

void memory_csv_nodes(struct csv *csv, const struct profile *profile, const struct detail *step,
                      int64_t device)
{
    struct node_bytes *rows = memory_node_bytes(profile, step, device);
    array_for_each (row, rows) {
        start_row(csv, profile, device);
        CSV_IF_KNOWN(csv, row->requested, row->peak, row->residual, row->temporary, row->output,
                     row->persistent);
        csv_text(csv, row->node);
        csv_end_row(csv);
    }
    arrfree(rows);
}
