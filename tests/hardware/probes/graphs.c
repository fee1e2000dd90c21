/* Probes of CUDA graphs: whether a replayed node can be traced to its capture, and what leaks. */
#include "tests/hardware/probes/calls.h"
#include "tests/hardware/probes/capture.h"
#include "tests/hardware/probes/probes.h"
#include "tests/hardware/probes/records.h"
#include "tests/hardware/probes/timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    REPLAYS = 5,
    REPLAYS_PER_FLUSH = 50,
    /* A kernel-only tracer has been seen to lose its timestamps after 25 million records. */
    ENOUGH_KERNELS = 26000000
};

void probe_graph_nodes(void)
{
    struct graph graph;
    uint32_t launches[REPLAYS];
    gpu_start();
    capture(&graph, 6, 2);
    for (int i = 0; i < REPLAYS; i++) {
        CUDA(cuGraphLaunch, graph.executable, graph.stream);
        launches[i] = calls_take_correlation();
    }
    CUDA(cuStreamSynchronize, graph.stream);
    client_flush();

    int with_node_id = 0, traced = 0, of_another_kind = 0;
    const struct record *record;
    for (int64_t i = 0; (record = records_at(i)); i++)
        with_node_id += record->graph_node != 0;
    for (int i = 0; i < REPLAYS; i++) {
        for (int node = 0; node < graph.node_count; node++) {
            record = capture_find_replayed(0, launches[i], graph.nodes[node].correlation);
            traced += record != NULL;
            of_another_kind += record && record->kind != graph.nodes[node].kind;
        }
    }
    fact("replayed_nodes", REPLAYS * graph.node_count);
    fact("records_with_node_id", with_node_id);
    fact("traced_to_capture", traced);
    fact("of_another_kind", of_another_kind);
}

static int64_t resident_bytes(void)
{
    char line[128], *resident;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof(line), file))
        give_up("/proc/self/statm", "cannot read it");
    fclose(file);
    strtoll(line, &resident, 10);
    return strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE);
}

struct stretch {
    int64_t replays, cpu_ns;
};

static struct stretch replay_for(const struct graph *graph, int64_t ns, int64_t most_replays)
{
    int64_t until = now_ns(CLOCK_MONOTONIC) + ns, cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
    int64_t replays = 0;
    do {
        for (int i = 0; i < REPLAYS_PER_FLUSH; i++, replays++)
            CUDA(cuGraphLaunch, graph->executable, graph->stream);
        CUDA(cuStreamSynchronize, graph->stream);
        if (client_traces(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
            CUPTI(cuptiActivityFlushAll, 0);
    } while (now_ns(CLOCK_MONOTONIC) < until && replays < most_replays);
    return (struct stretch){replays, now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns};
}

/* Growth is measured after a warm-up, in which every buffer pool reaches its size. */
static void replay(const char *seconds, int kernels, int pairs)
{
    struct graph graph;
    int64_t ns = (int64_t)(strtod(seconds, NULL) * 1e9), most_replays = ENOUGH_KERNELS / kernels;
    gpu_start();
    capture(&graph, kernels, pairs);
    struct stretch warm_up = replay_for(&graph, ns / 5, most_replays / 5);
    client_flush();
    fact("started", records_totals().kernels > 0);
    int64_t host_bytes = resident_bytes(), device_bytes = gpu_used_bytes();
    struct stretch early = replay_for(&graph, ns * 2 / 5, most_replays * 2 / 5);
    struct stretch late = replay_for(&graph, ns * 2 / 5, most_replays * 2 / 5);
    client_flush();

    struct record_totals totals = records_totals();
    fact("replays", early.replays + late.replays);
    fact("host_growth_bytes", resident_bytes() - host_bytes);
    fact("device_growth_bytes", gpu_used_bytes() - device_bytes);
    fact("early_cpu_ns_per_replay", early.cpu_ns / early.replays);
    fact("late_cpu_ns_per_replay", late.cpu_ns / late.replays);
    fact("kernels_run", 1 + (warm_up.replays + early.replays + late.replays) * kernels);
    fact("kernel_records", totals.kernels);
    fact("untimed", totals.untimed_kernels);
    fact("records_before_untimed", totals.kernels_before_untimed);
}

void probe_replay_kernels(const char *seconds)
{
    replay(seconds, 500, 0);
}

void probe_replay_mixed(const char *seconds)
{
    replay(seconds, 460, 20);
}
