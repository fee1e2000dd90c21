/* cuDNN's recurrent layers: where their weights lie, and one kernel for each pass. */
#include "tests/simgpu/libraries/cudnn.h"

enum {
    CELL_LSTM = 2,
    CELL_GRU = 3,
    DATA_FLOAT = 0,
    DATA_DOUBLE = 1,
    DROPOUT_STATE_BYTES = 1 << 16
};

struct network {
    size_t gates, directions, layers, value_bytes;
    size_t input, hidden, output; /* `output` is less than `hidden` if there is a projection. */
};

struct sequences {
    size_t tokens;
};

#define DEFINE_LIFE(name, type)                                                                    \
    int cudnnCreate##name##Descriptor(void **descriptor)                                           \
    {                                                                                              \
        *descriptor = NEW(type);                                                                   \
        return 0;                                                                                  \
    }                                                                                              \
    int cudnnDestroy##name##Descriptor(void *descriptor)                                           \
    {                                                                                              \
        free(descriptor);                                                                          \
        return 0;                                                                                  \
    }

DEFINE_LIFE(RNN, struct network)
DEFINE_LIFE(RNNData, struct sequences)
DEFINE_LIFE(Dropout, char)

/* Dropout has no effect on the modelled time. */
int cudnnSetDropoutDescriptor(void *dropout)
{
    return 0;
}

int cudnnRestoreDropoutDescriptor(void *dropout)
{
    return 0;
}

int cudnnDropoutGetStatesSize(struct handle *handle, size_t *bytes)
{
    *bytes = DROPOUT_STATE_BYTES;
    return 0;
}

int cudnnSetRNNDescriptor_v8(struct network *network, int algorithm, int cell, int bias_mode,
                             int bidirectional, int input_mode, int type, int precision, int math,
                             int input, int hidden, int output, int layers)
{
    *network = (struct network){.gates = cell == CELL_LSTM  ? 4
                                         : cell == CELL_GRU ? 3
                                                            : 1,
                                .directions = bidirectional ? 2 : 1,
                                .layers = layers,
                                .value_bytes = type == DATA_DOUBLE  ? 8
                                               : type == DATA_FLOAT ? 4
                                                                    : 2,
                                .input = input,
                                .hidden = hidden,
                                .output = output ? output : hidden};
    return 0;
}

int cudnnSetRNNDataDescriptor(struct sequences *sequences, int type, int layout, int length,
                              int batch)
{
    sequences->tokens = (size_t)length * batch;
    return 0;
}

/*
 * Each direction of each layer is a block: a matrix for each gate's input, one for each gate's
 * state, the projection, and a bias for each of the gates' matrices.
 */
static size_t matrix_values(const struct network *network, size_t block, size_t matrix)
{
    size_t input =
        block < network->directions ? network->input : network->output * network->directions;
    if (matrix < network->gates)
        return network->hidden * input;
    bool exists = matrix < 2 * network->gates || network->output < network->hidden;
    return exists ? network->hidden * network->output : 0;
}

static size_t values_before_matrix(const struct network *network, size_t block, size_t matrix)
{
    size_t values = 0;
    for (size_t i = 0; i < matrix; i++)
        values += matrix_values(network, block, i);
    return values;
}

static size_t values_before_bias(const struct network *network, size_t block, size_t bias)
{
    return values_before_matrix(network, block, 2 * network->gates + 1) + bias * network->hidden;
}

static size_t values_before_block(const struct network *network, size_t block)
{
    size_t values = 0;
    for (size_t i = 0; i < block; i++)
        values += values_before_bias(network, i, 2 * network->gates);
    return values;
}

static size_t all_values(const struct network *network)
{
    return values_before_block(network, network->layers * network->directions);
}

int cudnnGetRNNWeightSpaceSize(struct handle *handle, const struct network *network, size_t *bytes)
{
    *bytes = all_values(network) * network->value_bytes;
    return 0;
}

int cudnnGetRNNWeightParams(struct handle *handle, const struct network *network, int block,
                            size_t bytes, char *weights, int index, struct descriptor *matrix,
                            char **matrix_address, struct descriptor *bias, char **bias_address)
{
    char *start = weights + values_before_block(network, block) * network->value_bytes;
    if (matrix) {
        matrix->elements = (double)matrix_values(network, block, index);
        *matrix_address =
            start + values_before_matrix(network, block, index) * network->value_bytes;
    }
    if (bias) {
        bias->elements = (double)network->hidden;
        *bias_address = start + values_before_bias(network, block, index) * network->value_bytes;
    }
    return 0;
}

/* Only the number of elements is kept, and PyTorch needs no more. */
int cudnnGetTensorNdDescriptor(const struct descriptor *tensor, int room, int *type, int *rank,
                               int *dimensions, int *strides)
{
    *type = DATA_FLOAT;
    *rank = room;
    for (int i = 0; i < room; i++) {
        dimensions[i] = i ? 1 : (int)tensor->elements;
        strides[i] = 1;
    }
    return 0;
}

int cudnnGetRNNTempSpaceSizes(struct handle *handle, const struct network *network, int training,
                              const struct sequences *input, size_t *work_bytes, size_t *kept_bytes)
{
    *work_bytes = input->tokens * network->gates * network->hidden * network->directions *
                  network->value_bytes;
    if (kept_bytes)
        *kept_bytes = training ? *work_bytes * network->layers : 0;
    return 0;
}

static int run_pass(struct handle *handle, const char *name, const struct network *network,
                    const struct sequences *data)
{
    return cudnn_launch(handle, name, 2.0 * (double)data->tokens * (double)all_values(network));
}

int cudnnRNNForward(struct handle *handle, const struct network *network, int training,
                    const int *lengths, const struct sequences *input)
{
    return run_pass(handle, "simgpu_rnn_forward", network, input);
}

int cudnnRNNBackwardData_v8(struct handle *handle, const struct network *network,
                            const int *lengths, const struct sequences *output)
{
    return run_pass(handle, "simgpu_rnn_dgrad", network, output);
}

int cudnnRNNBackwardWeights_v8(struct handle *handle, const struct network *network, int mode,
                               const int *lengths, const struct sequences *input)
{
    return run_pass(handle, "simgpu_rnn_wgrad", network, input);
}
