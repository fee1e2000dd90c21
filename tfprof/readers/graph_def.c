/* This reads what a GraphDef and an OpLogProto say about nodes: their inputs, shapes, types, float
 * ops and frames. */
#include "tfprof/readers/readers.h"

#include <errno.h>

/* As in tfprof, a scalar has one dimension of 1, and a shape of unknown rank has none. */
static void add_dimensions(struct obstack *arena, Tfprof__Tuple *tuple,
                           const Tfprof__TensorShapeProto *shape)
{
    if (!shape->n_dim && !shape->unknown_rank)
        MESSAGE_APPEND(arena, tuple, int64_values, 1);
    message_for_each (dimension, shape, dim)
        MESSAGE_APPEND(arena, tuple, int64_values, dimension->size);
}

static void add_attribute(struct obstack *arena, Tfprof__ProfileNode *node,
                          Tfprof__AttrEntry *entry)
{
    if (strcmp(entry->key, "shape") == 0 && entry->value->shape) {
        Tfprof__Tuple shape = {0};
        add_dimensions(arena, &shape, entry->value->shape);
        node->shape = shape.int64_values;
        node->n_shape = shape.n_int64_values;
    } else if (strcmp(entry->key, "_output_shapes") == 0 && entry->value->list) {
        message_for_each (shape, entry->value->list, shape) {
            Tfprof__ProfileNode__ShapeEntry *output = MESSAGE_ADD(arena, node, output_shapes);
            output->key = (int32_t)node->n_output_shapes - 1;
            add_dimensions(arena, output->value, shape);
        }
    } else if (strcmp(entry->key, "data_format") == 0) {
        MESSAGE_APPEND(arena, node, attrs, entry);
    }
}

/* An input from outside the graph, as in a part of one, is left out. */
static void add_inputs(struct model *model, int64_t node, const Tfprof__NodeDef *definition)
{
    message_for_each (input, definition, input) {
        bool is_for_order = *input == '^';
        const char *name = input + is_for_order, *colon = strchrnul(name, ':');
        int64_t source = model_find_node(model, name, colon - name);
        long slot = *colon ? strtol(colon + 1, NULL, 10) : 0;
        if (source != NONE)
            model_add_input(model, node, source,
                            is_for_order || slot < 0 || slot > INT32_MAX ? NONE : (int32_t)slot);
    }
}

int model_add_graph(struct model *model, Tfprof__GraphDef *graph, const char *path,
                    struct error *error)
{
    int64_t first = arrlen(model->nodes);
    const Tfprof__NodeDef **added = NULL;
    message_for_each (definition, graph, node) {
        int64_t node =
            model_add_node(model, definition->name, strlen(definition->name), definition->op);
        if (node == NONE)
            continue;
        arrput(added, definition);
        message_for_each (attribute, definition, attr)
            add_attribute(&model->arena, model_node(model, node), attribute);
    }
    array_for_each (definition, added)
        add_inputs(model, first + (definition - added), *definition);
    arrfree(added);
    return model_check_cycles(model, path, error);
}

void model_add_op_log(struct model *model, Tfprof__OpLogProto *log)
{
    message_for_each (text, log, id_to_string)
        model_add_text(model, text->key, text->value);
    message_for_each (entry, log, log_entries) {
        int64_t index = model_find_node(model, entry->name, strlen(entry->name));
        if (index == NONE)
            continue;
        Tfprof__ProfileNode *node = model_node(model, index);
        message_for_each (type, entry, types)
            model_add_type(model, index, type);
        node->float_ops = entry->float_ops ? entry->float_ops : node->float_ops;
        node->trace = node->trace ? node->trace : entry->code_def;
        model->root->has_trace |= entry->code_def != NULL;
    }
}

int model_check_cycles(const struct model *model, const char *path, struct error *error)
{
    enum {
        UNSEEN,
        ON_PATH,
        DONE
    };
    struct visit {
        int64_t node;
        size_t next_input;
    } *stack = NULL;
    uint8_t *states = must_calloc(arrlen(model->nodes), 1);
    int status = 0;
    for (int64_t root = 0; !status && root < arrlen(model->nodes); root++) {
        if (states[root] == UNSEEN)
            arrput(stack, (struct visit){.node = root});
        while (!status && arrlen(stack)) {
            struct visit *top = &arrlast(stack);
            const Tfprof__ProfileNode *node = model_node(model, top->node);
            states[top->node] = ON_PATH;
            if (top->next_input == node->n_inputs || strstr(node->op, "NextIteration")) {
                states[arrpop(stack).node] = DONE;
                continue;
            }
            int64_t input = node->inputs[top->next_input++]->value;
            if (states[input] == UNSEEN)
                arrput(stack, (struct visit){.node = input});
            else if (states[input] == ON_PATH)
                status = error_set(
                    error, -EBADMSG,
                    "%s: node \"%s\" closes a cycle with its input \"%s\", outside any while loop",
                    path, node->name, model_node(model, input)->name);
        }
    }
    arrfree(stack);
    free(states);
    return status;
}
