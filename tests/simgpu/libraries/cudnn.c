/*
 * cuDNN's convolutions, through its graph API, and its batch normalisation. Every graph has one
 * engine, which needs no workspace and runs one kernel.
 */
#include "tests/simgpu/libraries/cudnn.h"

enum {
    STATUS_NOT_INITIALIZED = 1001,
    STATUS_BAD_PARAMETER = 2000,
    STATUS_EXECUTION_FAILED = 5000
};
enum {
    TYPE_DESCRIPTOR = 15,
    BEHAVIOUR_FILLS_CUDA_GRAPHS = 3
};

enum descriptor_type {
    DESCRIPTOR_CONVOLUTION_FORWARD = 10,
    DESCRIPTOR_CONVOLUTION_FILTER_GRADIENT = 11,
    DESCRIPTOR_CONVOLUTION_DATA_GRADIENT = 12,
    DESCRIPTOR_TENSOR = 17,
};

enum attribute {
    HEURISTICS_RESULTS = 202,
    CONFIG_ENGINE = 300,
    CONFIG_WORKSPACE_SIZE = 303,
    CONFIG_SHARED_MEMORY = 304,
    PLAN_CONFIG = 401,
    PLAN_WORKSPACE_SIZE = 402,
    PLAN_JSON = 405,
    FORWARD_FILTER = 703,
    FORWARD_OUTPUT = 705,
    DATA_GRADIENT_FILTER = 709,
    DATA_GRADIENT_OUTPUT = 711,
    FILTER_GRADIENT_FILTER = 715,
    FILTER_GRADIENT_OUTPUT = 717,
    GRAPH_ENGINE_COUNT = 802,
    TENSOR_DIMENSIONS = 902,
    ENGINE_INDEX = 1301,
    ENGINE_BEHAVIOUR = 1305,
};

static const char *const convolutions[] = {"simgpu_convolution_fprop", "simgpu_convolution_wgrad",
                                           "simgpu_convolution_dgrad"};

static void inherit(struct descriptor *heir, const struct descriptor *source)
{
    if (!source->kernel)
        return;
    heir->kernel = source->kernel;
    heir->filter_per_channel = source->filter_per_channel;
    heir->output_elements = source->output_elements;
}

int cudnn_launch(const struct handle *handle, const char *name, double operations)
{
    return library_launch(name, operations, true, handle->stream) ? STATUS_EXECUTION_FAILED : 0;
}

int cudnnCreate(struct handle **handle)
{
    if (library_bind() != CUDA_SUCCESS)
        return STATUS_NOT_INITIALIZED;
    *handle = NEW(struct handle);
    return 0;
}

int cudnnDestroy(struct handle *handle)
{
    free(handle);
    return 0;
}

int cudnnSetStream(struct handle *handle, CUstream stream)
{
    handle->stream = stream;
    return 0;
}

int cudnnGetStream(struct handle *handle, CUstream *stream)
{
    *stream = handle->stream;
    return 0;
}

int cudnnBackendCreateDescriptor(enum descriptor_type type, struct descriptor **descriptor)
{
    *descriptor = NEW(struct descriptor);
    if (type >= DESCRIPTOR_CONVOLUTION_FORWARD && type <= DESCRIPTOR_CONVOLUTION_DATA_GRADIENT)
        (*descriptor)->kernel = convolutions[type - DESCRIPTOR_CONVOLUTION_FORWARD];
    return 0;
}

int cudnnBackendDestroyDescriptor(struct descriptor *descriptor)
{
    free(descriptor);
    return 0;
}

int cudnnBackendFinalize(struct descriptor *descriptor)
{
    return 0;
}

static const char *kernel_of(const struct descriptor *plan)
{
    return plan->kernel ? plan->kernel : "simgpu_cudnn_graph";
}

static double operations_of(const struct descriptor *plan)
{
    return 2 * plan->output_elements * plan->filter_per_channel;
}

/* XLA saves a plan when it compiles, and loads it when it runs. */
static int save_plan(const struct descriptor *plan, int64_t room, int64_t *count, char *text)
{
    int length = snprintf(text, text ? (size_t)room : 0, "{\"kernel\":\"%s\",\"operations\":%.0f}",
                          kernel_of(plan), operations_of(plan));
    if (count)
        *count = length + 1;
    return 0;
}

static int load_plan(struct descriptor *plan, const char *text, size_t length)
{
    const char *last_colon = memrchr(text, ':', length);
    if (!last_colon || !memchr(last_colon, '}', (size_t)(text + length - last_colon)))
        return STATUS_BAD_PARAMETER;
    for (size_t i = 0; i < COUNT_OF(convolutions); i++)
        if (memmem(text, length, convolutions[i], strlen(convolutions[i])))
            plan->kernel = convolutions[i];
    plan->output_elements = strtod(last_colon + 1, NULL) / 2;
    plan->filter_per_channel = 1;
    return 0;
}

int cudnnBackendSetAttribute(struct descriptor *descriptor, enum attribute attribute, int type,
                             int64_t count, const void *values)
{
    const int64_t *dimensions = values;
    const struct descriptor *const *parts = values;
    if (attribute == PLAN_JSON)
        return load_plan(descriptor, values, (size_t)count);
    if (attribute == TENSOR_DIMENSIONS) {
        descriptor->first = (double)dimensions[0];
        descriptor->elements = 1;
        for (int64_t i = 0; i < count; i++)
            descriptor->elements *= (double)dimensions[i];
    }
    if (attribute == FORWARD_FILTER || attribute == DATA_GRADIENT_FILTER ||
        attribute == FILTER_GRADIENT_FILTER)
        descriptor->filter_per_channel = parts[0]->elements / parts[0]->first;
    if (attribute == FORWARD_OUTPUT || attribute == DATA_GRADIENT_OUTPUT ||
        attribute == FILTER_GRADIENT_OUTPUT)
        descriptor->output_elements = parts[0]->elements;
    for (int64_t i = 0; type == TYPE_DESCRIPTOR && i < count; i++)
        inherit(descriptor, parts[i]);
    return 0;
}

/* Attributes that are not named here, such as knobs and numerical notes, are empty lists. */
int cudnnBackendGetAttribute(struct descriptor *descriptor, enum attribute attribute, int type,
                             int64_t room, int64_t *count, void *values)
{
    if (attribute == PLAN_JSON)
        return save_plan(descriptor, room, count, values);
    bool is_descriptor =
        attribute == HEURISTICS_RESULTS || attribute == CONFIG_ENGINE || attribute == PLAN_CONFIG;
    bool is_number = attribute == GRAPH_ENGINE_COUNT || attribute == ENGINE_INDEX ||
                     attribute == CONFIG_WORKSPACE_SIZE || attribute == PLAN_WORKSPACE_SIZE;
    /* Convolutions get into a CUDA graph only by capture. */
    bool fills_graphs = attribute == ENGINE_BEHAVIOUR && !descriptor->kernel;
    bool is_int = fills_graphs || attribute == CONFIG_SHARED_MEMORY;
    if (count)
        *count = is_descriptor || is_number || is_int;
    if (is_int && values && room > 0)
        *(int *)values = fills_graphs ? BEHAVIOUR_FILLS_CUDA_GRAPHS : 0;
    if (is_descriptor && values && room > 0)
        inherit(*(struct descriptor **)values, descriptor);
    if (is_number && values && room > 0)
        *(int64_t *)values = attribute == GRAPH_ENGINE_COUNT;
    return 0;
}

int cudnnBackendExecute(struct handle *handle, const struct descriptor *plan, const void *buffers)
{
    return cudnn_launch(handle, kernel_of(plan), operations_of(plan));
}

int cudnnBackendPopulateCudaGraph(struct handle *handle, const struct descriptor *plan,
                                  const void *buffers, CUgraph graph)
{
    return library_put_in_graph(kernel_of(plan), operations_of(plan), true, graph)
               ? STATUS_EXECUTION_FAILED
               : 0;
}

int cudnnBackendUpdateCudaGraph(struct handle *handle, const struct descriptor *plan,
                                const void *buffers, CUgraph graph)
{
    return cudnnBackendPopulateCudaGraph(handle, plan, buffers, graph);
}

int cudnnCreateTensorDescriptor(struct descriptor **tensor)
{
    return cudnnBackendCreateDescriptor(DESCRIPTOR_TENSOR, tensor);
}

int cudnnDestroyTensorDescriptor(struct descriptor *tensor)
{
    return cudnnBackendDestroyDescriptor(tensor);
}

int cudnnSetTensorNdDescriptor(struct descriptor *tensor, int type, int rank, const int *dimensions,
                               const int *strides)
{
    tensor->elements = 1;
    for (int i = 0; i < rank; i++)
        tensor->elements *= dimensions[i];
    return 0;
}

/* Normalisation is bound by memory: an element takes as long as this many operations. */
enum {
    OPERATIONS_PER_ELEMENT = 1500
};

int cudnnBatchNormalizationForwardInference(struct handle *handle, int mode, const void *alpha,
                                            const void *beta, const struct descriptor *input)
{
    return cudnn_launch(handle, "simgpu_batch_norm_inference",
                        input->elements * OPERATIONS_PER_ELEMENT);
}

int cudnnBatchNormalizationForwardTrainingEx(struct handle *handle, int mode, int fusion,
                                             const void *alpha, const void *beta,
                                             const struct descriptor *input)
{
    return cudnn_launch(handle, "simgpu_batch_norm_forward",
                        input->elements * OPERATIONS_PER_ELEMENT);
}

int cudnnBatchNormalizationBackwardEx(struct handle *handle, int mode, int fusion,
                                      const void *alpha, const void *beta,
                                      const void *parameter_alpha, const void *parameter_beta,
                                      const struct descriptor *input)
{
    return cudnn_launch(handle, "simgpu_batch_norm_backward",
                        2 * input->elements * OPERATIONS_PER_ELEMENT);
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(struct handle *handle, int mode,
                                                             int fusion, void *input, void *addend,
                                                             void *output, void *scale,
                                                             void *activation, size_t *bytes)
{
    *bytes = 0;
    return 0;
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(struct handle *handle, int mode, int fusion,
                                                      void *input, void *output,
                                                      void *output_gradient, void *addend_gradient,
                                                      void *input_gradient, void *scale,
                                                      void *activation, size_t *bytes)
{
    *bytes = 0;
    return 0;
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(struct handle *handle, int mode,
                                                         int fusion, void *activation, void *input,
                                                         size_t *bytes)
{
    *bytes = 0;
    return 0;
}
