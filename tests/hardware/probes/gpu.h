/* The CUDA driver, loaded at run time, and two kernels for the probes to launch. */
#pragma once

#include "tests/hardware/probes/facts.h"

#include <cuda.h>

/* In two steps, because cuda.h renames most functions to a versioned symbol. */
#define SYMBOL_OF(function) #function
#define CUDA_FUNCTION(function) ((__typeof__(&(function)))gpu_symbol(SYMBOL_OF(function)))
#define CUDA(function, ...) require_success(CUDA_FUNCTION(function)(__VA_ARGS__), #function)

void gpu_load_driver(void);
void *gpu_symbol(const char *name);

/* Makes device 0 current, and has run the kernel once when it returns. */
void gpu_start(void);
CUstream gpu_new_stream(void);
CUdeviceptr gpu_allocate(size_t bytes);
int64_t gpu_used_bytes(void);

/* Launches one thread that waits for so long. */
void gpu_spin(CUstream stream, uint64_t ns);
/* Launches a kernel of another name, which does nothing. */
void gpu_launch_empty(CUstream stream);
/* Waits for the stream without synchronising, which might make CUPTI deliver. */
void gpu_poll(CUstream stream);
/* Runs the function on a new thread that has the context, and waits for it. */
void gpu_run_on_thread(void (*function)(void *argument), void *argument);
