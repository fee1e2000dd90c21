/* This picks the writer of a format, and packs its message. */
#include "tfprof/export/writers.h"
#include "tfprof/readers/readers.h"
#include "tfprof/tfprof.h"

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
