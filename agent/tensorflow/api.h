/* The part of TensorFlow's public C API that we call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* TF_Output and TF_Input */
struct tf_port {
    void *operation;
    int index;
};

struct tf_buffer {
    const void *data;
    size_t length;
    void (*deallocator)(void *data, size_t length);
};

#define TENSORFLOW_FUNCTIONS(F)                                                                    \
    F(void *, TF_NewStatus, void)                                                                  \
    F(void, TF_DeleteStatus, void *)                                                               \
    F(int, TF_GetCode, const void *)                                                               \
    F(struct tf_buffer *, TF_NewBuffer, void)                                                      \
    F(void, TF_DeleteBuffer, struct tf_buffer *)                                                   \
    F(void *, TF_AllocateTensor, int, const int64_t *, int, size_t)                                \
    F(void, TF_DeleteTensor, void *)                                                               \
    F(const char *, TF_OperationName, void *)                                                      \
    F(const char *, TF_OperationOpType, void *)                                                    \
    F(int, TF_OperationNumInputs, void *)                                                          \
    F(struct tf_port, TF_OperationInput, struct tf_port)                                           \
    F(int, TF_OperationNumControlInputs, void *)                                                   \
    F(int, TF_OperationGetControlInputs, void *, void **, int)                                     \
    F(const char *, TFE_OpGetName, const void *, void *)                                           \
    F(void *, TFE_OpGetContext, const void *, void *)                                              \
    F(void, TFE_ContextGetFunctionDef, void *, const char *, struct tf_buffer *, void *)

struct tensorflow_api {
#define DECLARE_FUNCTION(result, name, ...) result (*_Atomic name)(__VA_ARGS__);
    TENSORFLOW_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
};

/* The API of the copy of TensorFlow that has `function`, or NULL if it lacks a part. The first call
 * for each function takes the loader's lock. */
const struct tensorflow_api *tensorflow_api_beside(const void *function);
