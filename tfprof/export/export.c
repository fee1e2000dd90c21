/* This exports a model. A ProfileProto is the model's own, made fit for today's tfprof, and each
 * other format has a writer. */
#include "tfprof/export/writers.h"
#include "tfprof/readers/readers.h"

static void keep_only(Tfprof__ProfileNode *node, int64_t step)
{
    size_t count = 0;
    for (size_t i = 0; i < node->n_execs; i++) {
        if (node->execs[i]->key == step)
            node->execs[count++] = node->execs[i];
    }
    node->n_execs = count;
}

/* Old files give a frame's texts in place, and today's tfprof fails without their ids. */
static void give_id(struct model *model, struct strings *added, int64_t *id, char *text)
{
    if (!*text && model_text(model, *id, NULL))
        return;
    *id = INT64_MAX - strings_add_text(added, text);
    model_add_text(model, *id, text);
}

/* With a step, this takes the others out of the model. */
static ProtobufCMessage *profile_proto_of(struct model *model, const struct model_step *only)
{
    Tfprof__ProfileProto *root = model->root;
    struct strings added = {0};
    bool has_frames = false;
    message_for_each (entry, root, nodes) {
        if (only)
            keep_only(entry->value, only->number);
        if (!entry->value->trace)
            continue;
        message_for_each (frame, entry->value->trace, traces) {
            give_id(model, &added, &frame->file_id, frame->file);
            give_id(model, &added, &frame->function_id, frame->function);
            has_frames = true;
        }
    }
    strings_free(&added);
    root->has_trace &= has_frames; /* or tfprof's code view crashes */
    if (only) {
        root->steps[0] = only->number;
        root->n_steps = 1;
    }
    return &root->base;
}

void model_export(FILE *out, struct model *model, enum model_format format, int64_t number)
{
    const struct model_step *only = number == NONE ? NULL : model_find_step(model, number);
    model_unpack(model);
    if (format == FORMAT_MEMORY_LOG) {
        memory_log_write(out, model, only);
        return;
    }
    const ProtobufCMessage *message = format == FORMAT_PROFILE_PROTO ? profile_proto_of(model, only)
                                      : format == FORMAT_RUN_METADATA ? run_metadata_of(model, only)
                                                                      : cost_graph_of(model, only);
    uint8_t *bytes = must_malloc(protobuf_c_message_get_packed_size(message) + 1);
    fwrite(bytes, 1, protobuf_c_message_pack(message, bytes), out);
    free(bytes);
}
