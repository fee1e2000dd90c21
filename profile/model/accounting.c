#include "profile/model/accounting.h"

struct builder {
    const struct detail *detail;
    struct shares shares;
    int64_t *first_share; /* by exec */
};

static int64_t *filled_with_none(int64_t count)
{
    int64_t *indexes = must_calloc(count, sizeof(*indexes));
    for (int64_t i = 0; i < count; i++)
        indexes[i] = NONE;
    return indexes;
}

static int64_t share_of(struct builder *builder, int64_t exec, int64_t device)
{
    int64_t last = NONE;
    for (int64_t i = builder->first_share[exec]; i != NONE; i = builder->shares.all[i].next) {
        if (builder->shares.all[i].device == device)
            return i;
        last = i;
    }
    int64_t added = arrlen(builder->shares.all);
    arrput(builder->shares.all, ((struct share){.exec = exec, .device = device, .next = NONE}));
    *(last == NONE ? &builder->first_share[exec] : &builder->shares.all[last].next) = added;
    return added;
}

static void add_work(struct builder *builder)
{
    const struct detail *detail = builder->detail;
    array_for_each (work, detail->work) {
        if (work->exec == NONE)
            continue;
        int64_t index = share_of(builder, work->exec, work->device);
        builder->shares.of_work[work - detail->work] = index;
        builder->shares.all[index].device_events++;
        builder->shares.all[index].accelerator_ns += work->end - work->start;
    }
}

static void add_block(struct builder *builder, const struct block_event *block)
{
    int64_t index = share_of(builder, block->exec, block->device);
    builder->shares.of_block[block - builder->detail->blocks] = index;
    if (block->bytes < 0 && block->time > builder->detail->execs[block->exec].end)
        return;
    struct share *share = &builder->shares.all[index];
    share->requested_bytes += MAX(block->bytes, 0);
    share->residual_bytes += block->bytes;
    share->persistent_bytes += block->is_persistent ? block->bytes : 0;
    share->peak_bytes = MAX(share->peak_bytes, share->residual_bytes);
}

static void add_device_blocks(struct builder *builder)
{
    struct map levels = {0};
    array_for_each (block, builder->detail->blocks) {
        if (block->exec == NONE || block->device == HOST_DEVICE)
            continue;
        int64_t level = map_get(&levels, block->device, NONE);
        if (level == NONE)
            level = map_get_or_put(&levels, block->device,
                                   detail_memory_level(builder->detail, block->device));
        if (block->level == level)
            add_block(builder, block);
    }
    map_free(&levels);
}

/* The host bytes of an op that runs on a GPU are left out, so that no figure mixes the two. */
static void add_host_blocks(struct builder *builder)
{
    array_for_each (block, builder->detail->blocks) {
        if (block->exec == NONE || block->device != HOST_DEVICE)
            continue;
        int64_t first = builder->first_share[block->exec];
        if (first == NONE || builder->shares.all[first].device == HOST_DEVICE)
            add_block(builder, block);
    }
}

/* An exec that touched no device, such as a view, goes where the node's other execs went. */
static void place_host_time(struct builder *builder)
{
    const struct exec *execs = builder->detail->execs;
    struct map devices = {0};
    array_for_each (share, builder->shares.all) {
        if (map_get(&devices, execs[share->exec].node, HOST_DEVICE) == HOST_DEVICE)
            map_put(&devices, execs[share->exec].node, share->device);
    }
    for (int64_t exec = 0; exec < arrlen(execs); exec++) {
        if (execs[exec].is_scope)
            continue;
        int64_t first = builder->first_share[exec];
        if (first == NONE)
            first = share_of(builder, exec, map_get(&devices, execs[exec].node, HOST_DEVICE));
        builder->shares.all[first].has_host_time = true;
    }
    map_free(&devices);
}

struct shares shares_compute(const struct detail *detail)
{
    struct builder builder = {
        .detail = detail,
        .shares.of_work = filled_with_none(arrlen(detail->work)),
        .shares.of_block = filled_with_none(arrlen(detail->blocks)),
        .first_share = filled_with_none(arrlen(detail->execs)),
    };
    add_work(&builder);
    add_device_blocks(&builder);
    add_host_blocks(&builder);
    place_host_time(&builder);
    free(builder.first_share);
    return builder.shares;
}

void shares_free(struct shares *shares)
{
    arrfree(shares->all);
    free(shares->of_work);
    free(shares->of_block);
}

void node_figures_add(struct node_figures *sum, const struct node_figures *more)
{
    sum->execs += more->execs;
    sum->device_events += more->device_events;
    sum->host_ns += more->host_ns;
    sum->accelerator_ns += more->accelerator_ns;
    sum->host_micros += more->host_micros;
    sum->accelerator_micros += more->accelerator_micros;
    sum->requested_bytes += more->requested_bytes;
    sum->peak_bytes += more->peak_bytes;
    sum->residual_bytes += more->residual_bytes;
    sum->persistent_bytes += more->persistent_bytes;
    sum->most_persistent_bytes = MAX(sum->most_persistent_bytes, more->most_persistent_bytes);
}

static bool is_same_row(const struct node_figures *a, const struct node_figures *b)
{
    return a->node == b->node && a->device == b->device && a->step_class == b->step_class &&
           a->source == b->source;
}

void figure_table_add(struct figure_table *table, const struct node_figures *figures)
{
    /* Keys can collide, and a row then takes the next free one. */
    uint64_t key = pair_key(figures->node, figures->source) ^ (uint64_t)figures->device << 56 ^
                   (uint64_t)figures->step_class << 28;
    for (int64_t row; (row = map_get(&table->index, (int64_t)key, NONE)) != NONE; key++) {
        if (is_same_row(&table->rows[row], figures)) {
            node_figures_add(&table->rows[row], figures);
            return;
        }
    }
    map_put(&table->index, (int64_t)key, arrlen(table->rows));
    arrput(table->rows, *figures);
}

void figure_table_free(struct figure_table *table)
{
    arrfree(table->rows);
    map_free(&table->index);
}

/* Adds to the sum, and returns by how many microseconds that raises it once rounded. */
static int64_t add_and_round(int64_t *sum_ns, int64_t ns)
{
    *sum_ns += ns;
    return rounded_micros(*sum_ns) - rounded_micros(*sum_ns - ns);
}

void figure_table_round(struct figure_table *table)
{
    struct map first_rows = {0};
    int64_t(*sums)[2] = must_calloc(arrlen(table->rows) + 1, sizeof(*sums));
    array_for_each (row, table->rows) {
        int64_t first =
            map_get_or_put(&first_rows, pair_key(row->node, row->device), row - table->rows);
        row->host_micros = add_and_round(&sums[first][0], row->host_ns);
        row->accelerator_micros = add_and_round(&sums[first][1], row->accelerator_ns);
    }
    free(sums);
    map_free(&first_rows);
}

void figure_table_sum_persistent(struct figure_table *table)
{
    struct map sums = {0};
    array_for_each (row, table->rows) {
        if (row->persistent_bytes)
            map_add(&sums, pair_key(row->node, row->device), row->persistent_bytes);
    }
    array_for_each (row, table->rows)
        row->most_persistent_bytes = map_get(&sums, pair_key(row->node, row->device), 0);
    map_free(&sums);
}

void figure_table_add_kernels(struct figure_table *table, const struct detail *detail)
{
    array_for_each (work, detail->work) {
        if (work->exec != NONE)
            figure_table_add(table,
                             &(struct node_figures){.node = detail->execs[work->exec].node,
                                                    .device = work->device,
                                                    .execs = 1,
                                                    .accelerator_ns = work->end - work->start,
                                                    .source = work->name});
    }
}

struct node_figures share_figures(const struct detail *detail, const struct share *share)
{
    const struct exec *exec = &detail->execs[share->exec];
    return (struct node_figures){
        .node = exec->node,
        .device = share->device,
        .execs = share->has_host_time && !exec->is_continued,
        .device_events = share->device_events,
        .host_ns = share->has_host_time ? exec->host_ns : 0,
        .accelerator_ns = share->accelerator_ns,
        .requested_bytes = share->requested_bytes,
        .peak_bytes = share->peak_bytes,
        .residual_bytes = share->residual_bytes,
        .persistent_bytes = share->persistent_bytes,
        .source = exec->source,
    };
}

void figure_table_add_detail(struct figure_table *table, const struct detail *detail)
{
    struct shares shares = shares_compute(detail);
    array_for_each (share, shares.all) {
        struct node_figures figures = share_figures(detail, share);
        figure_table_add(table, &figures);
    }
    shares_free(&shares);
}
