#include "cli/views/bandwidth.h"

static struct label algorithm_text(const void *row)
{
    return bandwidth_text(((const struct bandwidth *)row)->algorithm_bytes_per_second);
}

static struct label bus_text(const void *row)
{
    return bandwidth_text(((const struct bandwidth *)row)->bus_bytes_per_second);
}

#define FIGURE(name) MEMBER(bandwidth, name)

const struct column bandwidth_columns[] = {
    {"group_size", NULL, UNIT_COUNT, FIGURE(group_size)},
    {"algorithm_bytes_per_second", NULL, UNIT_COUNT, FIGURE(algorithm_bytes_per_second)},
    {"bus_bytes_per_second", "bus bandwidth", UNIT_COUNT, FIGURE(bus_bytes_per_second),
     .text = bus_text},
    {"bandwidth_includes_waiting", NULL, UNIT_FLAG, FIGURE(includes_waiting)},
    {0},
};

static const struct column sum_columns[] = {
    {"count", "count", UNIT_COUNT, FIGURE(count)},
    {"mean_bytes", "mean size", UNIT_BYTES, FIGURE(mean_bytes)},
    {"transfer_ns", "total time", UNIT_TIME, FIGURE(ns)},
    {NULL, "algorithm", UNIT_COUNT, FIGURE(algorithm_bytes_per_second), .text = algorithm_text},
    {INCLUDE(bandwidth_columns)},
    {NULL, "ranks", UNIT_COUNT, FIGURE(group_size)},
    {0},
};

struct group_row {
    const char *kind, *group;
    struct bandwidth bandwidth;
};

static const struct column group_columns[] = {
    {"collective", "collective", UNIT_TEXT, MEMBER(group_row, kind)},
    {NULL, NULL, GROUP(group_row, bandwidth, sum_columns)},
    {"group", "group", UNIT_TEXT, MEMBER(group_row, group), .unknown = "?"},
    {0},
};

/* The caller frees the array. */
static struct group_row *group_rows(const struct ranks *ranks)
{
    struct group_row *rows = NULL;
    array_for_each (sum, ranks->bandwidths)
        arrput(rows,
               ((struct group_row){sum->kind, ranks_text(ranks, sum->group), sum->bandwidth}));
    return rows;
}

void bandwidth_print_waiting_note(FILE *out)
{
    text_line(out,
              "  Bus bandwidth is measured over the steps, and includes waiting for other ranks.");
}

void bandwidths_print_note(FILE *out, const struct ranks *ranks)
{
    text_line(out,
              "Bus bandwidth is defined as in nccl-tests, and timed by the fastest rank's kernel "
              "in each collective.%s",
              array_find(sum, ranks->bandwidths, sum->bandwidth.includes_waiting)
                  ? " It includes waiting for the ranks that were not recorded."
                  : "");
}

void bandwidths_print(FILE *out, const struct ranks *ranks, int64_t most)
{
    struct group_row *rows = group_rows(ranks);
    if (!rows)
        return;
    fputc('\n', out);
    columns_print_table(out, group_columns, ROWS(rows, most));
    if (most < arrlen(rows))
        text_line(out, "  (%td more that take less time; `steptape ranks --all` lists them)",
                  arrlen(rows) - most);
    fputc('\n', out);
    bandwidths_print_note(out, ranks);
    arrfree(rows);
}

void bandwidths_add_json(cJSON *object, const struct ranks *ranks)
{
    struct group_row *rows = group_rows(ranks);
    columns_json_list(object, "bandwidths", group_columns, ALL_ROWS(rows));
    arrfree(rows);
}
