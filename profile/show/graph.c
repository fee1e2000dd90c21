#include "profile/show/graph.h"

struct graph *graph_create(void)
{
    struct graph *graph = must_calloc(1, sizeof(*graph));
    arena_open(&graph->arena);
    graph->shown_steps = graph->exact_steps = 1;
    return graph;
}

static int by_name(const void *a, const void *b)
{
    const struct graph_node *x = *(const struct graph_node *const *)a,
                            *y = *(const struct graph_node *const *)b;
    int order = strcmp(x->name, y->name);
    return order ? order : ORDER(x, y);
}

void graph_sort(struct graph *graph)
{
    struct graph_node **in_order = NULL, *sorted = NULL;
    array_for_each (node, graph->nodes)
        arrput(in_order, node);
    array_sort(in_order, by_name);
    int64_t *places = must_calloc(arrlen(in_order) + 1, sizeof(*places));
    array_for_each (node, in_order) {
        places[*node - graph->nodes] = arrlen(sorted);
        arrput(sorted, **node);
    }
    array_for_each (node, sorted) {
        array_for_each (input, node->inputs)
            *input = places[*input];
    }
    free(places);
    arrfree(in_order);
    arrfree(graph->nodes);
    graph->nodes = sorted;
}

int64_t graph_find(const struct graph *graph, const char *name)
{
    int64_t low = 0, high = arrlen(graph->nodes);
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (strcmp(graph->nodes[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < arrlen(graph->nodes) && strcmp(graph->nodes[low].name, name) == 0 ? low : NONE;
}

void graph_free(struct graph *graph)
{
    array_for_each (node, graph->nodes) {
        arrfree(node->types);
        arrfree(node->inputs);
        arrfree(node->frames);
    }
    arrfree(graph->nodes);
    arena_close(&graph->arena);
    free(graph);
}
