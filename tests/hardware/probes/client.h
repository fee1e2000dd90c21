/* A CUPTI client that the driver injects. It shares no code with the agent, and reads records
 * through NVIDIA's own structs, so that the two cannot share a mistake. */
#pragma once

#include "tests/hardware/probes/gpu.h"
#include "tests/hardware/probes/loans.h"

#include <cupti.h>
#include <stdbool.h>

#define CUPTI_FUNCTION(function) ((__typeof__(&(function)))client_symbol(#function))
#define CUPTI(function, ...) require_success(CUPTI_FUNCTION(function)(__VA_ARGS__), #function)

/* What to switch on. With no kinds, CUPTI is not even loaded. */
struct client_setup {
    const char *name;
    CUpti_ActivityKind kinds[8]; /* up to the first 0 */
    bool has_callbacks;
    bool has_one_queue; /* for all threads */
    enum buffer_sizes sizes;
};

/* Both must come before cuInit. Without a choice the set-up is "agent". In a program that is not a
 * probe, CUPTI_PROBE_SETUP chooses one, and the client then also flushes as the agent does. */
void client_choose_setup(const char *name);
void client_call_during_injection(void (*function)(void));

bool client_is_injected(void);
bool client_traces(CUpti_ActivityKind kind);
/* This library's file, as CUDA_INJECTION64_PATH needs it. */
const char *client_path(void);
/* From the CUPTI that CUPTI_PROBE_LIBRARY names, else the loader's or the toolkit's. */
void *client_symbol(const char *name);
const char *client_cupti_path(void);

/* Subscribes and enables the set-up, as the injection has done once. */
void client_attach(void);
/* Collects the last records, disables the kinds and unsubscribes. */
void client_detach(void);
void client_switch_kinds(bool is_on);

/* The function gets each returned buffer after its records have been counted, and may change it. */
void client_watch_buffers(void (*function)(uint8_t *buffer, size_t valid_bytes));

/* Starts a thread that flushes without force ten times a second, until the program exits. */
void client_flush_often(void);
/* Flushes without force, and gives completions a moment to trail the flush. */
void client_flush(void);
/* Flushes, then counts the kernel records so far. Python jobs call this too. */
int64_t client_flushed_kernels(void);
