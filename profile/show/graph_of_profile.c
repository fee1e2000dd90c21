#include "profile/accounting.h"
#include "profile/base/kernel_names.h"
#include "profile/node_names.h"
#include "profile/show/graph.h"

enum {
    MAX_SHAPES_OF_A_NODE = 4
};

struct builder {
    const struct profile *profile;
    enum view_kind kind;
    struct graph *graph;
    struct map device_counts, places, indexes;
    const char **shapes; /* by node */
};

/* Frees `text`. */
static const char *keep(struct builder *builder, char *text)
{
    const char *copy = arena_text(&builder->graph->arena, text, strlen(text));
    free(text);
    return copy;
}

static void collect_shapes(struct builder *builder, const struct detail *detail, struct map *seen)
{
    array_for_each (span, detail->spans) {
        int64_t node = span->run == NONE ? ROOT_NODE : detail->runs[span->run].node;
        int64_t count = map_get(seen, pair_key(node, 0), 0);
        if (!span->shapes || node == ROOT_NODE || count > MAX_SHAPES_OF_A_NODE ||
            map_get(seen, pair_key(node, span->shapes), false))
            continue;
        map_put(seen, pair_key(node, span->shapes), true);
        map_put(seen, pair_key(node, 0), count + 1);
        const char **text = array_at(builder->shapes, node);
        *text = arena_format(
            &builder->graph->arena, "%s%s%s", count ? *text : "", count ? " or " : "",
            count == MAX_SHAPES_OF_A_NODE ? "others"
                                          : profile_text(builder->profile, span->shapes));
    }
}

static void add_source_frames(struct builder *builder, struct graph_node *node, string_id source)
{
    const char *text = source ? profile_text(builder->profile, source) : NO_SOURCE_NAME;
    const char *colon = source ? strrchr(text, ':') : NULL;
    char *forward = node_forward_name(node->name);
    struct frame line = {
        arena_format(&builder->graph->arena, "%s%s", basename(text),
                     forward && source ? GRADIENT_LABEL : ""),
        arena_text(&builder->graph->arena, text, colon ? (size_t)(colon - text) : 0),
        colon ? strtoll(colon + 1, NULL, 10) : 0};
    arrput(node->frames, line);
    arrput(node->frames, ((struct frame){node->op, "", 0}));
    free(forward);
}

/* In the code and kernel views, a node has a part for each of its lines or kernels. */
static struct graph_node *node_for(struct builder *builder, const struct node_figures *figures)
{
    const struct profile *profile = builder->profile;
    bool has_parts = builder->kind == VIEW_CODE || builder->kind == VIEW_KERNEL;
    int64_t place = map_get(&builder->places, pair_key(figures->node, figures->device),
                            map_size(&builder->places));
    map_put(&builder->places, pair_key(figures->node, figures->device), place);
    int64_t key = pair_key(place, has_parts ? figures->source : 0),
            index = map_get(&builder->indexes, key, NONE);
    if (index != NONE)
        return &builder->graph->nodes[index];

    struct graph_node node = {keep(builder, node_name_on_device(profile, &builder->device_counts,
                                                                figures->node, figures->device)),
                              profile_text(profile, profile->nodes[figures->node].op),
                              keep(builder, node_device_name(profile, figures->device)),
                              .input_shapes = *array_at(builder->shapes, figures->node),
                              .amounts.definitions = 1};
    arrput(node.types, node.op);
    arrput(node.types, node.device);
    if (builder->kind == VIEW_CODE)
        add_source_frames(builder, &node, figures->source);
    if (builder->kind == VIEW_KERNEL) {
        const char *kernel =
            keep(builder, kernel_demangled(profile_text(profile, figures->source)));
        arrput(node.frames, ((struct frame){kernel, "", 0}));
        arrput(node.frames, ((struct frame){node.name, "", 0}));
    }
    map_put(&builder->indexes, key, arrlen(builder->graph->nodes));
    arrput(builder->graph->nodes, node);
    return &arrlast(builder->graph->nodes);
}

static void add_figures(struct amounts *amounts, const struct node_figures *figures)
{
    const int64_t counts[FIGURE_COUNT] = {
        [FIGURE_RUNS] = figures->runs,
        [FIGURE_REQUESTED] = figures->requested_bytes,
        [FIGURE_PEAK] = figures->peak_bytes,
        [FIGURE_RESIDUAL] = figures->residual_bytes,
        [FIGURE_OUTPUT] = figures->residual_bytes - figures->persistent_bytes,
    };
    for (int i = FIGURE_RUNS; i < FIGURE_COUNT; i++)
        amounts->exact[i] = amounts->shown[i] += counts[i];
    amounts->shown[FIGURE_ACCELERATOR] += figures->accelerator_micros;
    amounts->shown[FIGURE_CPU] += figures->host_micros;
    amounts->exact[FIGURE_ACCELERATOR] += figures->accelerator_ns;
    amounts->exact[FIGURE_CPU] += figures->host_ns;
    amounts->shown[FIGURE_EXEC] = amounts->shown[FIGURE_ACCELERATOR] + amounts->shown[FIGURE_CPU];
    amounts->exact[FIGURE_EXEC] = amounts->exact[FIGURE_ACCELERATOR] + amounts->exact[FIGURE_CPU];
}

/* The only edges that a recording shows. */
static void link_gradients(struct graph *graph)
{
    array_for_each (node, graph->nodes) {
        char *name = node_forward_name(node->name);
        int64_t forward = name ? graph_find(graph, name) : NONE;
        if (forward != NONE)
            arrput(node->inputs, forward);
        free(name);
    }
}

struct graph *graph_of_profile(const struct profile *profile, const struct detail *step,
                               enum view_kind kind)
{
    struct builder builder = {profile, kind, graph_create(),
                              .device_counts = node_device_counts(profile)};
    struct map seen_shapes = {0};
    array_for_each (detail, profile->kept) {
        if (!step || detail == step)
            collect_shapes(&builder, detail, &seen_shapes);
    }
    struct figure_table kernels = {0};
    if (step && kind == VIEW_KERNEL)
        figure_table_add_kernels(&kernels, step);
    figure_table_round(&kernels);
    const struct node_figures *rows = kind == VIEW_KERNEL
                                          ? (step ? kernels.rows : profile->kernel_totals)
                                          : (step ? step->figures : profile->node_totals);
    enum step_class averaged = profile_averaged_class(profile);
    array_for_each (figures, rows) {
        if (step || figures->step_class == averaged)
            add_figures(&node_for(&builder, figures)->amounts, figures);
    }
    struct graph *graph = builder.graph;
    graph->shown_steps = graph->exact_steps = step ? 1 : MAX(profile_averaged_count(profile), 1);
    graph_sort(graph);
    link_gradients(graph);
    figure_table_free(&kernels);
    arrfree(builder.shapes);
    map_free(&seen_shapes);
    map_free(&builder.device_counts);
    map_free(&builder.places);
    map_free(&builder.indexes);
    return graph;
}
