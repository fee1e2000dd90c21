#include "profile/analysis/folded_memory.h"

#include "profile/base/map.h"
#include "profile/frameworks/framework.h"
#include "profile/model/stacks.h"

struct label parameters_name(const char *module)
{
    return text_label("%s%sparameters", module, *module ? "/" : "");
}

static int64_t holder_weight(const void *row)
{
    return MAX(((const struct holder *)row)->bytes, 0);
}

static void add_holder(void *row, const void *other)
{
    struct holder *sum = row;
    const struct holder *more = other;
    sum->bytes += more->bytes;
    sum->blocks += more->blocks;
    sum->is_compiled |= more->is_compiled;
    sum->is_recomputed |= more->is_recomputed;
}

static int largest_first(const void *a, const void *b)
{
    const struct holder *x = a, *y = b;
    return ORDER(y->bytes, x->bytes) ?: strcmp(x->name, y->name) ?: strcmp(x->source, y->source);
}

static int64_t holder_key(struct strings *ids, const char *name, const char *source)
{
    return pair_key(strings_add_text(ids, name), stack_ends_id(ids, source));
}

/* Renames the holders that have nothing but parameters. */
static void name_parameters(const struct profile *profile, const struct snapshot *snapshot,
                            struct holder *holders, struct strings *names)
{
    struct strings ids = {0};
    struct map bytes = {0}, modules = {0};
    array_for_each (block, profile->held_blocks) {
        if (block->snapshot != snapshot - profile->snapshots || block->kind != KIND_PARAMETERS ||
            framework_of(profile)->names_holders)
            continue;
        int64_t key = holder_key(&ids, profile_text(profile, block->holder),
                                 profile_text(profile, profile->sites[block->site].source));
        map_add(&bytes, key, block->bytes);
        map_put(&modules, key, block->module);
    }
    array_for_each (holder, holders) {
        int64_t key = holder_key(&ids, holder->name, holder->source);
        if (map_get(&bytes, key, NONE) != holder->bytes)
            continue;
        struct label name = parameters_name(profile_text(profile, map_get(&modules, key, 0)));
        holder->name = strings_get(names, strings_add_text(names, name.text));
    }
    strings_free(&ids);
    map_free(&bytes);
    map_free(&modules);
}

struct holder *folded_holders(const struct profile *profile, const struct snapshot *snapshot,
                              enum holder_grouping grouping, struct folding folding,
                              struct strings *names)
{
    const struct row_kind kind = {
        ROW_KIND(holder, name), ROW_SOURCE(holder, source), .names_modules = grouping == BY_MODULE,
        holder_weight,          .add = add_holder,          largest_first};
    struct holder *rows = memory_holders(profile, snapshot, grouping);
    if (rows && grouping == BY_HOLDER)
        name_parameters(profile, snapshot, rows, names);
    if (grouping == BY_HOLDER || grouping == BY_MODULE)
        fold_rows(rows, &kind, folding, names);
    return rows;
}

static int64_t node_weight(const void *row)
{
    const struct node_bytes *bytes = row;
    return MAX(MAX(bytes->requested, bytes->persistent), 0);
}

static void add_node(void *row, const void *other)
{
    struct node_bytes *sum = row;
    const struct node_bytes *more = other;
    sum->requested += more->requested;
    sum->peak += more->peak;
    sum->residual += more->residual;
    sum->output += more->output;
    sum->temporary += more->temporary;
    sum->persistent += more->persistent;
}

static int most_bytes_first(const void *a, const void *b)
{
    const struct node_bytes *x = a, *y = b;
    return ORDER(node_weight(y), node_weight(x)) ?: strcmp(x->node, y->node);
}

/* Says so of a node whose bytes are mostly weights, as are those of the op that moves the model. */
static void mark_parameters(const struct profile *profile, int64_t device, struct node_bytes *rows,
                            struct strings *names)
{
    const struct memory *memory = profile_find_memory(profile, device, LEVEL_TENSORS);
    const struct snapshot *peak = memory ? profile_snapshot(profile, memory, SNAPSHOT_PEAK) : NULL;
    struct map bytes = {0};
    array_for_each (block, profile->held_blocks) {
        const char *node = profile_node_name(profile, profile->sites[block->site].node);
        if (peak && block->snapshot == peak - profile->snapshots && block->kind == KIND_PARAMETERS)
            map_add(&bytes, strings_add_text(names, node), block->bytes);
    }
    array_for_each (row, rows) {
        int64_t weights = map_get(&bytes, strings_find(names, row->node), 0);
        if (MIN(weights, row->persistent) > node_weight(row) / 2) {
            struct label name = text_label("parameters, and the rest of %s", row->node);
            row->node = strings_get(names, strings_add_text(names, name.text));
        }
    }
    map_free(&bytes);
}

struct node_bytes *folded_node_bytes(const struct profile *profile, const struct detail *step,
                                     int64_t device, struct strings *names)
{
    static const struct row_kind kind = {ROW_KIND(node_bytes, node), .weight = node_weight,
                                         .add = add_node, most_bytes_first};
    struct node_bytes *rows = memory_node_bytes(profile, step, device);
    fold_rows(rows, &kind, chosen_folding, names);
    mark_parameters(profile, device, rows, names);
    return rows;
}

static int64_t growth_weight(const void *row)
{
    return MAX(((const struct folded_growth *)row)->sum.bytes_per_step, 0);
}

static void add_growth(void *row, const void *other)
{
    struct growth *sum = &((struct folded_growth *)row)->sum;
    const struct growth *more = &((const struct folded_growth *)other)->sum;
    sum->bytes_per_step += more->bytes_per_step;
    sum->live_bytes += more->live_bytes;
    sum->first_step = MIN(sum->first_step, more->first_step);
    sum->last_step = MAX(sum->last_step, more->last_step);
}

static int fastest_first(const void *a, const void *b)
{
    const struct folded_growth *x = a, *y = b;
    return ORDER(y->sum.bytes_per_step, x->sum.bytes_per_step) ?: ORDER(x->sum.site, y->sum.site);
}

struct folded_growth *folded_growth(const struct profile *profile, const struct memory *memory,
                                    struct strings *names)
{
    static const struct row_kind kind = {ROW_KIND(folded_growth, name),
                                         ROW_SOURCE(folded_growth, source), .weight = growth_weight,
                                         .add = add_growth, fastest_first};
    struct growth *sites = memory_growth(profile, memory);
    struct folded_growth *rows = NULL;
    array_for_each (growth, sites) {
        const struct site *site = &profile->sites[growth->site];
        arrput(rows, ((struct folded_growth){profile_node_name(profile, site->node),
                                             profile_text(profile, site->source), *growth}));
    }
    arrfree(sites);
    fold_rows(rows, &kind, (struct folding){.is_unfolded = chosen_folding.is_unfolded}, names);
    return rows;
}
