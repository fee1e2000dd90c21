#include "cli/views/memory_tables.h"

#include "profile/analysis/fitting/failure_words.h"

#include <inttypes.h>

static struct label label_of(const char *name, const char *source, bool is_compiled)
{
    return text_place(name, source, is_compiled ? ", whole compiled graph" : "");
}

struct label memory_site_label(const struct profile *profile, int64_t index)
{
    const struct site *site = &profile->sites[index];
    return label_of(profile_node_name(profile, site->node), profile_text(profile, site->source),
                    site->traits & EXEC_COMPILED);
}

struct label memory_growth_label(const struct profile *profile, const struct folded_growth *row)
{
    return label_of(row->name, row->source, profile->sites[row->sum.site].traits & EXEC_COMPILED);
}

static struct label block_label(const void *row)
{
    const struct block_figures *block = row;
    if (strcmp(block->kind, "parameters") == 0 && !block->has_named_holder)
        return label_of(parameters_name(block->module).text, block->source, false);
    return label_of(block->holder, block->source, block->is_compiled);
}

static struct label lifetime_text(const void *row)
{
    const struct block_figures *block = row;
    return text_label("%s", !block->is_freed             ? "until the end"
                            : block->lifetime_ns == NONE ? "-"
                                                         : text_time(block->lifetime_ns).text);
}

static struct label tensor_text(const void *row)
{
    return shape_text(&((const struct block_figures *)row)->shape);
}

#define HOLDER(name) MEMBER(holder, name)
#define BLOCK(name) MEMBER(block_figures, name)
#define NODE(name) MEMBER(node_bytes, name)

/* The unattributed bytes are negative if an input's blocks exceed its totals. */
const struct column holder_columns[] = {
    {"bytes", "bytes", UNIT_BYTES, HOLDER(bytes), .data = ONLY_IN_JSON, .is_always_known = true},
    {NULL, "share", SHARE(holder, bytes, of_bytes), .is_always_known = true},
    {"blocks", "blocks", UNIT_COUNT, HOLDER(blocks), .data = ONLY_IN_JSON, .unknown = ""},
    {0},
};

/* Only holders that are nodes have these. */
static const struct column site_columns[] = {
    {"source", NULL, UNIT_SOURCE, HOLDER(source)},
    {"compiled", NULL, UNIT_FLAG, HOLDER(is_compiled), .data = ONLY_IN_JSON},
    {"recomputed", NULL, UNIT_FLAG, HOLDER(is_recomputed), .data = ONLY_IN_JSON},
    {0},
};

const struct column block_columns[] = {
    {"address", NULL, UNIT_COUNT, BLOCK(address)},
    {"bytes", "bytes", UNIT_BYTES, BLOCK(bytes)},
    {"node", NULL, NAME(block_figures, node)},
    {"source", NULL, UNIT_SOURCE, BLOCK(source)},
    {"module", NULL, UNIT_TEXT, BLOCK(module)},
    {"kind", "kind", UNIT_TEXT, BLOCK(kind)},
    {"step", "from step", UNIT_COUNT, BLOCK(step)},
    {"allocated_ns", NULL, UNIT_TIME, BLOCK(allocated_ns)},
    {"freed_step", NULL, UNIT_COUNT, BLOCK(freed_step)},
    {"freed_ns", NULL, UNIT_TIME, BLOCK(freed_ns)},
    {"lifetime_ns", "lives for", UNIT_TIME, BLOCK(lifetime_ns), .text = lifetime_text},
    {0},
};

/* A table has these after the others, and the first only if some block has a shape. */
static const struct column tensor_column[] = {
    {NULL, "tensor", UNIT_TEXT, BLOCK(holder), .text = tensor_text}, {0}};
static const struct column block_name_column[] = {
    {NULL, "node (source)", UNIT_TEXT, BLOCK(holder), .text = block_label}, {0}};

/* The output is negative if an op frees a parameter or a buffer that it has itself allocated. */
const struct column node_bytes_columns[] = {
    {"node", NULL, NAME(node_bytes, node), .data = ONLY_IN_JSON},
    {"requested_bytes", "requested", UNIT_BYTES, NODE(requested)},
    {"peak_bytes", "peak", UNIT_BYTES, NODE(peak)},
    {"residual_bytes", "residual", UNIT_BYTES, NODE(residual)},
    {"output_bytes", NULL, UNIT_BYTES, NODE(output), .data = ONLY_IN_JSON, .is_always_known = true},
    {"temporary_bytes", "temporary", UNIT_BYTES, NODE(temporary)},
    {NULL, "output", UNIT_BYTES, NODE(output), .is_always_known = true},
    {"output_bytes", NULL, UNIT_BYTES, NODE(output), .data = ONLY_IN_CSV},
    {"persistent_bytes", "persistent", UNIT_BYTES, NODE(persistent)},
    {"node", "node", NAME(node_bytes, node), .data = ONLY_IN_CSV},
    {0},
};

static const struct {
    const char *list, *key, *title, *heading;
} groupings[] = {
    [BY_HOLDER] = {"holders", "node", "Holders", "node (source)"},
    [BY_MODULE] = {"by_module", "module", "Modules", "module"},
    [BY_SOURCE] = {"by_source", "source", "Source lines", "source"},
    [BY_KIND] = {"by_kind", "kind", "Kinds", "kind"},
    [BY_STACK] = {"by_stack", "source", "Source lines", "source"},
};

static bool is_by_code(enum holder_grouping grouping)
{
    return grouping == BY_SOURCE || grouping == BY_STACK;
}

static void add_holder(struct table *table, struct holder holder, const char *if_unnamed)
{
    if (!holder.bytes)
        return;
    columns_add_row(table, holder_columns, &holder);
    const char *name = *holder.name ? holder.name : if_unnamed;
    if (!*holder.name && *holder.source)
        table_add(table, stack_text(holder.source).text);
    else
        table_add(table, label_of(name, holder.source, holder.is_compiled).text);
}

void memory_print_holder_lines(FILE *out, const struct profile *profile,
                               const struct snapshot *snapshot)
{
    enum {
        SHOWN_KINDS = 3
    };
    struct holder *kinds = memory_holders(profile, snapshot, BY_KIND);
    struct label list = {""};
    for (int64_t i = 0; i < MIN(arrlen(kinds), SHOWN_KINDS); i++)
        list = text_label("%s%s%s %s", list.text, i ? ", " : "", kinds[i].name,
                          text_bytes(kinds[i].bytes).text);
    if (kinds)
        text_line(out, "Held as: %s", list.text);
    arrfree(kinds);
    struct holder *holders = memory_holders(profile, snapshot, BY_HOLDER);
    if (holders && *holders->name)
        text_line(out, "Largest holder: %s, %s", text_bytes(holders->bytes).text,
                  label_of(holders->name, holders->source, holders->is_compiled).text);
    arrfree(holders);
}

void memory_print_holder_table(FILE *out, const struct profile *profile,
                               const struct snapshot *snapshot, enum holder_grouping grouping,
                               int64_t limit)
{
    struct table table = {.ends_with_name = true, .has_paths = true};
    columns_add_headings(&table, holder_columns);
    table_add(&table, groupings[grouping].heading);
    struct strings names = {0};
    struct holder *holders = folded_holders(
        profile, snapshot, is_by_code(grouping) ? BY_STACK : grouping, chosen_folding, &names);
    /* A row for "1 more" might as well name it. */
    int64_t shown = arrlen(holders) <= limit + 1 ? arrlen(holders) : limit;
    for (int64_t i = 0; i < shown; i++)
        add_holder(&table, holders[i], grouping == BY_MODULE ? "(no module)" : "(no source)");
    add_holder(&table, memory_holders_beyond(holders, shown),
               text_label("(%" PRId64 " more)", arrlen(holders) - shown).text);
    add_holder(&table, memory_unattributed(profile, snapshot), "");
    table_print(&table, out);
    arrfree(holders);
    strings_free(&names);
}

/* JSON and CSV have a row for each layer, and only their lists by module take a depth. */
static struct holder *listed_holders(const struct profile *profile, const struct snapshot *snapshot,
                                     enum holder_grouping grouping, struct strings *names)
{
    struct folding folding = {.is_unfolded = true, chosen_folding.depth};
    return grouping == BY_MODULE && folding.depth
               ? folded_holders(profile, snapshot, grouping, folding, names)
               : memory_holders(profile, snapshot, grouping);
}

void memory_print_holders(FILE *out, const struct profile *profile, const struct snapshot *snapshot,
                          enum holder_grouping grouping, int64_t limit)
{
    text_title(out,
               snapshot->purpose == SNAPSHOT_PEAK ? "%s at the %s peak" : "%s on %s at that moment",
               groupings[grouping].title, text_device(snapshot->device).text);
    memory_print_holder_table(out, profile, snapshot, grouping, limit);
}

void memory_print_blocks(FILE *out, const struct profile *profile, const struct snapshot *snapshot,
                         int64_t limit)
{
    struct block_figures *blocks = memory_largest_blocks(profile, snapshot, limit);
    if (!blocks)
        return;
    text_title(out, "Largest blocks");
    const struct column columns[] = {
        {INCLUDE(block_columns)},
        {INCLUDE(array_find(block, blocks, block->shape.rank) ? tensor_column : NULL)},
        {INCLUDE(block_name_column)},
        {0},
    };
    columns_print_table(out, columns, ALL_ROWS(blocks));
    arrfree(blocks);
}

void memory_print_nodes(FILE *out, const struct profile *profile, const struct detail *step,
                        int64_t device, int64_t limit)
{
    text_title(out, "Bytes of each node on %s, %s", text_device(device).text,
               step ? "in that step"
                    : "as means per step; persistent is the most from any one step");
    struct strings names = {0};
    struct node_bytes *rows = folded_node_bytes(profile, step, device, &names);
    columns_print_table(out, node_bytes_columns, ROWS(rows, limit));
    if (arrlen(rows) > limit)
        text_line(out, "  (%" PRId64 " more; --all lists them)", arrlen(rows) - limit);
    arrfree(rows);
    strings_free(&names);
}

void memory_add_holders_json(cJSON *object, const struct profile *profile,
                             const struct snapshot *snapshot)
{
    for (size_t grouping = 0; grouping < COUNT_OF(groupings); grouping++) {
        const struct column columns[] = {
            is_by_code(grouping)
                ? site_columns[0]
                : (struct column){groupings[grouping].key, NULL, UNIT_TEXT, HOLDER(name)},
            {INCLUDE(grouping == BY_HOLDER ? site_columns : NULL)},
            {INCLUDE(holder_columns)},
            {0},
        };
        struct strings names = {0};
        struct holder *holders = listed_holders(profile, snapshot, grouping, &names);
        columns_json_list(object, groupings[grouping].list, columns, ALL_ROWS(holders));
        arrfree(holders);
        strings_free(&names);
    }
    json_add(object, "unattributed_bytes",
             snapshot ? json_integer(memory_unattributed(profile, snapshot).bytes) : NULL);
}

void memory_add_shape_json(cJSON *object, const struct shape *shape)
{
    cJSON *sizes = shape_bytes(shape) ? cJSON_CreateArray() : NULL;
    for (int64_t i = 0; sizes && i < shape->rank; i++)
        cJSON_AddItemToArray(sizes, json_integer(shape->sizes[i]));
    json_add(object, "shape", sizes);
    json_add_text(object, "dtype", sizes ? tape_dtype(shape->dtype).name : "");
}

static cJSON *block_json(const struct block_figures *block)
{
    cJSON *object = columns_json(cJSON_CreateObject(), block_columns, block);
    memory_add_shape_json(object, &block->shape);
    return object;
}

void memory_add_blocks_json(cJSON *object, const struct profile *profile,
                            const struct snapshot *snapshot, int64_t limit)
{
    struct block_figures *blocks = memory_largest_blocks(profile, snapshot, limit);
    cJSON *list = cJSON_AddArrayToObject(object, "largest_blocks");
    array_for_each (block, blocks)
        cJSON_AddItemToArray(list, block_json(block));
    arrfree(blocks);
}

cJSON *memory_block_json(const struct profile *profile, const struct profile *steps,
                         const struct held_block *block)
{
    struct block_figures figures = memory_block(profile, steps, block);
    return block_json(&figures);
}

static void start_csv_row(struct csv *csv, const struct profile *profile, int64_t device)
{
    CSV_IF_KNOWN(csv, profile->process.rank, profile->process.pid);
    csv_field(csv, text_device(device).text);
}

void memory_csv_holders_heading(struct csv *csv, enum holder_grouping grouping)
{
    CSV_TEXTS(csv, "rank", "pid", "device", "bytes", "blocks", groupings[grouping].key);
    columns_csv_heading(csv, "", grouping == BY_HOLDER ? site_columns : NULL);
    columns_csv_heading(csv, "", holder_columns);
    csv_end_row(csv);
}

void memory_csv_holders(struct csv *csv, const struct profile *profile,
                        const struct snapshot *snapshot, enum holder_grouping grouping)
{
    struct strings names = {0};
    struct holder *holders = listed_holders(profile, snapshot, grouping, &names);
    struct holder rest = memory_unattributed(profile, snapshot);
    if (rest.bytes)
        arrput(holders, rest);
    array_for_each (holder, holders) {
        start_csv_row(csv, profile, snapshot->device);
        csv_integer(csv, holder->bytes);
        csv_if_known(csv, holder->blocks);
        if (*holder->name)
            csv_text(csv, holder->name);
        else
            csv_source(csv, holder->source);
        columns_csv(csv, grouping == BY_HOLDER ? site_columns : NULL, holder);
        columns_csv(csv, holder_columns, holder);
        csv_end_row(csv);
    }
    arrfree(holders);
    strings_free(&names);
}

void memory_csv_nodes_heading(struct csv *csv)
{
    CSV_TEXTS(csv, "rank", "pid", "device");
    columns_csv_heading(csv, "", node_bytes_columns);
    csv_end_row(csv);
}

void memory_csv_nodes(struct csv *csv, const struct profile *profile, const struct detail *step,
                      int64_t device)
{
    struct node_bytes *rows = memory_node_bytes(profile, step, device);
    array_for_each (row, rows) {
        start_csv_row(csv, profile, device);
        columns_csv(csv, node_bytes_columns, row);
        csv_end_row(csv);
    }
    arrfree(rows);
}
