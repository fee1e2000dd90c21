/* Usage: cupti-probe PROBE SET-UP [ARGUMENT]
 *
 * Runs one experiment on the CUDA driver and CUPTI. The set-ups are in client.c.
 * CUDA_INJECTION64_PATH must name libcupti-probe.so. */
#include "tests/hardware/probes/client.h"
#include "tests/hardware/probes/probes.h"

#include <stdlib.h>
#include <string.h>

static const struct probe {
    const char *name;
    void (*run)(void);
    void (*run_with)(const char *argument);
} probes[] = {
    {"describe", .run = probe_describe},
    {"setenv-before-load", .run = probe_setenv_before_load},
    {"setenv-after-load", .run = probe_setenv_after_load},
    {"cuda-in-injection", .run = probe_cuda_in_injection},
    {"second-client", .run = probe_second_client},
    {"correlation", .run = probe_correlation},
    {"partial-flush", .run = probe_partial_flush},
    {"busy-delivery", .run = probe_busy_delivery},
    {"flood", .run_with = probe_flood},
    {"long-kernel", .run = probe_long_kernel},
    {"one-queue", .run = probe_one_queue},
    {"order", .run = probe_order},
    {"waiting-calls", .run = probe_waiting_calls},
    {"failed-allocation", .run = probe_failed_allocation},
    {"copied-records", .run = probe_copied_records},
    {"other-kinds", .run = probe_other_kinds},
    {"return-alone", .run = probe_return_alone},
    {"return-after-version-2", .run = probe_return_after_version_2},
    {"return-after-copy", .run_with = probe_return_after_copy},
    {"return-after-thread-ids", .run = probe_return_after_thread_ids},
    {"saved-buffers", .run_with = probe_saved_buffers},
    {"device-records", .run = probe_device_records},
    {"graph-nodes", .run = probe_graph_nodes},
    {"replay-kernels", .run_with = probe_replay_kernels},
    {"replay-mixed", .run_with = probe_replay_mixed},
    {"context-memory", .run = probe_context_memory},
    {"virtual-memory", .run = probe_virtual_memory},
    {"event-dependencies", .run = probe_event_dependencies},
    {"call-cost", .run = probe_call_cost},
};

int main(int argc, char **argv)
{
    for (const struct probe *probe = probes; probe < probes + COUNT_OF(probes); probe++) {
        if (argc != (probe->run ? 3 : 4) || strcmp(argv[1], probe->name) != 0)
            continue;
        client_choose_setup(argv[2]);
        if (probe->run)
            probe->run();
        else
            probe->run_with(argv[3]);
        return EXIT_SUCCESS;
    }
    give_up("usage", "cupti-probe PROBE SET-UP [ARGUMENT]");
}
