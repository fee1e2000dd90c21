/* cuBLAS and cuBLASLt: each product is one kernel, timed by its operations. */
#include "tests/simgpu/libraries/library.h"

#include <library_types.h>

enum {
    STATUS_NOT_INITIALIZED = 1,
    STATUS_EXECUTION_FAILED = 13,
    STATUS_NOT_SUPPORTED = 15,
    MATH_TF32 = 3,
    COMPUTE_32F_FAST_TF32 = 77,
    MATMUL_COMPUTE_TYPE = 0,
    MATMUL_SCALE_TYPE = 1,
    MATMUL_TRANSPOSE_A = 3,
    MATMUL_TRANSPOSE_B = 4,
    LAYOUT_TYPE = 0,
    LAYOUT_BATCH_COUNT = 5,
};

struct product {
    int transpose_a, transpose_b;
    double m, n, k, batch;
    cudaDataType type;
    bool tf32;
};

struct matmul {
    int compute_type, scale_type, transpose_a, transpose_b;
};

struct layout {
    cudaDataType type;
    uint64_t rows, columns;
    int32_t batch;
};

struct heuristic_result {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int state;
    float waves;
    int reserved[4];
};

static const char *type_name(const struct product *product)
{
    switch (product->type) {
    case CUDA_R_32F:
        return product->tf32 ? "tf32" : "f32";
    case CUDA_R_64F:
        return "f64";
    case CUDA_R_16F:
        return "f16";
    case CUDA_R_16BF:
        return "bf16";
    default:
        return "other";
    }
}

static int launch(const char *name, double operations, bool on_tensor_cores, CUstream stream)
{
    return library_launch(name, operations, on_tensor_cores, stream) ? STATUS_EXECUTION_FAILED : 0;
}

static int multiply(struct product product, CUstream stream)
{
    char name[64];
    snprintf(name, sizeof(name), "simgpu_gemm_%s_%c%c", type_name(&product),
             product.transpose_a ? 't' : 'n', product.transpose_b ? 't' : 'n');
    bool on_tensor_cores = product.type == CUDA_R_32F ? product.tf32 : product.type != CUDA_R_64F;
    return launch(name, 2 * product.m * product.n * product.k * product.batch, on_tensor_cores,
                  stream);
}

int cublasCreate_v2(struct handle **handle)
{
    if (library_bind() != CUDA_SUCCESS)
        return STATUS_NOT_INITIALIZED;
    *handle = NEW(struct handle);
    return 0;
}

#define DEFINE_DESTROY(name)                                                                       \
    int name(void *object)                                                                         \
    {                                                                                              \
        free(object);                                                                              \
        return 0;                                                                                  \
    }

DEFINE_DESTROY(cublasDestroy_v2)
DEFINE_DESTROY(cublasLtDestroy)
DEFINE_DESTROY(cublasLtMatmulDescDestroy)
DEFINE_DESTROY(cublasLtMatrixLayoutDestroy)
DEFINE_DESTROY(cublasLtMatmulPreferenceDestroy)

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define DEFINE_SETTING(setter, getter, type, member)                                               \
    int setter(struct handle *handle, type value)                                                  \
    {                                                                                              \
        handle->member = value;                                                                    \
        return 0;                                                                                  \
    }                                                                                              \
    int getter(struct handle *handle, type *value)                                                 \
    {                                                                                              \
        *value = handle->member;                                                                   \
        return 0;                                                                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_SETTING(cublasSetStream_v2, cublasGetStream_v2, CUstream, stream)
DEFINE_SETTING(cublasSetMathMode, cublasGetMathMode, int, math_mode)
DEFINE_SETTING(cublasSetPointerMode_v2, cublasGetPointerMode_v2, int, pointer_mode)

/* Tuning has no effect on the modelled time. */
#define DEFINE_IGNORED(name)                                                                       \
    int name(void *object)                                                                         \
    {                                                                                              \
        return 0;                                                                                  \
    }

DEFINE_IGNORED(cublasSetWorkspace_v2)
DEFINE_IGNORED(cublasSetSmCountTarget)
DEFINE_IGNORED(cublasLtMatmulAlgoConfigSetAttribute)
DEFINE_IGNORED(cublasLtMatmulAlgoInit)
DEFINE_IGNORED(cublasLtMatmulPreferenceSetAttribute)

/* The parameters that every GEMM begins with. Those that follow are declared only if needed. */
#define GEMM_PARAMETERS                                                                            \
    struct handle *handle, int transpose_a, int transpose_b, int m, int n, int k,                  \
        const void *alpha, const void *a
#define GEMM(type, batch)                                                                          \
    multiply((struct product){transpose_a, transpose_b, m, n, k, batch, type,                      \
                              (handle->math_mode & 0xf) == MATH_TF32},                             \
             handle->stream)

#define DEFINE_BLAS(letter, type)                                                                  \
    int cublas##letter##gemm_v2(GEMM_PARAMETERS)                                                   \
    {                                                                                              \
        return GEMM(type, 1);                                                                      \
    }                                                                                              \
    int cublas##letter##gemmStridedBatched(                                                        \
        GEMM_PARAMETERS, int lda, long long stride_a, const void *b, int ldb, long long stride_b,  \
        const void *beta, void *c, int ldc, long long stride_c, int batch)                         \
    {                                                                                              \
        return GEMM(type, batch);                                                                  \
    }                                                                                              \
    int cublas##letter##gemv_v2(struct handle *handle, int transpose, int m, int n)                \
    {                                                                                              \
        return launch("simgpu_gemv", 2.0 * m * n, false, handle->stream);                          \
    }

DEFINE_BLAS(S, CUDA_R_32F)
DEFINE_BLAS(D, CUDA_R_64F)
DEFINE_BLAS(C, CUDA_C_32F)
DEFINE_BLAS(Z, CUDA_C_64F)

#define DEFINE_DOT(name)                                                                           \
    int name(struct handle *handle, int n)                                                         \
    {                                                                                              \
        return launch("simgpu_dot", 2.0 * n, false, handle->stream);                               \
    }

DEFINE_DOT(cublasSdot_v2)
DEFINE_DOT(cublasDdot_v2)
DEFINE_DOT(cublasDotEx)

int cublasSgemmEx(GEMM_PARAMETERS, cudaDataType type)
{
    return GEMM(type, 1);
}

int cublasGemmEx(GEMM_PARAMETERS, cudaDataType type)
{
    return GEMM(type, 1);
}

int cublasGemmStridedBatchedEx(GEMM_PARAMETERS, cudaDataType type, int lda, long long stride_a,
                               const void *b, cudaDataType type_b, int ldb, long long stride_b,
                               const void *beta, void *c, cudaDataType type_c, int ldc,
                               long long stride_c, int batch)
{
    return GEMM(type, batch);
}

int cublasLtCreate(struct handle **handle)
{
    return cublasCreate_v2(handle);
}

int cublasLtMatmulDescCreate(struct matmul **matmul, int compute_type, cudaDataType scale_type)
{
    *matmul = NEW(struct matmul);
    (*matmul)->compute_type = compute_type;
    (*matmul)->scale_type = (int)scale_type;
    return 0;
}

int cublasLtMatmulDescSetAttribute(struct matmul *matmul, int attribute, const void *value,
                                   size_t size)
{
    if (attribute == MATMUL_TRANSPOSE_A)
        matmul->transpose_a = *(const int *)value;
    if (attribute == MATMUL_TRANSPOSE_B)
        matmul->transpose_b = *(const int *)value;
    return 0;
}

int cublasLtMatrixLayoutCreate(struct layout **layout, cudaDataType type, uint64_t rows,
                               uint64_t columns, int64_t leading)
{
    *layout = NEW(struct layout);
    **layout = (struct layout){type, rows, columns, 1};
    return 0;
}

int cublasLtMatrixLayoutSetAttribute(struct layout *layout, int attribute, const void *value,
                                     size_t size)
{
    if (attribute == LAYOUT_BATCH_COUNT)
        layout->batch = *(const int32_t *)value;
    return 0;
}

int cublasLtMatmulPreferenceCreate(void **preference)
{
    *preference = NEW(char);
    return 0;
}

int cublasLtMatmulAlgoGetHeuristic(struct handle *handle, const struct matmul *matmul,
                                   const struct layout *a, const struct layout *b,
                                   const struct layout *c, const struct layout *d,
                                   const void *preference, int wanted,
                                   struct heuristic_result *results, int *count)
{
    *count = wanted > 0;
    if (*count)
        results[0] = (struct heuristic_result){.waves = 1};
    return 0;
}

int cublasLtMatmulAlgoCheck(struct handle *handle, const struct matmul *matmul,
                            const struct layout *a, const struct layout *b, const struct layout *c,
                            const struct layout *d, const void *algorithm,
                            struct heuristic_result *result)
{
    *result = (struct heuristic_result){.waves = 1};
    return 0;
}

/* The one algorithm has no special capability, and all of its settings are 0. */
int cublasLtMatmulAlgoCapGetAttribute(const void *algorithm, int attribute, void *value,
                                      size_t size, size_t *written)
{
    if (size)
        memset(value, 0, size);
    if (written)
        *written = size;
    return 0;
}

int cublasLtMatmulAlgoConfigGetAttribute(const void *algorithm, int attribute, void *value,
                                         size_t size, size_t *written)
{
    return cublasLtMatmulAlgoCapGetAttribute(algorithm, attribute, value, size, written);
}

static int give_int(int number, void *value, size_t size, size_t *written)
{
    if (size >= sizeof(number))
        memcpy(value, &number, sizeof(number));
    if (written)
        *written = sizeof(number);
    return 0;
}

int cublasLtMatmulDescGetAttribute(const struct matmul *matmul, int attribute, void *value,
                                   size_t size, size_t *written)
{
    if (attribute != MATMUL_COMPUTE_TYPE && attribute != MATMUL_SCALE_TYPE)
        return simgpu_not_modelled("this attribute of a cuBLASLt product", STATUS_NOT_SUPPORTED);
    return give_int(attribute == MATMUL_SCALE_TYPE ? matmul->scale_type : matmul->compute_type,
                    value, size, written);
}

int cublasLtMatrixLayoutGetAttribute(const struct layout *layout, int attribute, void *value,
                                     size_t size, size_t *written)
{
    if (attribute != LAYOUT_TYPE)
        return simgpu_not_modelled("this attribute of a cuBLASLt layout", STATUS_NOT_SUPPORTED);
    return give_int((int)layout->type, value, size, written);
}

int cublasLtMatmul(struct handle *handle, const struct matmul *matmul, const void *alpha,
                   const void *a, const struct layout *layout_a, const void *b,
                   const struct layout *layout_b, const void *beta, const void *c,
                   const struct layout *layout_c, void *d, const struct layout *layout_d,
                   const void *algorithm, void *workspace, size_t workspace_bytes, CUstream stream)
{
    return multiply(
        (struct product){.transpose_a = matmul->transpose_a,
                         .transpose_b = matmul->transpose_b,
                         .m = (double)layout_d->rows,
                         .n = (double)layout_d->columns,
                         .k = (double)(matmul->transpose_a ? layout_a->rows : layout_a->columns),
                         .batch = layout_d->batch,
                         .type = layout_a->type,
                         .tf32 = matmul->compute_type == COMPUTE_32F_FAST_TF32},
        stream);
}
