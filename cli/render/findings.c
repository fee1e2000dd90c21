#include "cli/render/findings.h"

#include "cli/render/csv.h"
#include "cli/render/ranks.h"

#include <inttypes.h>

static const struct {
    const char *key, *title, *remedy;
} kinds[FINDING_KIND_COUNT] = {
    [BOTTLENECK_INPUT] = {"input_bound", "Input-bound",
                          "Load ahead in more workers (num_workers, prefetch_factor; prefetch() in "
                          "tf.data), or make each sample cheaper."},
    [BOTTLENECK_SYNC] = {"synchronisation", "Synchronisation in the loop",
                         "Keep values on the GPU and read them every few steps, so that the host "
                         "can run ahead."},
    [BOTTLENECK_LAUNCHES] = {"launch_bound", "Launch-bound tiny kernels",
                             "Use larger batches, fewer launches (torch.compile, fused optimizers) "
                             "or CUDA graphs."},
    [BOTTLENECK_HOST] = {"host_bound", "Slow host code",
                         "Make that code faster, run it less often, or move it to another thread."},
    [BOTTLENECK_PAGEABLE] = {"pageable_copies", "Pageable copies",
                             "Pin the host memory (pin_memory=True), and copy with "
                             "non_blocking=True, best on a stream of its own."},
    [BOTTLENECK_COPIES] = {"exposed_copies", "Exposed copies",
                           "Copy less, or on a stream of its own so that compute overlaps it."},
    [BOTTLENECK_COMMUNICATION] = {"exposed_communication", "Exposed communication",
                                  "Overlap it with compute (bucket sizes, prefetching), send less "
                                  "(16-bit gradients), or accumulate under no_sync()."},
    [BOTTLENECK_ALLOCATOR] = {"allocator_churn", "Allocator churn",
                              "Do not call empty_cache() in the loop; if sizes vary, try "
                              "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."},
    [BOTTLENECK_COMPILATION] = {"recompilation", "Recompilation",
                                "TORCH_LOGS=recompiles says why. Pad to fixed shapes or mark them "
                                "dynamic, and pass changing numbers as tensors."},
    [FINDING_STRAGGLER] =
        {"straggler", "Straggler",
         "Even out its work, or check its host and GPU; `steptape ranks` compares "
         "it with the others."},
    [FINDING_IMBALANCE] = {"imbalance", "Uneven work",
                           "Give each rank batches of equal cost, such as of equal length, and "
                           "pause for garbage collection or logging in the same step on all."},
    [FINDING_GROWTH] =
        {"growth", "Memory growth",
         "Something keeps these tensors, often a list of losses or outputs; detach() "
         "them or let them go."},
};

static struct label straggler_evidence(const struct ranks *ranks, const struct finding *finding)
{
    return text_label("%s arrives last in %" PRId64 " of %" PRId64 " collectives%s%s%s%s.",
                      rank_name(ranks, ranks->late).text, finding->steps, finding->of_steps,
                      ranks->late_excess ? ", and its GPU spends " : "",
                      ranks->late_excess ? activity_excess(ranks, &finding->place).text : "",
                      ranks->late_count > 1 ? "; about as late: " : "",
                      ranks->late_count > 1 ? ranks_also_late(ranks).text : "");
}

static struct label evidence_of(const struct ranks *ranks, const struct finding *finding)
{
    static const char *const doings[] = {
        [BOTTLENECK_INPUT] = "is idle while the host fetches a batch",
        [BOTTLENECK_SYNC] = "runs dry after the host has waited for it",
        [BOTTLENECK_HOST] = "is idle during long stretches of host work",
        [BOTTLENECK_PAGEABLE] = "computes nothing during copies from or to pageable memory",
        [BOTTLENECK_COPIES] = "computes nothing during copies",
        [BOTTLENECK_COMMUNICATION] = "computes nothing during collectives",
        [BOTTLENECK_ALLOCATOR] = "is idle while the driver allocates and frees memory",
        [BOTTLENECK_COMPILATION] = "is idle while torch.compile works",
    };
    struct label device = text_label("%s%s%s", text_device(finding->device).text,
                                     finding->rank == NONE ? "" : " of rank ",
                                     finding->rank == NONE ? "" : text_count(finding->rank).text);
    if (finding->kind == FINDING_STRAGGLER)
        return straggler_evidence(ranks, finding);
    if (finding->kind == FINDING_IMBALANCE)
        return text_label("Ranks wait in collectives for each other, by turns.");
    if (finding->kind == BOTTLENECK_SYNC && finding->behind.part)
        return text_label(
            "%s %s, mostly during slow host code %s; speeding that up would save as much.",
            device.text, doings[finding->kind], activity_place(ranks, &finding->behind).text);
    if (finding->kind == FINDING_GROWTH)
        return text_label("%s holds %s more with each step, over %" PRId64 " steps.", device.text,
                          text_bytes(finding->place.ns).text, finding->steps);
    if (finding->kind == BOTTLENECK_LAUNCHES)
        return text_label("%s is idle in short gaps between %" PRId64
                          " kernels and copies, which last %s on average.",
                          device.text, finding->kernels,
                          text_time(finding->kernel_ns / MAX(finding->kernels, 1)).text);
    if (finding->kind == BOTTLENECK_INPUT && finding->host_input_ns)
        return text_label(
            "Fetching batches takes %s of the wall time, and %s of the time that %s is idle.",
            text_percent(finding->host_input_ns, finding->whole).text,
            text_percent(finding->saving, finding->idle_ns).text, device.text);
    if (finding->of_steps == 1)
        return text_label("%s %s.", device.text, doings[finding->kind]);
    return text_label("%s %s, in %s%" PRId64 " of %" PRId64 " steps.", device.text,
                      doings[finding->kind],
                      finding->places > 1 && finding->steps < finding->of_steps ? "at least " : "",
                      finding->steps, finding->of_steps);
}

struct label findings_place(const struct findings *findings, const struct finding *finding)
{
    struct label place = activity_place(&findings->ranks, &finding->place);
    if (!*place.text || finding->kind == FINDING_STRAGGLER)
        return (struct label){""};
    if (finding->places == 1 || finding->kind == FINDING_GROWTH ||
        finding->place.ns > finding->saving)
        return place;
    return text_label("%s %s; the largest of %" PRId64 " places", text_time(finding->place.ns).text,
                      place.text, finding->places);
}

static void print_finding(FILE *out, const struct findings *findings, const struct finding *finding)
{
    bool is_memory = finding->kind == FINDING_GROWTH;
    text_styled_line(out, STYLE_STRONG, "%td. %s: could save up to %s, %s of %s",
                     finding - findings->all + 1, kinds[finding->kind].title,
                     (is_memory ? text_bytes : text_time)(finding->saving).text,
                     text_percent(finding->saving, finding->whole).text,
                     is_memory                    ? "the peak"
                     : findings->ranks.all->steps ? "a step"
                                                  : "the recording");
    text_item(out, STYLE_PLAIN, "   Evidence: ", "%s", evidence_of(&findings->ranks, finding).text);
    struct label place = findings_place(findings, finding);
    if (*place.text)
        text_item(out, STYLE_PLAIN, "   Place:    ", "%s", place.text);
    text_item(out, STYLE_GOOD, "   Remedy:   ", "%s", kinds[finding->kind].remedy);
}

void findings_print_notes(FILE *out, const struct findings *findings)
{
    if (!arrlen(findings->all) && findings->judged)
        text_line(
            out,
            "Nothing to advise: no known cause keeps costing %d%% of the time, and memory does "
            "not grow.",
            LEAST_SAVING_PERCENT);
    const struct finding *stall = &findings->stall, *unexplained = &findings->unexplained;
    struct label place = activity_place(&findings->ranks, &stall->place);
    if (stall->saving)
        text_line(out, "A single step lost about %s%s%s; one stall is no finding.",
                  text_time(stall->saving).text, *place.text ? " " : "", place.text);
    if (unexplained->saving)
        text_line(out,
                  "For %s of the time the GPU is idle for no known cause, or waits on a stream.",
                  text_percent(unexplained->saving, unexplained->whole).text);
    if (findings->ranks.hangs)
        text_line(out, "Some ranks are waiting in a collective; `steptape ranks` says for whom.");
    if (!findings->judged)
        text_line(out, "Time was not judged, because no GPU work was recorded or some is missing.");
}

void findings_print(FILE *out, const struct findings *findings)
{
    array_for_each (finding, findings->all) {
        fputs(finding > findings->all ? "\n" : "", out);
        print_finding(out, findings, finding);
    }
    findings_print_notes(out, findings);
}

void findings_add_json(cJSON *document, const struct findings *findings)
{
    cJSON *list = cJSON_AddArrayToObject(document, "findings");
    array_for_each (finding, findings->all) {
        cJSON *item = json_append_object(list);
        bool is_memory = finding->kind == FINDING_GROWTH;
        cJSON_AddStringToObject(item, "kind", kinds[finding->kind].key);
        cJSON_AddStringToObject(item, "title", kinds[finding->kind].title);
        json_add_if_known(item, "rank", finding->rank);
        json_add_if_known(item, "device", finding->device);
        json_add_if_known(item, "saving_ns", is_memory ? NONE : finding->saving);
        json_add_if_known(item, "saving_bytes", is_memory ? finding->saving : NONE);
        cJSON_AddNumberToObject(item, "share",
                                (double)finding->saving / (double)MAX(finding->whole, 1));
        cJSON_AddStringToObject(item, "evidence", evidence_of(&findings->ranks, finding).text);
        activity_add_json(item, &findings->ranks, &finding->place);
        cJSON_AddStringToObject(item, "remedy", kinds[finding->kind].remedy);
    }
    json_add_integer(document, "single_stall_ns", findings->stall.saving);
    json_add_integer(document, "unexplained_ns", findings->unexplained.saving);
    cJSON_AddBoolToObject(document, "time_judged", findings->judged > 0);
}

void findings_print_csv(FILE *out, const struct findings *findings)
{
    const struct ranks *ranks = &findings->ranks;
    struct csv csv = {.out = out};
    CSV_TEXTS(&csv, "kind", "device", "rank", "saving_ns", "of_ns", "saving_bytes", "of_bytes",
              "evidence", "node", "source", "cuda_call", "remedy");
    csv_end_row(&csv);
    array_for_each (finding, findings->all) {
        CSV_TEXTS(&csv, kinds[finding->kind].key,
                  finding->device < 0 ? "" : text_device(finding->device).text);
        if (finding->kind == FINDING_GROWTH)
            CSV_IF_KNOWN(&csv, finding->rank, NONE, NONE, finding->saving, finding->whole);
        else
            CSV_IF_KNOWN(&csv, finding->rank, finding->saving, finding->whole, NONE, NONE);
        CSV_TEXTS(&csv, evidence_of(ranks, finding).text, ranks_text(ranks, finding->place.node),
                  ranks_text(ranks, finding->place.source), ranks_text(ranks, finding->place.call),
                  kinds[finding->kind].remedy);
        csv_end_row(&csv);
    }
    findings_print_notes(stderr, findings);
}
