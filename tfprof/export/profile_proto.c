/* This makes the model's own ProfileProto fit for today's tfprof. */
#include "tfprof/export/writers.h"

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
    Tfprof__StringEntry *entry = MESSAGE_NEW(&model->arena, tfprof__string_entry);
    entry->key = *id = INT64_MAX - strings_add_text(added, text);
    entry->value = text;
    model_add_text(model, entry);
}

ProtobufCMessage *profile_proto_of(struct model *model, const struct model_step *only)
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
    root->has_trace &= has_frames; /* or its code view crashes */
    if (only) {
        root->steps[0] = only->number;
        root->n_steps = 1;
    }
    return &root->base;
}
