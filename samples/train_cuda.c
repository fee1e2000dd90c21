/* Trains a two-layer network with CUDA's driver API, and marks its steps with steptape.h.
 *
 * Usage: train_cuda [--check-loss]
 * --check-loss fails unless the loss falls by half, which needs a real GPU. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <steptape.h>
#include <string.h>

enum {
    BATCH = 512,
    INPUTS = 64,
    HIDDEN = 256,
    OUTPUTS = 16,
    STEPS = 50,
    THREADS = 256
};

static const float learning_rate = 0.05F;

/* The text of train_cuda.ptx. */
extern const char kernel_source[];
__asm__(".pushsection .rodata\n"
        "kernel_source: .incbin \"" KERNEL_FILE "\"\n"
        ".byte 0\n"
        ".popsection");

/* The driver is loaded at run time, so that this builds on a machine without one. */
static void *driver_function(const char *name)
{
    static void *driver;
    driver = driver ? driver : dlopen("libcuda.so.1", RTLD_NOW);
    void *function = driver ? dlsym(driver, name) : NULL;
    if (!function) {
        fprintf(stderr, "train_cuda: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return function;
}

static void check(CUresult result, const char *name)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "train_cuda: %s failed with error %d\n", name, (int)result);
        exit(EXIT_FAILURE);
    }
}

/* In two steps, because cuda.h renames most functions to a versioned symbol. */
#define NAME_OF(symbol) #symbol
#define CUDA(function, ...)                                                                        \
    check(((__typeof__(&(function)))driver_function(NAME_OF(function)))(__VA_ARGS__), #function)

/* A view of floats on the GPU. */
struct matrix {
    CUdeviceptr data;
    unsigned rows, columns, row_stride, column_stride;
};

static CUfunction matmul_kernel, keep_kernel, add_kernel;

static void start_cuda(void)
{
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUDA(cuInit, 0);
    CUDA(cuDeviceGet, &device, 0);
    CUDA(cuDevicePrimaryCtxRetain, &context, device);
    CUDA(cuCtxSetCurrent, context);
    CUDA(cuModuleLoadData, &module, kernel_source);
    CUDA(cuModuleGetFunction, &matmul_kernel, module, "matmul");
    CUDA(cuModuleGetFunction, &keep_kernel, module, "keep_where_positive");
    CUDA(cuModuleGetFunction, &add_kernel, module, "add_scaled");
}

static size_t size_of(struct matrix matrix)
{
    return sizeof(float) * matrix.rows * matrix.columns;
}

static struct matrix allocate(const char *purpose, unsigned rows, unsigned columns)
{
    struct matrix matrix = {0, rows, columns, columns, 1};
    steptape_range_push(purpose);
    CUDA(cuMemAlloc, &matrix.data, size_of(matrix));
    CUDA(cuMemsetD8, matrix.data, 0, size_of(matrix));
    steptape_range_pop();
    return matrix;
}

static struct matrix transposed(struct matrix m)
{
    return (struct matrix){m.data, m.columns, m.rows, m.column_stride, m.row_stride};
}

/* Uniform between -scale and scale. */
static void fill_randomly(struct matrix matrix, float scale)
{
    static float values[BATCH * INPUTS];
    for (size_t i = 0; i < size_of(matrix) / sizeof(float); i++)
        values[i] = scale * (float)(2 * drand48() - 1);
    CUDA(cuMemcpyHtoD, matrix.data, values, size_of(matrix));
}

static void launch(const char *op, CUfunction kernel, struct matrix result, void **parameters)
{
    steptape_range_push(op);
    CUDA(cuLaunchKernel, kernel, result.rows * result.columns / THREADS, 1, 1, THREADS, 1, 1, 0,
         NULL, parameters, NULL);
    steptape_range_pop();
}

static void multiply(const char *op, struct matrix c, struct matrix a, struct matrix b)
{
    launch(op, matmul_kernel, c,
           (void *[]){&c.data, &a.data, &b.data, &c.columns, &a.columns, &a.row_stride,
                      &a.column_stride, &b.row_stride, &b.column_stride});
}

static void keep_where_positive(const char *op, struct matrix values, struct matrix gate)
{
    launch(op, keep_kernel, values, (void *[]){&values.data, &gate.data});
}

static void add_scaled(const char *op, struct matrix values, struct matrix change, float factor)
{
    launch(op, add_kernel, values, (void *[]){&values.data, &change.data, &factor});
}

static double mean_square(struct matrix errors)
{
    static float values[BATCH * OUTPUTS];
    steptape_range_push("read_loss");
    CUDA(cuMemcpyDtoH, values, errors.data, size_of(errors));
    steptape_range_pop();
    double sum = 0;
    for (int i = 0; i < BATCH * OUTPUTS; i++)
        sum += values[i] * values[i];
    return sum / (BATCH * OUTPUTS);
}

/* The network learns to imitate a fixed linear map, the teacher. */
static struct {
    struct matrix teacher, inputs, targets;
    struct matrix weights[2], weight_gradients[2];
    struct matrix hidden, hidden_gradient, errors;
} net;

static void build_network(void)
{
    net.teacher = allocate("data", INPUTS, OUTPUTS);
    net.inputs = allocate("data", BATCH, INPUTS);
    net.targets = allocate("data", BATCH, OUTPUTS);
    net.weights[0] = allocate("weights", INPUTS, HIDDEN);
    net.weights[1] = allocate("weights", HIDDEN, OUTPUTS);
    net.weight_gradients[0] = allocate("gradients", INPUTS, HIDDEN);
    net.weight_gradients[1] = allocate("gradients", HIDDEN, OUTPUTS);
    net.hidden_gradient = allocate("gradients", BATCH, HIDDEN);
    net.hidden = allocate("activations", BATCH, HIDDEN);
    net.errors = allocate("activations", BATCH, OUTPUTS);
    fill_randomly(net.teacher, 0.3F);
    fill_randomly(net.weights[0], 0.25F);
    fill_randomly(net.weights[1], 0.1F);
}

static double train_one_step(void)
{
    steptape_range_push("load_batch");
    fill_randomly(net.inputs, 1);
    multiply("teacher", net.targets, net.inputs, net.teacher);
    steptape_range_pop();

    steptape_range_push("forward");
    multiply("layer1", net.hidden, net.inputs, net.weights[0]);
    keep_where_positive("relu", net.hidden, net.hidden);
    multiply("layer2", net.errors, net.hidden, net.weights[1]);
    add_scaled("loss", net.errors, net.targets, -1);
    steptape_range_pop();

    steptape_range_push("backward");
    multiply("layer2", net.weight_gradients[1], transposed(net.hidden), net.errors);
    multiply("layer2", net.hidden_gradient, net.errors, transposed(net.weights[1]));
    keep_where_positive("relu", net.hidden_gradient, net.hidden);
    multiply("layer1", net.weight_gradients[0], transposed(net.inputs), net.hidden_gradient);
    steptape_range_pop();

    for (int layer = 0; layer < 2; layer++)
        add_scaled("update", net.weights[layer], net.weight_gradients[layer],
                   -learning_rate / BATCH);
    return mean_square(net.errors);
}

int main(int argc, char **argv)
{
    start_cuda();
    build_network();
    double first = 0, last = 0;
    for (int step = 0; step < STEPS; step++) {
        last = train_one_step();
        first = step ? first : last;
        steptape_step();
    }
    printf("trained for %d steps: loss %.4f -> %.4f\n", STEPS, first, last);
    if (argc > 1 && strcmp(argv[1], "--check-loss") == 0 && !(last < first / 2)) {
        fputs("train_cuda: the loss did not fall by half\n", stderr);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
